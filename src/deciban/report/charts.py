"""Descriptions of charts, which a page draws at whatever width it has."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from deciban.report.escaping import printable


@dataclass(frozen=True)
class Axis:
    """An axis. Limits left as None follow the data.

    The ``"compressed"`` scale is linear near zero and logarithmic beyond, in both directions.
    `names` label the positions 0, 1, 2 and so on, if they fit.
    """

    label: str
    low: float | None = None
    high: float | None = None
    scale: Literal["linear", "log", "compressed"] = "linear"
    percent: bool = False
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Series:
    """Points to join or mark. `notes` are shown on hover, and `sizes` scale the marks' areas."""

    name: str
    x: ArrayLike
    y: ArrayLike
    tone: Literal["first", "second", "muted", "ink"] = "first"
    style: Literal["line", "dashed", "step", "dots"] = "line"
    sizes: Sequence[float] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Rule:
    """A labelled line across the chart, at `x` or at `y`."""

    label: str
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Chart:
    """A chart, which a template draws with ``{{ chart }}``."""

    x: Axis
    y: Axis
    series: Sequence[Series]
    rules: Sequence[Rule] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "x": vars(self.x),
            "y": vars(self.y),
            "series": [
                vars(s) | {"name": printable(s.name), "x": rounded(s.x), "y": rounded(s.y)}
                for s in self.series
            ],
            "rules": [vars(rule) | {"label": printable(rule.label)} for rule in self.rules],
        }

    def __html__(self) -> Markup:
        description = json.dumps(self.to_dict(), separators=(",", ":"), default=float)
        return Markup('<figure class="chart" data-chart="{}"></figure>').format(description)


def rounded(values: ArrayLike) -> list[float | None]:
    """Return numbers fit for JSON and no longer than a chart needs; None where not finite."""
    array = np.asarray(values, dtype=np.float64)
    return [
        value if finite else None
        for value, finite in zip(array.round(4).tolist(), np.isfinite(array), strict=True)
    ]
