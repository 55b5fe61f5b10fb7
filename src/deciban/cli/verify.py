"""``deciban verify``: weigh whether the known texts' author wrote the questioned text."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

from deciban.cli import options
from deciban.cli.console import print_json
from deciban.estimators.verifier import Verifier
from deciban.files import sources
from deciban.files.batch import cells
from deciban.files.paths import shortener
from deciban.files.reading.reader import read
from deciban.files.writing.output import check_destination, check_page, write_text
from deciban.report.pages.verification import verification_html
from deciban.report.terminal.verification import verification_text
from deciban.verify.problems import checked


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--known",
        nargs="+",
        action="extend",
        required=True,
        metavar="INPUT",
        help="files, folders or texts by the known author",
    )
    add("--questioned", required=True, metavar="INPUT", help="the file or text in doubt")
    basis = parser.add_mutually_exclusive_group(required=True).add_argument
    basis(
        "--background",
        nargs="+",
        action="extend",
        type=Path,
        metavar="PATH",
        help="texts by other authors: a folder per author, or a table with a label column",
    )
    basis("-m", "--model", metavar="FILE", help="a saved verifier, in place of a background")
    add("--style-only", action="store_true", help="mask content words, to weigh style, not topic")
    add("--prior", type=_share, metavar="P", help="the chance of one author, before the texts")
    add("--level", type=_share, default=0.95, help="of the interval (default: 0.95)")
    add = parser.add_argument_group("writing").add_argument
    add("--top", type=options.positive, default=10, metavar="K", help="tokens for each side")
    add("--json", action="store_true", help="print the result as JSON")
    add("--html", metavar="FILE", help="write a page with a Tippett plot and the evidence")
    add("--save", metavar="FILE", help="save the verifier, for --model")
    options.add_label_options(parser)


def run(args: argparse.Namespace) -> None:
    known, known_files = _texts(args.known, args)
    questioned, questioned_files = _texts([args.questioned], args)
    if len(questioned) > 1:
        raise ValueError(
            f"--questioned holds {len(questioned)} texts; give one, and run once for each"
        )
    problem = checked(known, "".join(questioned))
    _check_outputs(args, [*known_files, *questioned_files])
    verifier = _verifier(args)
    if args.save:
        verifier.save(args.save)
    result = verifier.verify(*problem, level=args.level)
    result = replace(result, sources=_sources(args, known_files, questioned_files))
    if args.html:
        write_text(args.html, verification_html(result, prior=args.prior, top=args.top))
    if args.json:
        posterior = None if args.prior is None else result.probability(args.prior)
        print_json({"prior": args.prior, "probability": posterior} | result.to_dict(args.top))
    elif args.html != "-":
        print(verification_text(result, prior=args.prior, top=args.top))


def _texts(inputs: list[str], args: argparse.Namespace) -> tuple[list[str], list[Path]]:
    """Read one side of the problem, and say which files it came from."""
    # One word is no text to verify, so it is a file's name even if mistyped.
    are_names = all(len(value.split()) == 1 and value.isascii() for value in inputs)
    texts, files = options.texts_or_files(inputs, are_files=are_names)
    # The options for a table's layout describe the background.
    reading = replace(options.reading_from(args), lines=False, format=None, columns=None)
    for batch in (batch for file in files for batch in read(file, reading)):
        texts += [text or "" for text in cells(batch.found["text"])]
    return texts, files


def _sources(
    args: argparse.Namespace, known: list[Path], questioned: list[Path]
) -> dict[str, list[str]]:
    basis = args.background or [Path(args.model)]
    named = [*(args.known if known else []), *([args.questioned] if questioned else []), *basis]
    shorten = shortener([Path(name) for name in named])
    role = "background" if args.background else "verifier"
    return {
        side: [shorten(sources.name_of(file)) for file in files] or ["typed on the command line"]
        for side, files in {"known": known, "questioned": questioned, role: basis}.items()
    }


def _check_outputs(args: argparse.Namespace, inputs: list[Path]) -> None:
    basis = [
        file for path in args.background or [Path(args.model)] for file in sources.files_in(path)
    ]
    for output in (None, args.html, args.save):
        sources.refuse_overwrite(output, [*inputs, *basis])
    check_page(args.html, args.json)
    check_destination(args.save, "verifier")
    if args.html and args.save and Path(args.html).resolve() == Path(args.save).resolve():
        raise ValueError(f"--html and --save both name {args.html}; give each its own file")


def _verifier(args: argparse.Namespace) -> Verifier:
    if args.background:
        texts, authors, groups, _ = zip(*options.examples_from(args.background, args), strict=True)
        return Verifier(style_only=args.style_only).fit(texts, authors, groups)
    verifier = Verifier.load(args.model)
    if args.style_only and not verifier.style_only:
        raise ValueError(
            f"{args.model} was fitted without --style-only; fit again with --background"
        )
    return verifier


def _share(value: str) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not 0 < number < 1:
        raise argparse.ArgumentTypeError(f"expected a number between 0 and 1, got {value!r}")
    return number
