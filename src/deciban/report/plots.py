"""Matplotlib displays, in the manner of scikit-learn's.

A ``from_...`` method computes and draws, on `ax` if one is given, and returns the display. That
keeps the numbers, ``ax_`` and ``figure_``, and its `plot` draws them again elsewhere.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from deciban import evidence
from deciban.evidence import Discount, DiscountFunction, log_odds_to_decibans
from deciban.evidence.checks import Floats
from deciban.model import Model
from deciban.model.comparison import is_what_if, title_of
from deciban.model.explanation import Correction, Explanation
from deciban.report.escaping import printable
from deciban.report.evaluation import Evaluation
from deciban.report.summary import TOP, WeighedTokens
from deciban.report.wording import visible

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#6b7280"
_NAIVE = "Naive"


@dataclass(eq=False)
class _Display:
    ax_: Any = field(init=False, repr=False, default=None)
    figure_: Any = field(init=False, repr=False, default=None)

    def _axes(self, ax: Any) -> Any:
        if ax is None:
            try:
                import matplotlib.pyplot as plt
            except ImportError as error:
                raise ImportError(
                    "plots need Matplotlib: install deciban's 'plot' extra"
                ) from error
            ax = plt.subplots(layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def _literal(label: object) -> str:
    """Keep Matplotlib from reading a label as mathematics, or hiding it from a legend."""
    text = printable(label).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def _style(name: str, **given: Any) -> dict[str, Any]:
    naive = {"color": _GREY, "linestyle": "--"} if name == _NAIVE else {}
    return {"label": _literal(name), **naive, **given}


@dataclass(eq=False)
class RunningOddsDisplay(_Display):
    """The odds after each token, between the stopping boundaries.

    Parameters
    ----------
    curves : mapping from name to array of shape (n + 1,)
        Natural-log odds, starting with the prior.
    boundary : float, optional
        In nats.
    names : (str, str)
        What positive and negative odds speak for.
    """

    curves: Mapping[str, Floats]
    boundary: float | None = None
    names: tuple[Any, Any] = ("the hypothesis", "its alternative")

    @classmethod
    def from_explanation(
        cls, explanation: Explanation, *, error: float = 0.01, ax: Any = None, **line: Any
    ) -> Self:
        """Draw a text's naive and discounted odds, with the model's boundary for `error`."""
        naive = explanation.under(Correction.naive(explanation.model))
        chosen = explanation.correction
        title = f"What if: {title_of(chosen)}" if is_what_if(chosen) else "Discounted"
        curves = {
            name: np.append(each.prior_log_odds, each.running_log_odds)
            for name, each in {
                _NAIVE: naive,
                title if chosen.weighted else _NAIVE: explanation,
            }.items()
        }
        boundary = explanation.model.stopping_rule(error).boundary
        return cls(curves, boundary, (explanation.label, explanation.against)).plot(ax, **line)

    @classmethod
    def from_log_ratios(
        cls,
        log_ratios: ArrayLike,
        discount: Discount | DiscountFunction | None = None,
        *,
        prior: float = 0.5,
        error: float = 0.01,
        ax: Any = None,
        **line: Any,
    ) -> Self:
        """Draw the odds on natural-log ratios from any source."""
        start = evidence.probability_to_log_odds(prior)
        discounts = {_NAIVE: None} | ({"Discounted": discount} if discount else {})
        curves = {
            name: np.append(start, evidence.running_log_odds(log_ratios, prior, discount=each))
            for name, each in discounts.items()
        }
        return cls(curves, evidence.StoppingRule(error).boundary).plot(ax, **line)

    def plot(self, ax: Any = None, **line: Any) -> Self:
        """Draw on `ax`, or on new axes. Other keywords go to ``Axes.plot``."""
        ax = self._axes(ax)
        for name, curve in self.curves.items():
            ax.plot(log_odds_to_decibans(curve), **_style(name, **line))
        if self.boundary is not None:
            level = log_odds_to_decibans(self.boundary)
            ax.axhline(level, color="black", linestyle=":", linewidth=1, label="Stopping boundary")
            ax.axhline(-level, color="black", linestyle=":", linewidth=1)
        # Naive odds run to thousands of decibans, and would flatten everything else.
        if max(map(abs, ax.get_ylim())) > 300:
            ax.set_yscale("asinh", linear_width=10)
            ax.autoscale(axis="y")
            low, high = ax.get_ylim()
            steps = [
                side * m * 10**power for power in range(1, 9) for m in (1, 3) for side in (1, -1)
            ]
            ax.set_yticks([tick for tick in (0, *steps) if low <= tick <= high])
            ax.set_yticks([], minor=True)
            ax.yaxis.set_major_formatter("{x:,.0f}")
        label, against = map(_literal, self.names)
        ax.set(xlabel="Tokens read", ylabel=f"Decibans for {label} against {against}")
        ax.locator_params(axis="x", integer=True)
        ax.legend()
        return self


@dataclass(eq=False)
class ReliabilityDisplay(_Display):
    """How often answers were right, against their stated probability.

    Parameters
    ----------
    curves : mapping from name to ReliabilityCurve
    """

    curves: Mapping[str, evidence.ReliabilityCurve]

    @classmethod
    def from_predictions(
        cls,
        labels: ArrayLike,
        probabilities: ArrayLike,
        *,
        name: str = "Classifier",
        bins: int = 15,
        ax: Any = None,
        **line: Any,
    ) -> Self:
        """Draw any classifier's curve. The arguments are those of `evidence.reliability_curve`."""
        return cls({name: evidence.reliability_curve(labels, probabilities, bins)}).plot(ax, **line)

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation, *, ax: Any = None, **line: Any) -> Self:
        """Draw an evaluation's naive and discounted curves."""
        curves = {_NAIVE: evaluation.naive_reliability, "Discounted": evaluation.reliability}
        return cls(curves).plot(ax, **line)

    @classmethod
    def from_model(
        cls,
        model: Model,
        texts: Sequence[str],
        labels: Sequence[Any],
        *,
        ax: Any = None,
        **line: Any,
    ) -> Self:
        """Draw a model's naive and discounted curves on held-out texts."""
        return cls.from_evaluation(Evaluation.from_model(model, texts, labels), ax=ax, **line)

    def plot(self, ax: Any = None, **line: Any) -> Self:
        """Draw on `ax`, or on new axes. Other keywords go to ``Axes.plot``."""
        ax = self._axes(ax)
        diagonal = "Perfectly calibrated"
        if diagonal not in ax.get_legend_handles_labels()[1]:
            ax.plot([0, 1], [0, 1], color="black", linestyle=":", linewidth=1, label=diagonal)
        for name, curve in self.curves.items():
            label = f"{_literal(name)} (error {curve.calibration_error:.3f})"
            style = _style(name, **{"marker": "o", "label": label, **line})
            ax.plot(curve.confidence, curve.accuracy, **style)
        ax.set(xlabel="Stated probability", ylabel="Share that were right")
        ax.legend()
        return self


@dataclass(eq=False)
class DiscountDisplay(_Display):
    """The discount d against the number of tokens, on logarithmic axes.

    Parameters
    ----------
    lengths : ndarray of shape (n_lengths,)
    curves : mapping from name to array of shape (n_lengths,)
    """

    lengths: Floats
    curves: Mapping[str, Floats]

    @classmethod
    def from_discounts(
        cls,
        discounts: Sequence[Discount | DiscountFunction],
        *,
        longest: int = 10_000,
        ax: Any = None,
        **line: Any,
    ) -> Self:
        """Draw discounts for 1 to `longest` tokens of weight 1."""
        lengths = np.unique(np.geomspace(1, longest, 200).round())
        curves = {repr(d): d(lengths) for d in map(evidence.as_discount, discounts)}
        return cls(lengths, curves).plot(ax, **line)

    @classmethod
    def from_model(
        cls, model: Model, *, longest: int = 10_000, ax: Any = None, **line: Any
    ) -> Self:
        """Draw the discount of each of a model's tables."""
        return cls.from_discounts(model.discounts, longest=longest, ax=ax, **line)

    def plot(self, ax: Any = None, **line: Any) -> Self:
        """Draw on `ax`, or on new axes. Other keywords go to ``Axes.plot``."""
        ax = self._axes(ax)
        for name, curve in self.curves.items():
            ax.plot(self.lengths, curve, **_style(name, **line))
        ax.set(xscale="log", xlabel="Tokens", ylabel="Discount d")
        ax.set_yscale("log", nonpositive="mask")
        ax.legend()
        return self


@dataclass(eq=False)
class TopTokensDisplay(_Display):
    """Bars for the tokens that speak most for each of two classes.

    Parameters
    ----------
    tokens : sequence of str
    values : ndarray of shape (n_tokens,)
        In nats; positive for the first of `names`.
    names : (str, str)
    quantity : str
        What the values are.
    """

    tokens: Sequence[str]
    values: Floats
    names: tuple[Any, Any]
    quantity: str = "Share of the odds"

    @classmethod
    def from_explanation(
        cls, explanation: Explanation, *, n: int = TOP, ax: Any = None, **bar: Any
    ) -> Self:
        """Draw the `n` tokens of one text that add most to each side."""
        ours, theirs = WeighedTokens(explanation).strongest(explanation.share, n)
        values = np.array([t.share for t in ours] + [-t.share for t in theirs])
        names = explanation.label, explanation.against
        return cls([visible(t.token) for t in ours + theirs], values, names).plot(ax, **bar)

    @classmethod
    def from_model(
        cls, model: Model, label: Any, against: Any, *, n: int = TOP, ax: Any = None, **bar: Any
    ) -> Self:
        """Draw the model's `n` most telling tokens for each of two classes."""
        ours, theirs = (
            model.telling_tokens(label, against, n),
            model.telling_tokens(against, label, n),
        )
        values = [t.log_bayes_factor for t in ours] + [-t.log_bayes_factor for t in theirs]
        tokens = [visible(t.token) for t in ours + theirs]
        return cls(tokens, np.array(values), (label, against), "Bayes factor").plot(ax, **bar)

    def plot(self, ax: Any = None, **bar: Any) -> Self:
        """Draw on `ax`, or on new axes. Other keywords go to ``Axes.barh``."""
        ax = self._axes(ax)
        order = np.argsort(self.values, kind="stable")
        decibans = log_odds_to_decibans(self.values[order])
        sides = zip((decibans > 0, decibans <= 0), self.names, (_BLUE, _ORANGE), strict=True)
        for side, name, colour in sides:
            style = {"color": colour, "label": f"For {_literal(name)}", **bar}
            if side.any():
                ax.barh(np.flatnonzero(side), decibans[side], **style)
        ax.set_yticks(range(len(order)), [_literal(self.tokens[i]) for i in order])
        ax.axvline(0, color="black", linewidth=1)
        ax.set(xlabel=f"{self.quantity} (decibans)")
        if len(order):
            ax.legend(loc="lower right")
        return self
