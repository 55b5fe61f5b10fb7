"""Other ways to write a language's tag: BCP 47, ISO 639, FLORES and locale names.

langcodes is slow to import, so this module is imported only for a name that is no label.
"""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any

from langcodes import Language, tag_is_valid
from langcodes.data_dicts import LIKELY_SUBTAGS, MACROLANGUAGES
from langcodes.registry_parser import parse_registry

# ISO 15924 has codes for Chinese and Korean writing both as wholes and in parts.
_OVERLAPPING = {"Hani": ("Hans", "Hant"), "Hang": ("Kore",), "Kore": ("Hang",)}
# CLDR takes Crimean Tatar for Cyrillic, but corpora and the bundled model have it in Latin.
_USUAL_SCRIPTS = {"crh": "Latn"}


def meant_by(name: str, labels: Sequence[str]) -> list[str]:
    """Return the labels of a name's language, narrowed by its script and region.

    >>> [meant_by(name, ["nb", "nn", "zh", "zh-Hant"]) for name in ("no", "zho", "zh_TW")]
    [['nb', 'nn'], ['zh', 'zh-Hant'], ['zh-Hant']]
    """
    wanted, found = _parsed(name), _of_its_language(name, labels)
    if wanted is None:
        return []
    if wanted.script:
        found = _in_script(wanted.script, found)
    if not wanted.territory:
        return list(found)
    # A region only suggests a script.
    found = _in_script(wanted.maximize().script, found) or found
    for territory in (wanted.territory, None):
        if local := [label for label, tag in found.items() if tag.territory == territory]:
            return local
    return list(found)


def synonyms(name: str, labels: Sequence[str]) -> list[str]:
    """Return the labels that say just what a name does, as "de" does for "deu_Latn"."""

    def meaning(tag: Language) -> object:
        return tag.language, _script_of(tag), tag.territory, tag.variants, tag.private

    wanted, found = _parsed(name), _of_its_language(name, labels)
    return [label for label, tag in found.items() if wanted and meaning(tag) == meaning(wanted)]


def suggestions(name: str, labels: Sequence[str], titles: Mapping[str, str]) -> list[str]:
    """Guess at a name that selects nothing. Codes that look alike are unrelated languages."""
    if in_other_scripts := _of_its_language(name, labels):
        return list(in_other_scripts)
    wanted = name.lower()
    if (tag := _parsed(name)) and tag.is_valid():
        return []
    if len(wanted) < 4:  # perhaps a country, such as "jp"
        return meant_by(LIKELY_SUBTAGS.get(f"und-{name.upper()}", ""), labels)
    named = {label: titles[label].lower() for label in labels if label in titles}
    close = get_close_matches(wanted, named.values(), 1, 0.85)
    found = [label for label, title in named.items() if wanted in (title, *title.split())]
    found = found or [label for label, title in named.items() if title in close]
    return sorted(found, key=lambda label: len(named[label]))


def language_facts(labels: Sequence[Any], about: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's `about`, with the names, scripts and codes of more labels that are tags.

    >>> language_facts(["sr-Latn", "my own"], {})
    {'names': {'sr-Latn': 'Serbian (Latin)'}, 'scripts': {'sr-Latn': 'Latn'}, \
'codes': {'sr-Latn': 'srp'}}
    """
    facts = {kind: dict(about.get(kind, {})) for kind in ("names", "scripts", "codes")}
    for label in labels:
        if not (isinstance(label, str) and tag_is_valid(label)):
            continue
        tag, titles = Language.get(label, normalize=False), _titles()
        if tag.language in titles:
            parts = ", ".join(
                titles[part] for part in (tag.script, tag.territory) if part in titles
            )
            facts["names"].setdefault(label, titles[tag.language] + f" ({parts})" * bool(parts))
            facts["codes"].setdefault(label, tag.to_alpha3())
        if script := _script_of(Language.get(label)):
            facts["scripts"].setdefault(label, script)
    return {**about, **facts}


@cache
def _titles() -> dict[str | None, str]:
    """Name each subtag as IANA's registry does. CLDR's names would need another large package."""
    entries = (entry for entry in parse_registry() if "Subtag" in entry)
    return {entry["Subtag"]: entry["Description"][0] for entry in entries}


def _parsed(name: str) -> Language | None:
    # A locale may go on with an encoding and a script, as sr_RS.UTF-8@latin does.
    tag, _, modifier = name.strip().partition("@")
    tag = tag.partition(".")[0]
    try:
        language = Language.get(tag).prefer_macrolanguage()
        # CLDR would make Serbo-Croatian mean Serbian alone.
        if (written := Language.get(tag, normalize=False)).language in ("sh", "hbs"):
            language = written.update_dict({"language": "sh"})
    except ValueError:
        return None
    if script := {"latin": "Latn", "cyrillic": "Cyrl"}.get(modifier):
        language = language.update_dict({"script": script})
    return language if language.language else None


def _of_its_language(name: str, labels: Sequence[str]) -> dict[str, Language]:
    """Find the language itself, or else the members of a macrolanguage, or else the one above."""
    wanted = _parsed(name)
    if wanted is None:
        return {}
    tags = {label: tag for label in labels if (tag := _parsed(label))}

    def above(tag: Language) -> str | None:
        return MACROLANGUAGES.get(str(tag.language))

    same = {label: tag for label, tag in tags.items() if tag.language == wanted.language}
    members = {label: tag for label, tag in tags.items() if above(tag) == wanted.language}
    broader = {label: tag for label, tag in tags.items() if tag.language == above(wanted)}
    return same or members or broader


def _script_of(tag: Language) -> str | None:
    if tag.script or tag.language in _USUAL_SCRIPTS:
        return tag.script or _USUAL_SCRIPTS[str(tag.language)]
    return tag.maximize().script if tag.language in LIKELY_SUBTAGS else None


def _in_script(script: str | None, tags: dict[str, Language]) -> dict[str, Language]:
    """Keep the tags in a script, or else those whose script is not known."""
    scripts = {label: _script_of(tag) for label, tag in tags.items()}
    same = {script, *_OVERLAPPING.get(str(script), ())}
    fitting = {label: tag for label, tag in tags.items() if scripts[label] in same}
    return fitting or {label: tag for label, tag in tags.items() if not scripts[label]}
