"""The options that say how a model is trained, for ``train`` and ``evaluate --folds``."""

import argparse
import re
from dataclasses import replace
from typing import Any

from deciban.cli import options
from deciban.text import Tokenizer


def add_options(parser: argparse.ArgumentParser, title: str) -> None:
    """Add the options for `parameters_from`."""
    add = parser.add_argument_group(title).add_argument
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


def parameters_from(args: argparse.Namespace) -> dict[str, Any]:
    """Return the parameters of a `TextClassifier` that the options change."""
    values = {
        "tokenizer": _tokenizers(args) if args.words or args.chars else "auto",
        "discount": None if args.discount == "none" else args.discount,
        "textbook": args.textbook or "auto",
        "max_megabytes": args.max_megabytes,
        "keep_spellings": False if args.hashes_only else "auto",
        **{name: getattr(args, name) or "auto" for name in ("max_tokens", "sample_size")},
    }
    return {name: value for name, value in values.items() if value != "auto"}


def _tokenizers(args: argparse.Namespace) -> list[Tokenizer]:
    """Treat case and punctuation as the default tables do, or as textbook naive Bayes does."""
    from deciban.training.recipes import DEFAULT_RECIPES  # slow, and `evaluate` may not train

    sizes = {"word": args.words, "char": args.chars}
    bases = {recipe.tokenizer.unit: recipe.tokenizer for recipe in DEFAULT_RECIPES}
    return [
        replace(Tokenizer(unit) if args.textbook else base, ngram_range=sizes[unit])
        for unit, base in bases.items()
        if sizes[unit]
    ]
