"""``deciban evaluate``: accuracy, confusions and calibration, naive beside discounted."""

import argparse
import difflib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from deciban.cli import options, sources
from deciban.cli.console import print_json, progress
from deciban.cli.labelled import Example, add_data_argument, add_label_options, read_examples
from deciban.cli.output import check_destination, write_text
from deciban.model import Model
from deciban.report import terminal
from deciban.report.evaluation import Evaluation, Measures
from deciban.report.wording import counted

_TEXTS_AT_ONCE = 2000
_CONFUSIONS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    add_data_argument(parser)
    add_label_options(parser)
    options.add_jobs_option(parser)
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument("--html", metavar="FILE", help="also write a page with diagrams")


def run(args: argparse.Namespace) -> None:
    files = [file for path in args.data for file in sources.files_in(path)]
    for output in {None, args.html}:
        sources.refuse_overwrite(output, [*files, Path(args.model)])
    check_destination(args.html)
    evaluation = _evaluate(options.load_model(args), read_examples(args.data, args), args.jobs)
    if args.html:
        from deciban.report import evaluation_html

        title = f"{Path(args.model).name} on {', '.join(map(sources.name_of, args.data))}"
        write_text(args.html, evaluation_html(evaluation, title=title))
    if args.json:
        print_json(evaluation.to_dict())
    else:
        print(_report(evaluation))


def _evaluate(model: Model, examples: Iterable[Example], jobs: int) -> Evaluation:
    classes = [str(label) for label in model.classes]
    texts, labels = [], []
    covers: dict[str, list[int]] = {}
    with progress("reading") as advance:
        for example in examples:
            if example.label not in covers:
                covers[example.label] = _columns_of(example, classes, covers)
            texts.append(example.text)
            labels.append(example.label)
            advance(1)
    for label, columns in covers.items():
        for column in columns:
            classes[column] = label
    position = {label: at for at, label in enumerate(dict.fromkeys(classes))}
    merged = [position[label] for label in classes]
    fitted, naive = np.zeros((2, len(texts), len(position)))
    with progress("scoring", total=len(texts)) as advance:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            rows = slice(start, start + _TEXTS_AT_ONCE)
            for sums, is_naive in ((fitted, False), (naive, True)):
                shares = model.predict_proba(texts[rows], naive=is_naive, n_jobs=jobs)
                np.add.at(sums[rows].T, merged, shares.T)
            advance(len(shares))
    truth = [position[label] for label in labels]
    return Evaluation.of(list(position), truth, fitted.clip(0, 1), naive.clip(0, 1), texts)


def _columns_of(example: Example, classes: list[str], taken: dict[str, list[int]]) -> list[int]:
    """Find a label's classes: itself, or else its subtags, so "sr" covers both of its scripts."""
    label = example.label
    columns = [at for at, name in enumerate(classes) if name == label] or [
        at for at, name in enumerate(classes) if name.startswith(f"{label}-")
    ]
    if not columns:
        close = difflib.get_close_matches(label.casefold(), classes, n=3) or classes[:5]
        raise ValueError(
            f"{example.place}: the label {label!r} is not among the model's {len(classes)} "
            f"candidates, such as {', '.join(map(repr, close))}; respell it or remove the row"
        )
    for other in taken:
        if set(taken[other]) & set(columns):
            raise ValueError(
                f"{example.place}: the labels {label!r} and {other!r} overlap; use one"
            )
    return columns


def _figures(measures: Measures) -> dict[str, str]:
    return {
        "accuracy": f"{measures.accuracy:.1%}",
        "log loss": f"{measures.log_loss:.3f}",
        "calibration error": f"{measures.calibration_error:.3f}",
        "Brier score": f"{measures.brier_score:.3f}",
        "answers at p ≥ 0.99": f"{measures.sure_share:.1%}",
        "wrong among those": "-" if measures.sure_error is None else f"{measures.sure_error:.2%}",
    }


def _report(evaluation: Evaluation) -> str:
    discounted, naive = _figures(evaluation.discounted), _figures(evaluation.naive)
    overall = [(name, discounted[name], naive[name]) for name in discounted]
    by_length = ["accuracy", "log loss", "calibration error"]
    bands = [
        [
            f"{band.shortest:,}-{band.longest:,}",
            f"{band.count:,}",
            *(_figures(side)[name] for name in by_length for side in (band.discounted, band.naive)),
        ]
        for band in evaluation.by_length
    ]
    header = ["characters", "texts", *(part for name in by_length for part in (name, "naive"))]
    parts = [
        terminal.table([counted(evaluation.count, "text"), "discounted", "naive"], overall, "<>>"),
        terminal.table(header, bands, "<" + ">" * 7),
    ]
    confusions = [
        (pair.true, pair.predicted, f"{pair.count:,}", f"{evaluation.support[pair.true]:,}")
        for pair in evaluation.confusions[:_CONFUSIONS]
    ]
    if confusions:
        parts.append(terminal.table(["true class", "taken for", "texts", "of"], confusions, "<<>>"))
    return "\n\n".join(parts)
