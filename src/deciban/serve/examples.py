"""Texts that the live page offers with a model of languages."""

from typing import NamedTuple


class Example(NamedTuple):
    """A text, and in a few words what it shows."""

    caption: str
    text: str


LANGUAGE_EXAMPLES = [
    Example("Close neighbours", "Jeg har en stor hund og en lille kat"),
    Example("A word repeated", "no no no no no no no no, not again"),
    Example("A plain case", "ذهب الولد إلى المدرسة في الصباح الباكر"),
    Example(
        "Three languages",
        "Yesterday we walked along the river. Luego cenamos en un restaurante pequeño. "
        "Потом мы вернулись домой.",
    ),
    Example(
        "Invented",
        "Vorlith ash kemundra tep selovai, nu grethim ol paskaru dwen ithmar. "
        "Ol vashti kemundrel ash tolvuin, tep nu ithmarai sgorveth ul drenneth.",
    ),
    Example("Not language", "aGVsbG8gd29ybGQ9 xkqz 0x7ffe3a qwrtp zzkj"),
]
