"""``deciban compare``: one text's posterior under each correction."""

import argparse
import re
from functools import reduce
from operator import mul

from deciban import evidence
from deciban.cli import options
from deciban.cli.console import note, print_json
from deciban.evidence.discounts import KINDS
from deciban.explain.comparison import compare
from deciban.explain.explanation import Explanation
from deciban.files import sources
from deciban.files.writing import output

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


def add_view_options(parser: argparse.ArgumentParser, *, many: bool = False) -> None:
    """Add the text, the model, and the ways to show a result."""
    options.add_text_options(parser, many=many)
    options.add_model_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")
    parser.add_argument("--html", metavar="FILE", help="also write a self-contained page")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_view_options(parser)
    add = parser.add_argument
    add("--for", dest="label", type=sources.typed, metavar="CLASS", help="default: the likeliest")
    add("--against", type=sources.typed, metavar="CLASS", help="default: the next likeliest")
    add(
        "--discount",
        type=discount,
        action="append",
        help="one to compare, such as 'Root(4)'; may be repeated (default: one of each kind)",
    )
    add("--level", type=float, default=0.95, help="of the intervals (default: %(default)s)")


def read_text(args: argparse.Namespace) -> str:
    """Read the text, once it is known that the page has somewhere to go."""
    output.check_page(args.html, args.json)
    return options.read_text(args, args.html)


def write_page(args: argparse.Namespace, page: str) -> None:
    output.write_text(args.html, page)
    if args.html != "-":
        note(f"wrote {args.html}")


def explain(args: argparse.Namespace) -> Explanation:
    """Explain the text for the two classes that the options name."""
    model = options.load_model(args)
    label, against = (options.label_named(name, model) for name in (args.label, args.against))
    return model.explain(read_text(args), label, against)


def run(args: argparse.Namespace) -> None:
    from deciban.report import comparison_html
    from deciban.report.terminal.views import comparison_text

    comparison = compare(explain(args), args.discount, args.level)
    if args.html:
        write_page(args, comparison_html(comparison))
    if args.json:
        print_json(comparison.to_dict())
    elif args.html != "-":
        print(comparison_text(comparison))
