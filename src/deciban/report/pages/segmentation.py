"""The page of ``deciban segment --html``."""

from deciban.report.pages.frame import render
from deciban.report.summary import Voice
from deciban.segment.segmentation import Segmentation


def segmentation_html(segmentation: Segmentation, *, title: str = "Segmentation") -> str:
    """Return a self-contained page of a text's spans, and each class's share of it."""
    shares, voice = segmentation.shares, Voice(segmentation.model, html=True)
    return render(
        "segmentation.html",
        title=title,
        spans=segmentation,
        shares=shares,
        ranks=list(shares),
        voice=voice,
    )
