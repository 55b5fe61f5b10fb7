"""``deciban info``: what a model knows, how it weighs evidence and where it came from."""

import argparse
import textwrap
from collections.abc import Iterator
from typing import Any

from deciban.cli.console import print_json
from deciban.escaping import printable
from deciban.model import load

_WIDTH = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", help="a model file (default: the bundled language model)")
    add("-m", "--model", dest="option", metavar="MODEL", help="the same, as other commands say it")
    add("--classes", "--languages", action="store_true", help="list each class with its prior")
    add("--json", action="store_true", help="print everything as JSON")


def run(args: argparse.Namespace) -> None:
    facts = load(args.model or args.option or "languages").describe()
    if args.json:
        print_json(facts)
        return
    classes, prior, tables = facts.pop("classes"), facts.pop("prior"), facts.pop("tables")
    names = facts.pop("names", {})
    if args.classes:
        for label, probability in zip(classes, prior, strict=True):
            row = [label, f"{probability:.3g}", *([names[label]] if label in names else [])]
            print("\t".join(map(printable, row)))
        return
    numbered = {f"table {number}": table for number, table in enumerate(tables, 1)}
    print("\n".join(_lines({f"{len(classes):,} classes": classes} | facts | numbered, "")))


def _lines(facts: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in facts.items():
        heading = f"{indent}{printable(name).replace('_', ' ')}:"
        if isinstance(value, dict):
            yield heading
            yield from _lines(value, indent + "  ")
        elif value is not None:
            yield from textwrap.wrap(
                f"{heading} {_spelled(value)}",
                _WIDTH,
                subsequent_indent=indent + "    ",
                break_long_words=False,
                break_on_hyphens=False,
            )


def _spelled(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(printable, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    return printable(value)
