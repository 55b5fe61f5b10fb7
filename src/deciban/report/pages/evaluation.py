"""The page of ``deciban evaluate --html``."""

from collections import Counter
from typing import Any

from deciban.report.charts import DISCOUNTED, NAIVE, Axis, Chart, line, reliability
from deciban.report.evaluation import Evaluation
from deciban.report.pages.frame import render
from deciban.report.wording import counted

# With more classes than this the matrix is nearly all empty, and its rows are given as lists.
_MATRIX_CLASSES = 80


def evaluation_html(evaluation: Evaluation, title: str = "Evaluation") -> str:
    """Return a self-contained page of calibration, results by length, confusions and mistakes."""
    return render(
        "evaluation.html",
        title=title,
        result=evaluation,
        reliability=reliability({DISCOUNTED: evaluation.reliability}),
        naive_reliability=reliability({NAIVE: evaluation.naive_reliability}),
        accuracy=_by_length(evaluation, "accuracy", Axis("Accuracy", high=1, percent=True)),
        log_loss=_by_length(evaluation, "log_loss", Axis("Log loss (nats)", low=0)),
        **_matrix(evaluation),
    )


def _by_length(evaluation: Evaluation, measure: str, axis: Axis) -> Chart:
    bands = evaluation.by_length
    lengths = [max(band.median, 1) for band in bands]
    notes = [
        f"{counted(b.count, 'text')} of {b.shortest:,} to {b.longest:,} characters" for b in bands
    ]
    naive = [getattr(band.naive, measure) for band in bands]
    discounted = [getattr(band.discounted, measure) for band in bands]
    return Chart(
        Axis("Length in characters", scale="log"),
        axis,
        [line(NAIVE, lengths, naive, notes), line(DISCOUNTED, lengths, discounted, notes)],
    )


def _matrix(evaluation: Evaluation) -> dict[str, Any]:
    """Count the answers given for each true class, the commonest mistake first."""
    answers = {label: Counter({label: total}) for label, total in evaluation.support.items()}
    for confusion in evaluation.confusions:
        answers[confusion.true][confusion.true] -= confusion.count
        answers[confusion.true][confusion.predicted] = confusion.count
    classes = list(dict.fromkeys([*answers, *(c.predicted for c in evaluation.confusions)]))
    return {"answers": answers, "classes": classes, "as_lists": len(classes) > _MATRIX_CLASSES}
