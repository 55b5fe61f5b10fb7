from typing import NamedTuple

import numpy as np
import pytest

from deciban import TextClassifier

SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
WORDS = np.array([a + b for a in SYLLABLES for b in SYLLABLES[::3]])


class Corpus(NamedTuple):
    texts: list[str]
    labels: np.ndarray
    groups: np.ndarray


def invent(books, texts_per_book, *, words=60, style=0.45, topic=0.6, seed=0):
    """Texts by authors with lasting habits, in books whose topics make their words dependent.

    `books` has a count for each author. The authors are the same for every seed.
    """
    random = np.random.default_rng(seed)
    zipf = 1 / np.arange(5, len(WORDS) + 5)
    texts, labels, groups = [], [], []
    for author, n_books in enumerate(books):
        habits = np.random.default_rng(1000 + author).normal(0, style, len(WORDS))
        for book in range(n_books):
            rates = zipf * np.exp(habits + random.normal(0, topic, len(WORDS)))
            drawn = random.choice(WORDS, (texts_per_book, words), p=rates / rates.sum())
            texts += [" ".join(row) for row in drawn]
            labels += ["ABCDEFGH"[author]] * texts_per_book
            groups += [f"{author}-{book}"] * texts_per_book
    return Corpus(texts, np.array(labels), np.array(groups))


@pytest.fixture(scope="session")
def corpus():
    return invent


@pytest.fixture(scope="session")
def train():
    return invent([10] * 4, 12)


@pytest.fixture(scope="session")
def unseen():
    return invent([60] * 4, 3, seed=1)


@pytest.fixture(scope="session")
def fitted(train):
    return TextClassifier().fit(train.texts, train.labels, groups=train.groups)


@pytest.fixture(scope="session")
def small():
    """Few texts, and easy ones."""
    return invent([6] * 3, 2, words=25, style=1.5, topic=0.2)
