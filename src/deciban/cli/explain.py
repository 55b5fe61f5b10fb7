"""``deciban explain``: each token's evidence in one text."""

import argparse

from deciban.cli import compare as shared
from deciban.cli.console import print_json
from deciban.cli.options import positive
from deciban.model.comparison import compare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arguments(parser)
    parser.add_argument(
        "--top",
        type=positive,
        metavar="N",
        help="list the N strongest tokens on each side (default: 10, or all of a short text's)",
    )


def run(args: argparse.Namespace) -> None:
    from deciban.report import explanation_html
    from deciban.report.terminal_views import explanation_text

    explanation = shared.explain(args)
    if args.html:
        shared.write_page(args, explanation_html(explanation, args.discount, args.level))
    if args.json:
        print_json(explanation.to_dict())
    elif args.html != "-":
        print(explanation_text(compare(explanation, args.discount, args.level), args.top))
