"""Whether TextClassifier's odds hold with wrong labels, uneven groups and unknown classes.

    python benchmarks/odds.py DATA [noise groups strangers]

DATA/classes/NAME/{train,test}.jsonl.xz hold records with "text", "label" and perhaps "group".
"""

import argparse
from pathlib import Path

import numpy as np
from classifiers import mean_figures
from labelled_sets import quality, read
from reading import read_records
from sklearn.metrics import roc_auc_score
from tables import print_header, print_row
from threadpoolctl import threadpool_limits

from deciban import TextClassifier
from deciban.evidence import calibration_error

NOISE = (0, 0.02, 0.05, 0.1)


def fitted(train, **parameters):
    return TextClassifier(**parameters).fit(train.texts, train.labels, groups=train.groups)


def mislabelled(data, share, random):
    """Change a share of the labels, each to another class at random."""
    n_classes, count = data.labels.max() + 1, len(data.labels)
    shifts = random.integers(1, n_classes, count) * (random.random(count) < share)
    return data._replace(labels=(data.labels + shifts) % n_classes)


def noise(folder):
    print_header("calibration error / wrong labels found", *(f"{share:.0%}" for share in NOISE))
    for name in ("banking77", "trec6", "bbc"):
        cells, (clean,) = [], read(folder / name)
        for share in NOISE:
            random = np.random.default_rng(0)
            train, test = (mislabelled(part, share, random) for part in clean)
            model = fitted(train).model_
            error = calibration_error(test.labels, model.predict_proba(test.texts))
            cells.append(f"{error:.3f} / {model.decision.wrong_labels:.1%}")
        print_row(name, *cells)


def whole_texts(train, test):
    return quality(fitted(train).predict_log_proba(test.texts), test.labels)


def groups(folder):
    given = read(folder / "pan19")
    withheld = [(train._replace(groups=None), test) for train, test in given]
    print_header("pan19, mean over problems", "accuracy", "log loss")
    for name, problems in (("with groups", given), ("without", withheld)):
        own = mean_figures(whole_texts, problems)
        print_row(name, f"{own['accuracy']:.3f}", f"{own['log loss']:.3f}")


def spotting(classifier, texts, is_stranger):
    """Return three AUCs, and the shares of known texts and of strangers' that are rejected."""
    verdicts = classifier.model_.classify_many(texts)
    signs = verdicts.none_probability, -verdicts.top_probability[:, 0], -verdicts.typicality
    rejected = [verdicts.is_rejected[is_stranger == mark].mean() for mark in (False, True)]
    return [*(roc_auc_score(is_stranger, sign) for sign in signs), *rejected]


def strangers(folder):
    records, by_problem = read_records(folder / "pan19" / "strangers.jsonl.xz"), []
    names = dict.fromkeys(r["problem"] for r in read_records(folder / "pan19" / "train.jsonl.xz"))
    for problem, (train, test) in zip(names, read(folder / "pan19"), strict=True):
        others = [record["text"] for record in records if record["problem"] == problem]
        is_stranger = np.repeat([False, True], [len(test.texts), len(others)])
        by_problem.append(spotting(fitted(train, rejection=0.05), test.texts + others, is_stranger))
    rows = {"pan19": np.mean(by_problem, axis=0)}
    for name in ("c50", "novels_en", "banking77"):
        ((train, test),) = read(folder / name)
        classifier = fitted(train.where(train.labels % 5 != 4), rejection=0.05)
        rows[name] = spotting(classifier, test.texts, test.labels % 5 == 4)
    aucs = "AUC of none", "of top probability", "of typicality"
    print_header("", *aucs, "known texts rejected at 0.05", "strangers rejected")
    for name, row in (rows | {"mean": np.mean(list(rows.values()), axis=0)}).items():
        print_row(name, *(f"{cell:.3f}" for cell in row))


def main():
    parts = {part.__name__: part for part in (noise, groups, strangers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.data / "classes")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
