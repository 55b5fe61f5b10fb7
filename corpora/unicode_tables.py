"""Write the Unicode tables that ship with the tokeniser.

    python corpora/unicode_tables.py

They ship, rather than being read from `unicodedata` at run time, so that start-up is quick and a
text gives the same tokens on every version of Python. The shipped file is Unicode 15.1, which is
what Python 3.13 has.
"""

import html.entities
import unicodedata

import numpy as np
import regex

from deciban.text.scanning.alphabet import CODE_POINTS, MAX_EXPANSION, TABLES, Kind, entity_key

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
        **mapping_tables("cased", {ord(char): decompose(char) for char in mappable}),
        **mapping_tables("folded", {ord(char): fold(char) for char in mappable}),
    )


if __name__ == "__main__":
    main()
