"""Segmenting a text of any length in bounded memory."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import regex

from deciban.segment.segmentation import Span
from deciban.text.texts import TOKEN_BREAK

#: Longer texts are read in windows of at most this many characters, which overlap by two margins.
WINDOW, MARGIN = 32_768, 2048


def in_windows(spans_of: Callable[[str], list[Span]], text: str) -> list[Span]:
    """Return the spans of a long text, given a way to find those of a window."""
    count = math.ceil(len(text) / (WINDOW - 3 * MARGIN))
    seams = [_seam_near(text, len(text) * part // count) for part in range(1, count)]
    spans: list[Span] = []
    for low, high in zip([0, *seams], [*seams, len(text)], strict=True):
        first = max(0, low - MARGIN)
        for start, end, label, probability in spans_of(text[first : high + MARGIN]):
            if first + end > low and first + start < high:
                extend(spans, min(first + end, high), label, probability)
        if spans:  # A window without words goes with the span before it.
            spans[-1] = spans[-1]._replace(end=high)
    return spans


def extend(spans: list[Span], end: int, label: Any, probability: float) -> None:
    """Carry the spans on to `end`, joining the new stretch to the last if their labels agree."""
    start = spans[-1].end if spans else 0
    if spans and spans[-1].label == label:
        last = spans.pop()
        probability += (last.probability - probability) * (start - last.start) / (end - last.start)
        start = last.start
    spans.append(Span(start, end, label, probability))


def clipped(spans: list[Span], start: int, end: int) -> list[Span]:
    """Return the parts of some spans that lie between two offsets."""
    first = bisect_right(spans, start, key=attrgetter("end"))
    last = bisect_left(spans, end, key=attrgetter("start")) if start < end else first
    return [Span(max(s.start, start), min(s.end, end), *s[2:]) for s in spans[first:last]]


def _seam_near(text: str, offset: int) -> int:
    """Return the start of the next word or, failing that, a place between whole characters."""
    limit = offset + MARGIN // 2
    found = regex.compile(rf"[\s{TOKEN_BREAK}](?=\p{{L}})").search(text, offset, limit)
    found = found or regex.compile(r"\X{1,2}").match(text, offset, limit)
    return found.end() if found else offset
