"""Results as a notebook shows them: the same pages, each in a frame of its own."""

from functools import singledispatch

from deciban.explain.comparison import Comparison
from deciban.explain.explanation import Explanation
from deciban.report.evaluation import Evaluation
from deciban.report.pages.evaluation import evaluation_html
from deciban.report.pages.explanation import comparison_html, explanation_html
from deciban.report.pages.frame import framed
from deciban.report.pages.segmentation import segmentation_html
from deciban.report.pages.verification import verification_html
from deciban.segment.segmentation import Segmentation
from deciban.verify.results import Verification


@singledispatch
def to_html(result: object) -> str:
    """Return the self-contained page for any result that has one."""
    raise TypeError(
        f"there is no page for a {type(result).__name__}; give the result of a model's explain, "
        "compare or segment, of a verifier's verify, or an Evaluation"
    )


to_html.register(Explanation, explanation_html)
to_html.register(Comparison, comparison_html)
to_html.register(Segmentation, segmentation_html)
to_html.register(Evaluation, evaluation_html)
to_html.register(Verification, verification_html)


def notebook_html(result: object) -> str:
    """Return a result's page in a frame, for its ``_repr_html_``."""
    return framed(to_html(result), height=760)
