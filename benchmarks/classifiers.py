"""Compare TextClassifier with naive Bayes and a linear SVM: accuracy, calibration and speed.

    python benchmarks/classifiers.py DATA [c50 sms ...] [--no-baselines]

DATA/classes/NAME/{train,test}.jsonl.xz hold records with "text", "label" and "group". Times are
the processor time of one thread. The SVM's fit time leaves out the fitting of its temperatures.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reading import read_records
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC
from tables import print_header, print_row
from threadpoolctl import threadpool_limits
from timing import timed

from deciban import TextClassifier
from deciban.training.held_out.folds import assign_folds

SETS = ["c50", "novels_en", "20news", "movie_reviews", "sms", "dslcc"]
AUTHOR_SETS = ["c50", "novels_en"]
LENGTHS = {"whole": None, "50 words": 50, "10 words": 10}
OURS, SVM = "TextClassifier", "SVM + temperature"
MAX_STREAMS = 1500


class Data(NamedTuple):
    texts: list[str]
    labels: np.ndarray
    groups: np.ndarray

    def where(self, is_kept):
        rows = np.flatnonzero(is_kept)
        return Data([self.texts[row] for row in rows], self.labels[rows], self.groups[rows])

    def opening(self, n_words):
        if n_words is None:
            return self.texts
        return [" ".join(text.split()[:n_words]) for text in self.texts]


def read(folder):
    parts = [read_records(folder / f"{name}.jsonl.xz") for name in ("train", "test")]
    classes = sorted({record["label"] for record in parts[0]})
    return [
        Data(
            [record["text"] for record in records],
            np.searchsorted(classes, [record["label"] for record in records]),
            np.unique([record["group"] for record in records], return_inverse=True)[1],
        )
        for records in parts
    ]


def log_loss(scores, labels):
    return -log_softmax(scores, axis=1)[np.arange(len(labels)), labels].mean()


def quality(scores, labels):
    is_right = scores.argmax(axis=1) == labels
    is_sure = log_softmax(scores, axis=1).max(axis=1) >= np.log(0.99)
    return {
        "accuracy": is_right.mean(),
        "log loss": log_loss(scores, labels),
        "sure": is_sure.mean(),
        "wrong if sure": (is_sure & ~is_right).sum() / max(is_sure.sum(), 1),
    }


def scores_of(classifier, features):
    if isinstance(classifier, MultinomialNB):
        return classifier.predict_log_proba(features)
    scores = classifier.decision_function(features)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2


def temperatures(classifier, features, train):
    """Return for each length the best factor on out-of-fold scores, and the loss with it."""
    n_folds = min(3, len(np.unique(train.groups)) // len(np.unique(train.labels)))
    folds = assign_folds(train.labels, train.groups, n_folds)
    scores = {length: np.zeros((len(folds), train.labels.max() + 1)) for length in LENGTHS}
    for fold in range(n_folds):
        fitted = clone(classifier).fit(
            features["whole"][folds != fold], train.labels[folds != fold]
        )
        for length in LENGTHS:
            scores[length][folds == fold] = scores_of(fitted, features[length][folds == fold])
    fits = {
        length: minimize_scalar(
            lambda x, own=own: log_loss(np.exp(x) * own, train.labels), bounds=(-9, 4)
        )
        for length, own in scores.items()
    }
    return {length: (np.exp(fit.x), fit.fun) for length, fit in fits.items()}


def run_baseline(vectorizer, candidates, train, test, tempered):
    """Fit a pipeline. With several candidates, each length takes its best out of fold."""
    whole, fit_time = timed(vectorizer.fit_transform, train.texts)
    features = {
        length: vectorizer.transform(train.opening(n)) if n else whole
        for length, n in LENGTHS.items()
        if tempered
    }
    trials = [
        temperatures(each, features, train) if tempered else dict.fromkeys(LENGTHS, (1, 0))
        for each in candidates
    ]
    fit_time += min(timed(each.fit, whole, train.labels)[1] for each in candidates)
    figures = {"fit seconds": fit_time}
    for length, n_words in LENGTHS.items():
        best = np.argmin([trial[length][1] for trial in trials])

        texts = test.opening(n_words)
        matrix, seconds = timed(vectorizer.transform, texts)
        scores, more = timed(scores_of, candidates[best], matrix)
        figures.setdefault("predict seconds", seconds + more)
        measures = quality(trials[best][length][0] * scores, test.labels)
        figures |= {f"{name}, {length}": value for name, value in measures.items()}
    return figures


def baselines():
    tf_idf = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2),
        TfidfVectorizer(analyzer="char", ngram_range=(3, 5), sublinear_tf=True, min_df=2),
    )
    tuned = [MultinomialNB(alpha=alpha) for alpha in (0.003, 0.01, 0.03, 0.1, 0.3, 1)]
    return {
        SVM: (tf_idf, [LinearSVC(random_state=0)], True),
        "MultinomialNB, tuned + temperature": (CountVectorizer(), tuned, True),
        "MultinomialNB": (CountVectorizer(), [MultinomialNB()], False),
    }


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


def none_of_these(train, test):
    """Leave out every fifth author, and see what becomes of their texts."""
    kept, is_known = train.where(train.labels % 5 != 4), test.labels % 5 != 4
    classifier = TextClassifier().fit(kept.texts, kept.labels, groups=kept.groups)
    top, typicality = classifier.predict_proba(test.texts).max(1), classifier.typicality(test.texts)
    return {
        "strangers at p >= 0.99": (top[~is_known] >= 0.99).mean(),
        "known authors at p >= 0.99": (top[is_known] >= 0.99).mean(),
        "AUC of typicality": roc_auc_score(is_known, typicality),
        "AUC of top probability": roc_auc_score(is_known, top),
        "AUC of their product": roc_auc_score(is_known, top * typicality),
        "known rejected at rejection=0.05": (typicality[is_known] < 0.05).mean(),
        "strangers rejected at rejection=0.05": (typicality[~is_known] < 0.05).mean(),
    }


def print_with_means(title, rows):
    """Print {row name: {data set: value}} as Markdown, with the mean of each row."""
    names = list(next(iter(rows.values())))
    print_header(title, *names, "mean")
    for row, values in rows.items():
        cells = [*values.values(), np.mean(list(values.values()))]
        print_row(row, *(f"{cell:.3f}" for cell in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--no-baselines", action="store_true")
    arguments = parser.parse_args()

    results, strangers = defaultdict(lambda: defaultdict(dict)), defaultdict(dict)
    for name in arguments.sets:
        train, test = read(arguments.data / "classes" / name)
        few = train.where(np.arange(len(train.texts)) % 50 == 0)
        TextClassifier().fit(few.texts, few.labels).predict(few.texts)  # loads the kernels
        figures = {OURS: run_ours(train, test)}
        for method, (vectorizer, candidates, tempered) in baselines().items():
            if not arguments.no_baselines:
                figures[method] = run_baseline(vectorizer, candidates, train, test, tempered)
        for method, measures in figures.items():
            print(
                name, method, {key: round(float(x), 4) for key, x in measures.items()}, flush=True
            )
            for measure, value in measures.items():
                results[measure][method][name] = value
        if name in AUTHOR_SETS:
            for measure, value in none_of_these(train, test).items():
                strangers[measure][name] = value

    for measure, rows in results.items():
        print_with_means(measure, rows)
    if strangers:
        print_with_means("a fifth of the authors left out", strangers)
    for measure in () if arguments.no_baselines else ("fit seconds", "predict seconds"):
        ours, theirs = (np.array(list(results[measure][each].values())) for each in (OURS, SVM))
        print(f"\n{measure}, SVM over ours: {theirs.sum() / ours.sum():.1f} in all;", end=" ")
        print("by set", (theirs / ours).round(1).tolist())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
