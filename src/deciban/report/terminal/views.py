"""What ``deciban explain``, ``compare`` and ``segment`` print."""

from itertools import zip_longest

from deciban.escaping import printable, prose
from deciban.evidence import log_odds_against_rest
from deciban.explain.comparison import WHAT_IF, Comparison
from deciban.explain.explanation import Correction, Explanation
from deciban.report import wording
from deciban.report.summary import NAMED_SHARES, TOP, Finding, Strong, Voice, WeighedTokens
from deciban.report.terminal import layout
from deciban.report.wording import visible
from deciban.scoring.labels import column_of
from deciban.segment.segmentation import Segmentation

# A text of up to this many tokens has them all listed, in order.
_LISTED = 40


def explanation_text(comparison: Comparison, top: int | None = None) -> str:
    """Return the verdict, the coloured text, its tokens, and the table of corrections."""
    explanation = comparison.explanation
    parts = [_verdict(explanation)]
    if explanation.label != explanation.against and len(explanation):
        parts.append(_coloured(explanation))
        few = top is None and len(explanation) <= _LISTED
        parts += [
            _tokens(explanation) if few else _strongest(explanation, top or TOP),
            _table(comparison),
        ]
    return "\n\n".join(parts)


def comparison_text(comparison: Comparison) -> str:
    """Return the verdict, and the posterior under each correction."""
    verdict = _verdict(comparison.explanation)
    return (
        verdict if comparison.label == comparison.against else f"{verdict}\n\n{_table(comparison)}"
    )


def segmentation_text(segmentation: Segmentation) -> str:
    """Return each class's share, the text coloured by class, and a row for each span."""
    voice, shares, text = Voice(segmentation.model), segmentation.shares, segmentation.text
    parts = [layout.bold(voice.shares(shares))]
    if shares and layout.wants_colour():
        ranks = {label: rank for rank, label in enumerate(shares)}
        keys = (
            layout.tinted(f" {printable(k)} {wording.percent(v)} ", ranks[k])
            for k, v in shares.items()
        )
        spans = (layout.tinted(prose(text[s.start : s.end]), ranks[s.label]) for s in segmentation)
        parts += " ".join(keys), "".join(spans).rstrip()
    elif len(shares) > NAMED_SHARES:
        listed = ([voice.plain(label), wording.percent(share)] for label, share in shares.items())
        parts.append(layout.table(["Label", "Share"], listed, "<>"))
    if shares:
        rows = (
            [start, end, label, wording.likelihood(probability), wording.excerpt(text[start:end])]
            for start, end, label, probability in segmentation
        )
        parts.append(layout.table(["Start", "End", "Label", "Probability", "Text"], rows, ">><><"))
    return "\n\n".join(parts)


def _verdict(explanation: Explanation) -> str:
    voice = Voice(explanation.model)
    naive = explanation.under(Correction.naive(explanation.model))
    finding = Finding(explanation, voice)
    lines = [layout.bold(finding.headline()), finding.standing()]
    if explanation.label != explanation.against and explanation.weighed.any():
        odds = explanation.log_odds, naive.log_odds, explanation.prior_log_odds
        pair = explanation.label, explanation.against
        lines.append(voice.contest(*pair, *odds, explanation.correction))
    return "\n".join(filter(None, [*lines, finding.caution()]))


def _coloured(explanation: Explanation) -> str:
    voice = Voice(explanation.model)
    ours = layout.shaded(f" for {voice.name(explanation.label)} ", 3)
    theirs = layout.shaded(f" for {voice.name(explanation.against)} ", -3)
    text = layout.coloured(explanation.text, explanation.start, explanation.end, explanation.share)
    legend = f"{ours} {theirs} deeper is stronger\n\n" if layout.wants_colour() else ""
    return legend + text.rstrip()


def _tokens(explanation: Explanation) -> str:
    rows = [
        [
            visible(explanation.tokens[i]),
            wording.odds(explanation.log_bayes_factor[i]) if weighed else "not weighed",
            f"{explanation.weight[i]:.2f}" if weighed else "",
            wording.decibans(explanation.share[i]) if weighed else "",
            wording.decibans(explanation.running_log_odds[i]),
        ]
        for i, weighed in enumerate(explanation.weighed)
    ]
    return layout.table(
        ["Token", "Bayes factor", "Weight", "Share db", "Running db"], rows, "<>>>>"
    )


def _strongest(explanation: Explanation, top: int) -> str:
    def cells(token: Strong | None) -> list[str]:
        if token is None:
            return ["", ""]
        times = f" ×{token.times}" * (token.times > 1)
        return [visible(token.token) + times, wording.decibans(token.share)]

    voice = Voice(explanation.model)
    sides = WeighedTokens(explanation).strongest(explanation.share, top)
    names = [f"For {voice.name(label)}" for label in (explanation.label, explanation.against)]
    rows = ([*cells(ours), "", *cells(theirs)] for ours, theirs in zip_longest(*sides))
    return layout.table([names[0], "db", "", names[1], "db"], rows, "<><<>")


def _table(comparison: Comparison) -> str:
    column = column_of(comparison.label, comparison.explanation.classes)
    rows = [
        [
            row.title,
            wording.chance(log_odds_against_rest(row.explanation.log_posterior)[column]),
            wording.decibans(row.log_odds),
            wording.bounds(row.interval.low, row.interval.high),
            f"{row.effective_tokens:,.1f}",
            row.winner,
        ]
        for row in comparison
    ]
    interval = f"{100 * comparison.level:g}% interval"
    header = ["Correction", f"P({comparison.label})", "db", interval, "Tokens", "Winner"]
    lines = layout.table(header, rows, "<>>>><").split("\n")
    if what_ifs := sum(row.what_if for row in comparison):
        lines.insert(-what_ifs, f"\n{WHAT_IF}:")
    if (comparison.explanation.weight != comparison.explanation.count).any():
        lines.append("\nEvery row but the naive one uses the fitted token weights.")
    if any(row.explanation.label_noise for row in comparison):
        lines.append("The model's probability allows for wrong labels; its decibans do not.")
    return "\n".join(lines)
