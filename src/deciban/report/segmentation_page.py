"""The page of ``deciban segment --html``."""

from deciban.model import Model
from deciban.model.segmentation import Segmentation
from deciban.report.page import render
from deciban.report.summary import Voice


def segmentation_html(
    segmentation: Segmentation, model: Model | None = None, *, title: str = "Segmentation"
) -> str:
    """Return a self-contained page of a text's spans, and each class's share of it.

    Given the `model`, it calls languages by their names.
    """
    shares, voice = segmentation.shares, Voice(model, html=True)
    return render(
        "segmentation.html",
        title=title,
        spans=segmentation,
        shares=shares,
        ranks={label: rank for rank, label in enumerate(shares)},
        voice=voice,
    )
