"""Evidence for people to look at: HTML pages, terminal colour and Matplotlib displays.

Each name is imported when it is first used, so a command pays only for what it shows.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deciban.report.evaluation import Evaluation
    from deciban.report.evaluation_page import evaluation_html
    from deciban.report.explanation_page import comparison_html, explanation_html
    from deciban.report.notebook import notebook_html, to_html
    from deciban.report.plots import (
        DiscountDisplay,
        ReliabilityDisplay,
        RunningOddsDisplay,
        TopTokensDisplay,
    )
    from deciban.report.segmentation_page import segmentation_html
    from deciban.report.verification import verification_html

_MODULES = {
    "Evaluation": "evaluation",
    "evaluation_html": "evaluation_page",
    "comparison_html": "explanation_page",
    "explanation_html": "explanation_page",
    "notebook_html": "notebook",
    "to_html": "notebook",
    "DiscountDisplay": "plots",
    "ReliabilityDisplay": "plots",
    "RunningOddsDisplay": "plots",
    "TopTokensDisplay": "plots",
    "segmentation_html": "segmentation_page",
    "verification_html": "verification",
}

__all__ = [
    "DiscountDisplay",
    "Evaluation",
    "ReliabilityDisplay",
    "RunningOddsDisplay",
    "TopTokensDisplay",
    "comparison_html",
    "evaluation_html",
    "explanation_html",
    "notebook_html",
    "segmentation_html",
    "to_html",
    "verification_html",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
