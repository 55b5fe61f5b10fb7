"""``deciban segment``: the spans of one text that are each of one language or class."""

import argparse

from deciban.cli import options
from deciban.cli.compare import add_view_options, read_text, write_page
from deciban.cli.console import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_view_options(parser)
    parser.add_argument(
        "--switch",
        type=float,
        metavar="P",
        help="the probability of a change between two words (default: inferred from the text)",
    )


def run(args: argparse.Namespace) -> None:
    model = options.load_model(args)
    segmentation = model.segment(read_text(args), args.switch)
    if args.html:
        from deciban.report import segmentation_html

        write_page(args, segmentation_html(segmentation, model))
    if args.json:
        print_json(segmentation.to_dict())
    elif args.html != "-":
        from deciban.report.terminal_views import segmentation_text

        print(segmentation_text(segmentation, model))
