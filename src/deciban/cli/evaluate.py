"""``deciban evaluate``: accuracy, confusions and calibration, naive beside discounted."""

import argparse
from pathlib import Path

import numpy as np

from deciban.cli import options
from deciban.cli.console import Progress, note, print_json
from deciban.files import sources
from deciban.files.paths import shortener
from deciban.files.reading.labelled import Example
from deciban.files.writing.output import check_page, write_text
from deciban.model import Model
from deciban.report.evaluation import Evaluation
from deciban.report.terminal.evaluation import evaluation_text
from deciban.scoring.naming import candidates_named

_TEXTS_AT_ONCE = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    options.add_data_argument(parser)
    options.add_label_options(parser)
    options.add_jobs_option(parser)
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument("--html", metavar="FILE", help="also write a page with diagrams")


def run(args: argparse.Namespace) -> None:
    files = [file for path in args.data for file in sources.files_in(path)]
    for output in {None, args.html}:
        sources.refuse_overwrite(output, [*files, Path(args.model)])
    check_page(args.html, args.json)
    evaluation = _evaluate(options.load_model(args), args)
    if args.html:
        from deciban.report import evaluation_html

        # Pages get shared, so they name files without their folders.
        title = f"{Path(args.model).name} on {', '.join(path.name for path in args.data)}"
        write_text(args.html, evaluation_html(evaluation, title=sources.typed(title)))
    if args.json:
        print_json(evaluation.to_dict())
    elif args.html != "-":
        print(evaluation_text(evaluation))


def _evaluate(model: Model, args: argparse.Namespace) -> Evaluation:
    classes = [str(label) for label in model.classes]
    texts, labels, places = [], [], []
    shorten = shortener(args.data)
    covers: dict[str, tuple[int, ...]] = {}
    with Progress("reading") as bar:
        for example in options.examples_from(args.data, args):
            if example.label not in covers:
                covers[example.label] = _columns_of(example, model)
            texts.append(example.text)
            labels.append(example.label)
            places.append(shorten(example.place))
            bar.advance(1)
    names = _class_names(covers)
    # "sr" stands for "sr-Latn" too, unless that is also a label in the data.
    for columns in sorted(names, key=len, reverse=True):
        for column in columns:
            classes[column] = names[columns]
    position = {label: at for at, label in enumerate(dict.fromkeys(classes))}
    if hidden := set(names.values()) - position.keys():
        raise ValueError(
            f"the label {min(hidden)!r} names the same classes as others; use one kind"
        )
    merged = [position[label] for label in classes]
    fitted, naive = np.zeros((2, len(texts), len(position)))
    with Progress("scoring", total=len(texts)) as bar:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            rows = slice(start, start + _TEXTS_AT_ONCE)
            for sums, is_naive in ((fitted, False), (naive, True)):
                shares = model.predict_proba(texts[rows], naive=is_naive, n_jobs=args.jobs)
                np.add.at(sums[rows].T, merged, shares.T)
            bar.advance(len(shares))
    truth = [position[names[covers[label]]] for label in labels]
    return Evaluation.of(list(position), truth, fitted.clip(0, 1), naive.clip(0, 1), texts, places)


def _class_names(covers: dict[str, tuple[int, ...]]) -> dict[tuple[int, ...], str]:
    """Labels that the model does not tell apart, such as "pt-BR" and "pt-PT", are one class."""
    alike: dict[tuple[int, ...], list[str]] = {}
    for label, columns in covers.items():
        alike.setdefault(columns, []).append(label)
    for labels in alike.values():
        if len(labels) > 1:
            note(f"{' and '.join(labels)} are one class to the model, and are counted as one")
    return {columns: "/".join(labels) for columns, labels in alike.items()}


def _columns_of(example: Example, model: Model) -> tuple[int, ...]:
    try:
        label = options.label_named(example.label, model)
        return tuple(
            np.flatnonzero(candidates_named([label], model.decision)[model.candidates]).tolist()
        )
    except ValueError as error:
        raise ValueError(f"{example.place}: {error}") from None
