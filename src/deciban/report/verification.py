"""A verification as a page, and as lines for a terminal."""

from importlib.metadata import version

import numpy as np

from deciban.escaping import printable
from deciban.evidence import log_odds_to_decibans, probability_to_log_odds
from deciban.report.charts import Axis, Chart, Rule, Series
from deciban.report.pages.frame import render
from deciban.report.pages.highlight import highlighted
from deciban.report.terminal.layout import table
from deciban.report.wording import chance, counted, decibans, factor, odds
from deciban.verify.results import BackgroundSummary, Verification

_SIDES = ("the same author", "different authors")
_EXAMPLE_PRIORS = (0.01, 0.1, 0.5, 0.9)


def verification_html(
    result: Verification, *, prior: float | None = None, top: int = 10, title: str = "Verification"
) -> str:
    """Return a self-contained page: the ratio, a Tippett plot, the tokens and the coloured text.

    Without a `prior` probability of the same author, the page shows the posterior for several.
    """
    return render(
        "verification.html",
        title=title,
        result=result,
        headline=_headline(result),
        meaning=_meaning(result),
        bound=_bound(result),
        record=_record(result),
        basis=_basis(result.background),
        posteriors=[_posterior(result, p) for p in (_EXAMPLE_PRIORS if prior is None else [prior])],
        drivers=zip(_SIDES, result.drivers(top), strict=True),
        tippett=_tippett(result),
        text=highlighted(*result.highlights, names=_SIDES),
    )


def verification_text(result: Verification, *, prior: float | None = None, top: int = 10) -> str:
    """Return the result as plain lines for a terminal."""
    background = result.background
    low, high = result.interval
    facts = {
        "likelihood ratio": f"{odds(result.log_ratio)} ({decibans(result.log_ratio)} decibans)",
        f"{100 * result.level:g}% interval": f"{odds(low)} ... {odds(high)}",
        "strength": "not graded, as the interval includes the opposite finding"
        if result.inconclusive
        else f"{result.strength}, on the scale of {result.scale}",
        "probability": "give a prior to get one"
        if prior is None
        else "{1} for the same author, from a prior of {0}".format(*_posterior(result, prior)),
        "words": f"{result.known_words:,} known, {result.questioned_words:,} questioned",
        "rests on": _basis(background),
        "held-out Cllr": f"{background.cllr:.2f} (minimum {background.minimum_cllr:.2f})"
        f" on {counted(len(background.same), 'problem')}",
    }
    cautions = [f"Caution: {caution}." for caution in result.cautions]
    parts = [
        "\n".join(filter(None, [_headline(result), _meaning(result), *cautions, _bound(result)])),
        "\n".join(f"{name:18}{value}" for name, value in (facts | _record(result)).items()),
        "\n".join(["Limits:", *(f"- {limit}" for limit in result.limits)]),
    ]
    for side, tokens in zip(_SIDES, result.drivers(top), strict=True):
        header = [f"for {side}", "kind", "decibans", "known", "questioned", "background"]
        rows = [
            [f'"{token}"', kind, decibans(share), *(f"{rate:.1f}" for rate in rates)]
            for token, kind, share, *rates in tokens
        ]
        if rows:
            parts.append(table(header, rows, "<<>>>>"))
    if result.log_ratio:
        parts.append("Rates are per 1,000 tokens. □ stands for a masked word, and 0 for a number.")
    return "\n\n".join(parts)


def _record(result: Verification) -> dict[str, str]:
    """Return what someone would need to repeat the verification."""
    settings = {**result.settings, "level": result.level}
    return {
        **{role: ", ".join(map(printable, names)) for role, names in result.sources.items()},
        "settings": ", ".join(f"{name}={value}" for name, value in settings.items()),
        "version": f"deciban {version('deciban')}",
    }


def _headline(result: Verification) -> str:
    if result.cautions:
        return "No confident ratio: the texts are far from the background"
    if not result.log_ratio:
        return "No evidence either way"
    if result.inconclusive:
        return "Inconclusive: the interval includes both findings"
    return f"Evidence for {_SIDES[result.log_ratio < 0]}: {result.strength}"


def _meaning(result: Verification) -> str:
    if result.cautions or not result.log_ratio:
        return ""
    likelier, other = ("one author", "two") if result.log_ratio > 0 else ("two authors", "one")
    times = factor(result.log_ratio)
    claim = f"This degree of likeness is {times} times as probable from {likelier} as from {other}"
    if result.inconclusive:
        return f"{claim}, but other samples of the same writing could point the other way."
    return f"{claim}."


def _bound(result: Verification) -> str:
    if result.cautions or not result.bounded:
        return ""
    return "The ratio is at the most that this background supports; a larger one may allow more."


def _basis(background: BackgroundSummary) -> str:
    low, high = background.bounds
    return (
        f"{counted(background.n_texts, 'text')} by {counted(background.n_authors, 'author')}"
        f" in {background.language}; supports ratios from {odds(low)} up to {odds(high)}"
    )


def _posterior(result: Verification, prior: float) -> tuple[str, str]:
    return f"{100 * prior:g}%", chance(probability_to_log_odds(prior) + result.log_ratio)


def _tippett(result: Verification) -> Chart:
    """Plot, for each kind of held-out problem, the share whose ratio exceeds each value."""
    background = result.background
    edges = log_odds_to_decibans(np.array(background.bounds))

    def curve(name: str, same: bool) -> Series:
        own = np.sort(log_odds_to_decibans(background.log_ratios[background.same == same]))
        above = 1 - np.arange(1, len(own) + 1) / len(own)
        x, y = [edges[0] - 1, *own, edges[1] + 1], [1, *above, 0]
        return Series(name, x, y, "first" if same else "second", "step")

    return Chart(
        Axis("Likelihood ratio (decibans)"),
        Axis("Problems with a higher ratio", 0, 1, percent=True),
        [curve("Same author", True), curve("Different authors", False)],
        [Rule("this case", x=result.decibans)],
    )
