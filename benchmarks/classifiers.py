"""Compare TextClassifier with a linear SVM, fastText and naive Bayes: accuracy and calibration.

    python benchmarks/classifiers.py DATA [c50 sms ...] [--no-baselines] [--cache FOLDER]

DATA/classes/NAME/{train,test}.jsonl.xz hold records with "text", "label" and perhaps "group".
Times are the processor time of one thread. The peers' fit times leave out their tuning.
fastText must be a build that can train, such as fasttext-numpy2.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from classifier_peers import SVM, peers
from labelled_sets import FAMILIES, LENGTHS, quality, read
from tables import print_header, print_row
from threadpoolctl import threadpool_limits
from timing import timed

from deciban import TextClassifier

OURS = "TextClassifier"
MAX_STREAMS = 1500


def mean_figures(run, problems, kept_in=None):
    """Return a method's mean figures over a set's problems, from a file if they are there."""
    if kept_in and kept_in.exists():
        return json.loads(kept_in.read_text())
    each = [run(train, test) for train, test in problems]
    figures = {measure: float(np.mean([own[measure] for own in each])) for measure in each[0]}
    if kept_in:
        kept_in.parent.mkdir(parents=True, exist_ok=True)
        kept_in.write_text(json.dumps(figures))
    return figures


def run_ours(train, test):
    classifier, fit_time = timed(
        TextClassifier().fit, train.texts, train.labels, groups=train.groups
    )
    figures = {"fit seconds": fit_time, "predict seconds": timed(classifier.predict, test.texts)[1]}
    for length, n_words in LENGTHS.items():
        measures = quality(classifier.predict_log_proba(test.opening(n_words)), test.labels)
        figures |= {f"{name}, {length}": value for name, value in measures.items()}
    return figures | streams(classifier.model_, test)


def streams(model, test):
    rows = np.random.default_rng(0).permutation(len(test.texts))[:MAX_STREAMS]
    stopped = wrong = 0
    for row in rows:
        text, stream = test.texts[row], model.stream(error=0.01)
        any(stream.feed(text[at : at + 1024]).decided for at in range(0, len(text), 1024))
        if stream.decided:  # before the end of the text is announced
            stopped += 1
            wrong += stream.decision.label != test.labels[row]
    return {
        "streams stopped early": stopped / len(rows),
        "wrong if stopped": wrong / max(stopped, 1),
    }


def print_with_means(title, rows):
    """Print {row name: {data set: value}} as Markdown, with the mean of each row."""
    names = list(next(iter(rows.values())))
    print_header(title, *names, "mean")
    for row, values in rows.items():
        cells = [*values.values(), np.mean(list(values.values()))]
        print_row(row, *(f"{cell:.3f}" for cell in cells))


def compare(names, arguments):
    results = defaultdict(lambda: defaultdict(dict))
    for name in names:
        problems = read(arguments.data / "classes" / name)
        figures = {OURS: mean_figures(run_ours, problems)}
        for method, run in () if arguments.no_baselines else peers().items():
            kept_in = arguments.cache and arguments.cache / name / f"{method}.json"
            figures[method] = mean_figures(run, problems, kept_in)
        for method, measures in figures.items():
            print(name, method, {key: round(x, 4) for key, x in measures.items()}, flush=True)
            for measure, value in measures.items():
                results[measure][method][name] = value

    for measure, rows in results.items():
        print_with_means(measure, rows)
    for measure in () if arguments.no_baselines else ("fit seconds", "predict seconds"):
        ours, theirs = (np.array(list(results[measure][each].values())) for each in (OURS, SVM))
        print(f"\n{measure}, SVM over ours: {theirs.sum() / ours.sum():.1f} in all;", end=" ")
        print("by set", (theirs / ours).round(1).tolist())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--no-baselines", action="store_true")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the peers' figures")
    arguments = parser.parse_args()
    TextClassifier().fit(["a b", "b c"] * 9, [0, 1] * 9).predict(["a"])  # loads the kernels
    for names in [arguments.sets] if arguments.sets else FAMILIES:
        compare(names, arguments)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
