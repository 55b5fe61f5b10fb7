"""Write the Unicode tables that ship with the tokeniser.

    python corpora/unicode_tables.py

They ship, rather than being read from `unicodedata` at run time, so that start-up is quick and a
text gives the same tokens on every version of Python. The shipped file is Unicode 15.1, which is
what Python 3.13 has. Look-alikes are Unicode's confusables (UTS 39, Unicode License v3), as the
package `confusable-homoglyphs` holds them.
"""

import html.entities
import unicodedata

import numpy as np
import regex
from confusable_homoglyphs.confusables import confusables_data

from deciban.text.scanning.alphabet import (
    CODE_POINTS,
    LOOK_ALIKE_CODES,
    MAX_EXPANSION,
    TABLES,
    Kind,
    entity_key,
)

UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tai_Tham}\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Viet}\p{Javanese}\p{Balinese}"
    r"\u30fc\u3099\u309a\U00020000-\U000323ff]"
)
IGNORABLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
VOWEL_POINT = regex.compile(r"[\u0640\u064b-\u0652\u0670]|(?=\p{Mn})[\u0591-\u05c7]")
# Word processors put these in, so they say nothing about the writer.
TYPEWRITTEN = {
    **dict.fromkeys("‘’‚‛", "'"),
    **dict.fromkeys("“”„‟", '"'),
    **dict.fromkeys("‐‑‒–—", "-"),
    "…": "...",
}
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
COMPOSING_JAMO = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]
SCRIPTS = ("Latin", "Greek", "Cyrillic", "Armenian")
# What a look-alike may be read as. Rarer letters would let "iPadом" pass for Cyrillic.
USUAL_LETTER = regex.compile(r"[A-Za-zΑ-Ωα-ρτ-ωА-яІіЈјҺһԱ-Ֆա-ֆ]")
# Each first letter is typed for the second where a keyboard lacks that, or for its looks alone.
STAND_INS = regex.findall(
    r"\S\S", "æӕ ÆӔ çҫ ÇҪ ÿӳ ŸӲ əә ƏӘ lӏ IІ ІI ΙI IΙ әə ӘƏ εɛ єɛ γɣ kк кk κk yу уy YУ"
)
FACE_PART = regex.compile(
    r"[\^`¯°´•‿・゜゛￣﹏︵︶]|(?!\p{Emoji})(?=\p{S})[\u02c2-\u02ff\u2200-\u27bf]", regex.V0
)


def kind_of(char: str) -> Kind:
    category = unicodedata.category(char)
    unspaced = UNSPACED.match(char)
    if IGNORABLE.match(char):
        return Kind.IGNORABLE
    if VOWEL_POINT.match(char):
        return Kind.VOWEL_POINT
    if char in "ʹʻʼʽ":
        return Kind.APOSTROPHE
    if category[0] == "M":
        return Kind.UNSPACED_MARK if unspaced else Kind.MARK
    if category[0] == "L" or (unspaced and category in ("Cn", "Nl")):
        return Kind.UNSPACED_LETTER if unspaced else Kind.LETTER
    if category == "Nd":
        return Kind.DIGIT
    if char.isspace():
        return Kind.SPACE
    return Kind.CONTROL if category[0] == "C" else Kind.PUNCTUATION


def decompose(char: str) -> str:
    """Apply NFKD to letters and look-alikes of one character, so that ™ does not become TM."""
    compatible = unicodedata.normalize("NFKD", char)
    if plain := TYPEWRITTEN.get(char, TYPEWRITTEN.get(compatible)):
        return plain
    is_letter = unicodedata.category(char)[0] in "LM" and compatible[0] != " "
    if len(compatible) == 1 or (is_letter and len(compatible) <= MAX_EXPANSION):
        return compatible
    return unicodedata.normalize("NFD", char)


def fold(char: str) -> str:
    # Capital I stands for both i and the dotless one, so only merging them makes case irrelevant.
    folded = decompose(char).casefold().replace("ı", "i").replace("i\u0307", "i")
    return "".join(map(decompose, folded))


def mapping_tables(name: str, mapping: dict[int, str]) -> dict[str, np.ndarray]:
    """Tabulate the code points that a mapping changes, decomposed and (if to one) composed."""
    changed = {code: text for code, text in mapping.items() if text != chr(code)}
    composed = [unicodedata.normalize("NFC", text) for text in changed.values()]
    assert max(map(len, changed.values())) <= MAX_EXPANSION
    return {
        f"{name}_sources": np.array(list(changed), np.int32),
        f"{name}_single": np.array([ord(c) if len(c) == 1 else -1 for c in composed], np.int32),
        f"{name}_expansions": np.array(
            [[*map(ord, text.ljust(MAX_EXPANSION, "\0"))] for text in changed.values()], np.int32
        ),
    }


def canonical_pairs() -> dict[tuple[int, int], int]:
    pairs = {}
    for code in range(CODE_POINTS):
        parts = unicodedata.decomposition(chr(code)).split()
        is_pair = len(parts) == 2 and not parts[0].startswith("<")
        if is_pair and unicodedata.is_normalized("NFC", chr(code)):
            pairs[int(parts[0], 16), int(parts[1], 16)] = code
    return dict(sorted(pairs.items()))


def script_of(char: str) -> int | None:
    owners = (regex.match(rf"(?=\p{{L}})\p{{{script}}}", char) for script in SCRIPTS)
    return next((place for place, owner in enumerate(owners) if owner), None)


def look_alike(letter: str, script: int) -> str | None:
    """Return the letter of another script that one passes for."""
    for typed, meant in STAND_INS:
        if typed == letter and script_of(meant) == script:
            return meant
    # The data pairs each character with one prototype, so its peers are two steps away.
    near = [other["c"] for other in confusables_data.get(letter, [])]
    near += [peer["c"] for other in near for peer in confusables_data.get(other, [])]
    for other in sorted(filter(USUAL_LETTER.fullmatch, near)):
        if script_of(other) == script and other.isupper() == letter.isupper():
            return other
    base, *marks = unicodedata.normalize("NFD", letter)
    if not (marks and (plain := look_alike(base, script))):
        return None
    if SCRIPTS[script] == "Cyrillic" and marks == ["\u0301"] and plain.lower() in "аеоуі":
        return plain  # a stressed vowel
    composed = unicodedata.normalize("NFC", plain + "".join(marks))
    return composed if len(composed) == 1 else None


def repair_tables() -> dict[str, np.ndarray]:
    """Tabulate what `repair_words` needs. A letter has a second row for when it was a capital."""
    scripts = np.zeros((LOOK_ALIKE_CODES, 2), np.uint8)
    look_alikes = np.zeros((LOOK_ALIKE_CODES, 2, len(SCRIPTS)), np.int32)
    for code, is_capital in np.ndindex(scripts.shape):
        letter = chr(code).upper()[0] if is_capital else chr(code)
        if (own := script_of(letter)) is None:
            continue
        scripts[code, is_capital] = 0x11 << own
        for script in set(range(len(SCRIPTS))) - {own}:
            if other := look_alike(letter, script):
                scripts[code, is_capital] |= 1 << script
                look_alikes[code, is_capital, script] = ord(other)
    chars = [chr(code) for code in range(CODE_POINTS + 1)]
    return {
        "scripts": scripts.ravel(),
        "look_alikes": look_alikes.ravel(),
        "capitals": np.array([unicodedata.category(c) in ("Lu", "Lt") for c in chars], np.uint8),
        "face_parts": np.array([bool(FACE_PART.match(char)) for char in chars], np.uint8),
    }


def main() -> None:
    chars = [chr(code) for code in range(CODE_POINTS)]
    # Hangul composes by arithmetic, and is never taken apart.
    mappable = [char for char in chars if ord(char) not in HANGUL_SYLLABLES]
    pairs = canonical_pairs()
    entities = sorted(
        (entity_key(name[:-1]), ord(text))
        for name, text in html.entities.html5.items()
        if name.endswith(";") and len(text) == 1
    )
    np.savez_compressed(
        TABLES,
        version=unicodedata.unidata_version,
        kinds=np.array([kind_of(char) for char in chars], np.uint8),
        combining=np.array([unicodedata.combining(char) for char in chars], np.uint8),
        pairs=np.array([first << 32 | second for first, second in pairs], np.int64),
        composites=np.array(list(pairs.values()), np.int32),
        seconds=np.array(sorted({second for _, second in pairs} | {*COMPOSING_JAMO}), np.int32),
        entity_keys=np.array([key for key, _ in entities], np.int64),
        entity_values=np.array([code for _, code in entities], np.int32),
        **repair_tables(),
        **mapping_tables("cased", {ord(char): decompose(char) for char in mappable}),
        **mapping_tables("folded", {ord(char): fold(char) for char in mappable}),
    )


if __name__ == "__main__":
    main()
