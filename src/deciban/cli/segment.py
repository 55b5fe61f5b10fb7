"""``deciban segment``: the spans of a text that are each of one language or class."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from deciban.cli import options
from deciban.cli.compare import add_view_options, read_text, write_page
from deciban.cli.console import print_json
from deciban.files import sources
from deciban.files.batch import cells
from deciban.files.reading.reader import read


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_view_options(parser, many=True)
    parser.add_argument(
        "--switch",
        type=float,
        metavar="P",
        help="the probability of a change between two words (default: inferred from the text)",
    )


def run(args: argparse.Namespace) -> None:
    from deciban.report.terminal.views import segmentation_text

    model = options.load_model(args)
    for number, text in enumerate([read_text(args)] if args.html else _texts(args)):
        segmentation = model.segment(text, args.switch)
        if args.html:
            from deciban.report import segmentation_html

            write_page(args, segmentation_html(segmentation))
        if args.json:
            print_json(segmentation.to_dict())
        elif args.html != "-":
            print("\n" * bool(number) + segmentation_text(segmentation))


def _texts(args: argparse.Namespace) -> Iterator[str]:
    texts, files = options.inputs_from(args)
    sources.refuse_overwrite(None, [*files, Path(args.model)])
    yield from texts
    for file in files:
        for batch in read(file, options.reading_from(args)):
            yield from (text or "" for text in cells(batch.found["text"]))
