"""Texts of any size that tempt a tokeniser into quadratic time or unbounded memory."""

import numpy as np

SENTENCE = "The ferry to the island leaves every morning at seven, whatever the weather. "
UNITS = {
    "sentences": SENTENCE,
    "one word": "abcdefg",
    "one letter": "a",
    "combining marks": "\u0301\u0323\u0334",
    "marked letters": "\u1f82" + "\u0345\u0334" * 20,
    "expansions": "\u3316\ufdfa",
    "zero-width": "\u200b",
    "no spaces": "island,ferry;",
    "Chinese": "渡轮每天早上七点开往小岛",
    "spaces": " ",
    "open brackets": "<",
    "open tags": "<a " + "b " * 10_000,
    "open comments": "<!-- ",
    "open scripts": "<script ",
    "entities": "&amp&#x" + "1" * 40,
    "dots": "a.",
    "at signs": "a@",
    "colons": "ab:",
    "addresses": "http://",
    "identifiers": "a1",
    "terminal codes": "\x1b[1;",
}
KINDS = [*UNITS, "distinct words"]


def text(kind, size):
    """Return about `size` characters of one of `KINDS`."""
    if kind == "distinct words":
        letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, size, np.uint8)
        letters[7::8] = ord(" ")
        return str(letters.data, "ascii")
    return UNITS[kind] * max(size // len(UNITS[kind]), 1)
