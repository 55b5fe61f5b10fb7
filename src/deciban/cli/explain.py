"""``deciban explain``: each token's evidence in one text."""

import argparse

from deciban.cli import compare as shared
from deciban.cli.console import print_json
from deciban.cli.options import positive
from deciban.explain.comparison import compare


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
    from deciban.report.summary import TOP, WeighedTokens
    from deciban.report.terminal.views import explanation_text

    explanation, top = shared.explain(args), args.top or TOP
    if args.html:
        page = explanation_html(explanation, args.discount, args.level, top=top)
        shared.write_page(args, page)
    if args.json:
        ours, theirs = WeighedTokens(explanation).strongest(explanation.share, top)
        strongest = {
            "strongest_for": [token._asdict() for token in ours],
            "strongest_against": [token._replace(share=-token.share)._asdict() for token in theirs],
        }
        print_json(explanation.to_dict() | strongest)
    elif args.html != "-":
        print(explanation_text(compare(explanation, args.discount, args.level), args.top))
