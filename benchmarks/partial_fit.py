"""Compare a classifier that is given its texts in batches with one that is fitted once.

    python benchmarks/partial_fit.py DATA [SET ...]

The first batch goes to `fit` and the rest to `partial_fit`, with and without a pickle in between.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np
from reading import read_records
from sklearn.metrics import log_loss
from tables import print_header, print_row

from deciban import TextClassifier

NEW_CLASS = ["Meeting moved to 3pm, please bring the report", "Please review the attached agenda"]


def read(path):
    records = read_records(path)
    return [np.array([record[field] for record in records], object) for field in ("text", "label")]


def plans(texts, labels):
    """Yield each way to cut the training set, with its batches."""
    classes, shuffled = np.unique(labels), np.random.default_rng(0).permutation(len(labels))
    is_last = labels == classes[-1]
    yield "one fit", [(texts, labels)]
    yield "two texts of a new class", [(texts, labels), (NEW_CLASS, ["work"] * 2)]
    for name, parts in {
        "the last class added": [~is_last, is_last],
        "9% more texts": np.split(shuffled, [len(labels) * 100 // 109]),
        "20 mixed batches": np.array_split(shuffled, 20),
        "a class at a time": [labels == label for label in classes],
    }.items():
        yield name, [(texts[rows], labels[rows]) for rows in parts]


def figures(batches, is_pickled, texts, labels):
    classifier = TextClassifier().fit(*batches[0])
    for batch in batches[1:]:
        if is_pickled:
            classifier = pickle.loads(pickle.dumps(classifier))
        classifier.partial_fit(*batch)
    loss = log_loss(labels, classifier.predict_proba(texts), labels=classifier.classes_)
    return f"{classifier.score(texts, labels):.3f} / {loss:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["banking77", "sms", "trec6"])
    args = parser.parse_args()
    print_header("Set", "Batches", "In memory", "Pickled between batches")
    for name in args.sets:
        train, test = (
            read(args.data / "classes" / name / f"{part}.jsonl.xz") for part in ("train", "test")
        )
        for plan, batches in plans(*train):
            print_row(name, plan, *(figures(batches, each, *test) for each in (False, True)))


if __name__ == "__main__":
    main()
