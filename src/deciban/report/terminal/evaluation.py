"""What ``deciban evaluate`` prints."""

from deciban.report.evaluation import SURE, Evaluation, Measures
from deciban.report.terminal import layout
from deciban.report.wording import counted, percent

_CONFUSIONS = 10


def evaluation_text(evaluation: Evaluation) -> str:
    """Return the measures, overall and by length, and the commonest confusions."""
    discounted, naive = _figures(evaluation.discounted), _figures(evaluation.naive)
    overall = [(name, discounted[name], naive[name]) for name in discounted]
    by_length = ["accuracy", "log loss", "calibration error"]
    bands = [
        [
            f"{band.shortest:,}-{band.longest:,}",
            f"{band.count:,}",
            *(_figures(side)[name] for name in by_length for side in (band.discounted, band.naive)),
        ]
        for band in evaluation.by_length
    ]
    header = ["characters", "texts", *(part for name in by_length for part in (name, "naive"))]
    parts = [
        layout.table([counted(evaluation.count, "text"), "discounted", "naive"], overall, "<>>"),
        layout.table(header, bands, "<" + ">" * 7),
    ]
    confusions = [
        (pair.true, pair.predicted, f"{pair.count:,}", f"{evaluation.support[pair.true]:,}")
        for pair in evaluation.confusions[:_CONFUSIONS]
    ]
    if confusions:
        parts.append(layout.table(["true class", "taken for", "texts", "of"], confusions, "<<>>"))
    if rest := evaluation.confusions[_CONFUSIONS:]:
        more = counted(sum(pair.count for pair in rest), "more mistake")
        parts.append(f"And {more} in {counted(len(rest), 'pair')}; --html and --json have all.")
    return "\n\n".join(parts)


def _figures(measures: Measures) -> dict[str, str]:
    return {
        "accuracy": percent(measures.accuracy),
        "log loss": f"{measures.log_loss:.3f}",
        "calibration error": f"{measures.calibration_error:.3f}",
        "Brier score": f"{measures.brier_score:.3f}",
        f"answers at p ≥ {SURE}": percent(measures.sure_share),
        "wrong among those": "-"
        if measures.sure_error is None
        else percent(measures.sure_error, 2),
    }
