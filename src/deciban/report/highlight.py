"""A text as HTML, coloured by its evidence."""

import json
from collections.abc import Iterator, Sequence
from html import escape

from markupsafe import Markup
from numpy.typing import ArrayLike

from deciban.evidence import log_odds_to_decibans
from deciban.report.charts import rounded
from deciban.report.escaping import printable, prose
from deciban.report.page import render
from deciban.report.pieces import Pieces, shade_steps, shades

# A browser lays out and colours only the blocks in view. One ends at the first line break after
# _BLOCK pieces; failing that at a full stop, and failing that anywhere.
_BLOCK = 400
_FULL_STOPS = frozenset(".!?。！？؟।")
# These many pieces are coloured even where scripts do not run.
_COLOURED = 3000


def highlighted(
    text: str, starts: ArrayLike, ends: ArrayLike, shares: ArrayLike, names: tuple[str, str]
) -> Markup:
    """Return a text coloured by its tokens' evidence, with a legend, for a report's template.

    Parameters
    ----------
    text : str
    starts, ends : array-like of shape (n_tokens,)
        Offsets into `text`. Tokens may overlap.
    shares : array-like of shape (n_tokens,)
        Each token's evidence in nats, which the page shows on hover or focus.
    names : (str, str)
        What positive and negative shares speak for.
    """
    pieces = Pieces.of(text, starts, ends)
    values = log_odds_to_decibans(pieces.gather(shares))
    steps = shade_steps(values)
    data = {"shares": rounded(values), "steps": steps.tolist(), "names": [*map(printable, names)]}
    return Markup(
        render(
            "highlight.html",
            blocks=blocks(pieces, shades(values, steps)),
            names=names,
            strongest=steps[-1],
            data=json.dumps(data, separators=(",", ":")),
        )
    )


def blocks(pieces: Pieces, levels: Sequence[int]) -> Iterator[Markup]:
    """Yield the text in blocks, with each piece as an ``<i>`` element."""
    parts: list[str] = []
    size, previous = 0, ""
    for index, (gap, piece) in enumerate(pieces.stretches()):
        before, line_break, after = gap.rpartition("\n")
        stopped = previous in _FULL_STOPS or not _FULL_STOPS.isdisjoint(gap)
        if piece and size >= _BLOCK * (1 if line_break else 3 if stopped else 5):
            parts.append(_escaped(before + line_break if line_break else gap))
            yield Markup("".join(parts))
            parts, size, gap = [], 0, after if line_break else ""
        parts.append(gap if gap == " " else _escaped(gap))
        if index < len(pieces):
            shade = f' class="s{levels[index]}"' if index < _COLOURED and levels[index] else ""
            parts.append(f"<i{shade}>{_escaped(piece)}</i>")
        size, previous = size + 1, piece
    yield Markup("".join(parts))


def _escaped(text: str) -> str:
    return escape(prose(text), quote=False)
