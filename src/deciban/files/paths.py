"""Naming files in reports, which get shared, without the folders above those the user named."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from deciban.files.sources import name_of


def shortener(roots: Sequence[Path]) -> Callable[[str], str]:
    """Return a function that shortens the name of a file or row under any of `roots`.

    Roots with the same name keep as many folders as tell them apart.
    """
    distinct = set(roots)
    depth = 1
    while len({root.parts[-depth:] for root in distinct}) < len(distinct):
        depth += 1
    short = {name_of(root): name_of(Path(*root.parts[-depth:])) for root in distinct}
    longest_first = sorted(short, key=len, reverse=True)

    def shorten(place: str) -> str:
        for root in longest_first:
            if place == root or place.startswith((root + os.sep, root + ",")):
                return short[root] + place.removeprefix(root)
        return place

    return shorten
