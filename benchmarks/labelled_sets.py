"""The labelled data sets, and how scores on them are judged."""

from typing import NamedTuple

import numpy as np
from reading import read_records
from scipy.special import log_softmax

#: The two families of sets, each with a table of its own.
FAMILIES = (
    ("c50", "novels_en", "20news", "movie_reviews", "sms", "dslcc"),
    (
        *("banking77", "trec6", "sst2", "custrev", "tweet_emotion"),
        *("tweet_hate", "bbc", "goemotions", "th_wisesight", "pan19"),
    ),
)
LENGTHS = {"whole": None, "50 words": 50, "10 words": 10}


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
    """Return the training and test data of each of a set's problems. Most sets have one."""
    parts = [_with_one_label(folder / f"{name}.jsonl.xz") for name in ("train", "test")]
    problems = dict.fromkeys(record.get("problem") for record in parts[0])
    return [
        _numbered([[r for r in records if r.get("problem") == problem] for records in parts])
        for problem in problems
    ]


def _with_one_label(path):
    for record in (records := read_records(path)):
        if isinstance(record["label"], list):
            record["label"] = record["label"][0] if len(record["label"]) == 1 else None
    return [record for record in records if record["label"] is not None]


def _numbered(parts):
    classes = sorted({record["label"] for record in parts[0]})
    return [
        Data(
            [record["text"] for record in records],
            np.searchsorted(classes, [record["label"] for record in records]),
            np.unique([r.get("group", row) for row, r in enumerate(records)], return_inverse=True)[
                1
            ],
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
