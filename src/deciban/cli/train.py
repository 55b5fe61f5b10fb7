"""``deciban train``: stream labelled texts into the model that `TextClassifier` fits."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from deciban.choices import chosen
from deciban.cli import options
from deciban.cli.console import Progress, note
from deciban.escaping import printable
from deciban.files.labelled import Example
from deciban.files.output import check_output
from deciban.files.paths import files_in
from deciban.report.wording import counted
from deciban.text import Tokenizer
from deciban.training.digest import Digest
from deciban.training.recipes import DEFAULT_RECIPES

_CLASSES_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data_argument(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    options.add_label_options(parser)
    options.add_jobs_option(parser)
    options.add_reject_option(parser)
    options.add_prior_option(parser, default="the classes' frequencies")
    add = parser.add_argument_group("method").add_argument
    add("--words", type=_sizes, metavar="N[-M]", help="count word n-grams of these sizes")
    add("--chars", type=_sizes, metavar="N[-M]", help="count character n-grams of these sizes")
    add(
        "--discount",
        choices=["power_law", "root", "equicorrelated", "none"],
        default="auto",
        help="the kind of discount to fit (default: the better of power_law and equicorrelated)",
    )
    add(
        "--textbook", action="store_true", help="plain multinomial naive Bayes, with nothing fitted"
    )
    add(
        "--max-megabytes",
        type=_megabytes,
        default="auto",
        metavar="MB",
        help="the model's size; 'none' keeps every token exactly (default: 11, or 0.15 a class)",
    )
    add("--hashes-only", action="store_true", help="do not store the tokens' spellings")
    add("--max-tokens", type=options.positive, metavar="N", help="cap on each table's vocabulary")
    add(
        "--sample-size",
        type=options.positive,
        metavar="N",
        help="fit weights and discounts on at most this many characters; less is quicker",
    )


def _sizes(value: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:-(\d+))?", value)):
        raise argparse.ArgumentTypeError(f"expected a size such as 4 or 1-2, got {value!r}")
    return int(match[1]), int(match[2] or match[1])


def _megabytes(value: str) -> float | str | None:
    try:
        return {"auto": "auto", "none": None}[value] if value in ("auto", "none") else float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number or 'none', got {value!r}") from None


def run(args: argparse.Namespace) -> None:
    check_output(args.output, "model", files_in(*args.data))
    rejection = args.reject or 0.0
    parameters = {
        "tokenizer": _tokenizers(args) or "auto",
        "discount": None if args.discount == "none" else args.discount,
        "textbook": args.textbook,
        "rejection": rejection,
        "max_megabytes": args.max_megabytes,
        "keep_spellings": not args.hashes_only,
        **{name: limit for name in ("max_tokens", "sample_size") if (limit := getattr(args, name))},
    }
    sizes: Counter[str] = Counter()
    with Progress("counting") as bar:
        examples = _checked(options.examples_from(args.data, args), sizes, bar)
        digest = Digest.of(examples, parameters, args.jobs)
        digest.check()
        model = digest.model(rejection, args.jobs, is_last=True)
    chosen(model, prior=args.prior).save(args.output)
    shown = [f"{printable(label)} {size:,}" for label, size in sizes.most_common(_CLASSES_SHOWN)]
    note(
        f"wrote {args.output}: {counted(sizes.total(), 'text')} in {len(sizes):,} classes "
        f"({', '.join(shown)}{', ...' * (len(sizes) > len(shown))})"
    )
    if wrong := model.decision.wrong_labels:
        note(f"about {wrong:.1%} of the labels seem to be wrong; the probabilities allow for that")


def _checked(
    examples: Iterator[Example], sizes: Counter[str], bar: Progress
) -> Iterator[tuple[str, str, str | None]]:
    """Count each class's texts into `sizes`, and stop before fitting if nothing can be learned."""
    blanks: Counter[str] = Counter()
    first_blank = ""
    for text, label, group, place in examples:
        sizes[label] += 1
        if not text or text.isspace():
            blanks[label] += 1
            first_blank = first_blank or place
        bar.advance(1)
        yield text, label, group
    if len(sizes) < 2:
        raise ValueError(
            f"every text has the label {next(iter(sizes))!r}; training needs two classes or more, "
            "from a label column or a folder for each"
        )
    if hollow := [label for label in blanks if blanks[label] == sizes[label]]:
        raise ValueError(
            f"every text of the class {hollow[0]!r} is empty; check --text-column, or remove them"
        )
    if blanks:
        note(f"{counted(blanks.total(), 'text')} with nothing to count, from {first_blank}")
    bar.rename("fitting")


def _tokenizers(args: argparse.Namespace) -> list[Tokenizer]:
    """Treat case and punctuation as the default tables do, or as textbook naive Bayes does."""
    sizes = {"word": args.words, "char": args.chars}
    bases = {recipe.tokenizer.unit: recipe.tokenizer for recipe in DEFAULT_RECIPES}
    return [
        replace(Tokenizer(unit) if args.textbook else base, ngram_range=sizes[unit])
        for unit, base in bases.items()
        if sizes[unit]
    ]
