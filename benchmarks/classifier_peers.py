"""The classifiers that TextClassifier is compared with: a linear SVM, fastText and naive Bayes."""

import functools
import re
import tempfile

import numpy as np
from labelled_sets import LENGTHS, log_loss, quality
from scipy.optimize import minimize_scalar
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC
from timing import timed

from deciban.training.held_out.folds import assign_folds

SVM, FASTTEXT = "SVM + temperature", "fastText"
EPOCHS, RATES = (5, 25, 100), (1.0, 0.3)


def folds_of(train):
    n_folds = np.clip(len(np.unique(train.groups)) // len(np.unique(train.labels)), 2, 3)
    folds = assign_folds(train.labels, train.groups, n_folds)
    return np.where(folds < 0, np.arange(len(folds)) % n_folds, folds)


def scores_of(classifier, features):
    if isinstance(classifier, MultinomialNB):
        return classifier.predict_log_proba(features)
    scores = classifier.decision_function(features)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2


def temperatures(classifier, features, train):
    """Return for each length the best factor on out-of-fold scores, and the loss with it."""
    folds = folds_of(train)
    scores = {length: np.zeros((len(folds), train.labels.max() + 1)) for length in LENGTHS}
    for fold in np.unique(folds):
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


def run_pipeline(vectorizer, candidates, tempered, train, test):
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


def as_lines(texts):
    """Prepare texts as fastText's tutorial does: in lower case, with punctuation set apart."""
    return [" ".join(re.sub(r"([^\w\s])", r" \1 ", text.lower()).split()) for text in texts]


def train_fasttext(train, epochs, rate):
    """Return a model of words and word bigrams in 50 dimensions, and the seconds that it took."""
    import fasttext

    lines = as_lines(train.texts)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for row in np.random.default_rng(0).permutation(len(lines)):
            print(f"__label__{train.labels[row]}", lines[row], file=file)
        file.flush()
        settings = {"dim": 50, "wordNgrams": 2, "thread": 1, "verbose": 0}
        return timed(fasttext.train_supervised, file.name, epoch=epochs, lr=rate, **settings)


def fasttext_scores(model, texts, n_classes):
    probabilities = np.full((len(texts), n_classes), 1e-5)  # which is the least that it answers
    for row, labels, own in zip(probabilities, *model.predict(as_lines(texts), k=-1), strict=True):
        row[[int(label.removeprefix("__label__")) for label in labels]] = own
    return np.log(probabilities)


def run_fasttext(train, test):
    """Choose the epochs and then the rate by accuracy on one fold, and train on all."""
    is_held_out, n_classes = folds_of(train) == 0, train.labels.max() + 1
    rest, held_out = train.where(~is_held_out), train.where(is_held_out)

    @functools.cache
    def accuracy(epochs, rate):
        scores = fasttext_scores(train_fasttext(rest, epochs, rate)[0], held_out.texts, n_classes)
        return quality(scores, held_out.labels)["accuracy"]

    epochs = max(EPOCHS, key=lambda epochs: accuracy(epochs, RATES[0]))
    rate = max(RATES, key=lambda rate: accuracy(epochs, rate))
    model, fit_time = train_fasttext(train, epochs, rate)
    figures = {"fit seconds": fit_time, "epochs": epochs, "rate": rate}
    figures["predict seconds"] = timed(model.predict, as_lines(test.texts))[1]
    for length, n_words in LENGTHS.items():
        measures = quality(fasttext_scores(model, test.opening(n_words), n_classes), test.labels)
        figures |= {f"{name}, {length}": value for name, value in measures.items()}
    return figures


def svm():
    """Return the SVM's vectoriser and classifier."""
    tf_idf = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2),
        TfidfVectorizer(analyzer="char", ngram_range=(3, 5), sublinear_tf=True, min_df=2),
    )
    return tf_idf, LinearSVC(random_state=0)


def peers():
    """Return by name what takes training and test data, and gives figures."""
    tf_idf, linear = svm()
    tuned = [MultinomialNB(alpha=alpha) for alpha in (0.003, 0.01, 0.03, 0.1, 0.3, 1)]
    pipelines = {
        SVM: (tf_idf, [linear], True),
        "MultinomialNB, tuned + temperature": (CountVectorizer(), tuned, True),
        "MultinomialNB": (CountVectorizer(), [MultinomialNB()], False),
    }
    runs = {name: functools.partial(run_pipeline, *own) for name, own in pipelines.items()}
    return runs | {FASTTEXT: run_fasttext}
