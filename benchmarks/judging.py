"""Calibrating to text of a new kind, and finding labels that were changed.

python benchmarks/judging.py DATA
"""

import argparse
import time
from pathlib import Path

import labelled_sets
import numpy as np
from tables import print_header, print_row

import deciban
from deciban.report import Evaluation, cross_validate

LABELS, DRAWS, CHANGED = 300, 5, 0.1


def figures(model, data):
    found = Evaluation.from_model(model, data.texts, data.labels).discounted
    return found.accuracy, found.log_loss, found.calibration_error, found.sure_share


def shifted(name, train, pool, test):
    """Calibrate on draws from `pool`, and judge on `test`, or else on the rest of the pool."""
    model = deciban.TextClassifier().fit(train.texts, train.labels).model_
    before, after = [], []
    for seed in range(DRAWS):
        is_drawn = np.random.default_rng(seed).permutation(len(pool.texts)) < LABELS
        drawn, rest = pool.where(is_drawn), test or pool.where(~is_drawn)
        before.append(figures(model, rest))
        after.append(figures(deciban.calibrate(model, drawn.texts, drawn.labels), rest))
    for when, rows in (("before", before), ("after", after)):
        means = (f"{mean:.3f}" for mean in np.mean(rows, axis=0))
        print_row(f"{name}, {when}", *means, f"{max(row[2] for row in rows):.3f}")


def changed_labels(data):
    random, n_classes = np.random.default_rng(0), data.labels.max() + 1
    changed = random.permutation(len(data.texts))[: round(CHANGED * len(data.texts))]
    labels, start = data.labels.copy(), time.process_time()
    labels[changed] = (labels[changed] + random.integers(1, n_classes, len(changed))) % n_classes
    suspects = cross_validate(data.texts, labels, suspects=len(changed)).suspects
    found = [each for each in suspects if each.label != data.labels[each.index]]
    mended = sum(each.suggested == data.labels[each.index] for each in found)
    print(
        f"\nbanking77: {len(found)} of the top {len(changed)} suspects were changed, and {mended} "
        f"of those are given their former label; {time.process_time() - start:.0f} s of CPU"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "classes"
    sst2, custrev, hate, banking = (
        labelled_sets.read(folder / name)[0]
        for name in ("sst2", "custrev", "tweet_hate", "banking77")
    )
    measures = "Accuracy", "Log loss", "Calibration error", "Share at p ≥ 0.99"
    print_header("", *measures, "Worst draw's calibration error")
    shifted("sst2 model on custrev", sst2[0], *custrev)
    shifted("tweet_hate's test set", *hate, None)
    changed_labels(banking[0])


if __name__ == "__main__":
    main()
