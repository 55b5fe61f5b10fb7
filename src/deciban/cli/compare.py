"""``deciban compare``: one text's posterior under each correction."""

import argparse
import re
from functools import reduce
from operator import mul

from deciban import evidence, report
from deciban.cli import options, views
from deciban.evidence.discounts import KINDS
from deciban.explain.comparison import compare
from deciban.explain.explanation import Explanation
from deciban.files.paths import typed
from deciban.report.terminal.views import comparison_text

_KINDS = {name.lower(): kind for name, kind in KINDS.items()}


def discount(value: str) -> evidence.Discount:
    """Parse a discount as Python spells it.

    >>> discount("threshold(20) * PowerLaw(a=0.9, b=0.6)")
    Threshold(m=20) * PowerLaw(a=0.9, b=0.6)
    """
    try:
        return reduce(mul, map(_factor, value.replace(" ", "").split("*")))
    except (TypeError, ValueError) as error:
        kinds = ", ".join(KINDS)
        raise argparse.ArgumentTypeError(
            f"{value!r} is not a discount ({error}); write one of {kinds} with its parameters, "
            "such as 'Root(4)' or 'Threshold(20)*Root(2)'"
        ) from None


def _factor(spelling: str) -> evidence.Discount:
    match = re.fullmatch(r"(\w+)(?:\((.*)\))?", spelling)
    if not match or match[1].lower() not in _KINDS:
        raise ValueError("unknown kind")
    arguments = [argument.rpartition("=") for argument in (match[2] or "").split(",") if argument]
    positional = [float(number) for name, _, number in arguments if not name]
    named = {name: float(number) for name, _, number in arguments if name}
    return _KINDS[match[1].lower()](*positional, **named)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_text_options(parser)
    options.add_model_options(parser)
    views.add_options(parser)
    add = parser.add_argument
    add("--for", dest="label", type=typed, metavar="CLASS", help="default: the likeliest")
    add("--against", type=typed, metavar="CLASS", help="default: the next likeliest")
    add(
        "--discount",
        type=discount,
        action="append",
        help="one to compare, such as 'Root(4)'; may be repeated (default: one of each kind)",
    )
    add("--level", type=float, default=0.95, help="of the intervals (default: %(default)s)")


def explain(args: argparse.Namespace) -> Explanation:
    """Explain the text for the two classes that the options name."""
    model = options.load_model(args)
    label, against = (options.label_named(name, model) for name in (args.label, args.against))
    return model.explain(views.one_text(args), label, against)


def run(args: argparse.Namespace) -> None:
    comparison = compare(explain(args), args.discount, args.level)
    views.show(
        args,
        text=lambda: comparison_text(comparison),
        json=comparison.to_dict,
        html=lambda: report.comparison_html(comparison),
    )
