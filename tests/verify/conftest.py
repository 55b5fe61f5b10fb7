import re
from collections import Counter

import numpy as np
import pytest

from deciban import Verifier


class Writers:
    """Simulated authors. Each has its own rates of common words, and each text a topic."""

    def __init__(self, page):
        words, counts = zip(
            *Counter(re.findall(r"\w+|[,.]", page.lower())).most_common(), strict=True
        )
        self.words, self.counts = np.array(words), np.array(counts)

    def write(self, author, number, length=300):
        habits = np.random.default_rng([1, author]).normal(0, 0.65, len(self.words))
        random = np.random.default_rng([2, author, number])
        topic = random.normal(0, 0.5, len(self.words))
        rates = self.counts * np.exp(np.where(self.counts > 2, habits, topic))
        return " ".join(random.choice(self.words, length, p=rates / rates.sum()))

    def background(self, n_authors, each=6):
        authors = np.repeat(np.arange(n_authors), each).tolist()
        return [self.write(author, i) for i, author in enumerate(authors)], authors

    def problems(self, first_author, count):
        """Alternate different-author and same-author problems, each with new authors."""
        same = np.arange(count) % 2 == 1
        authors = first_author + 2 * np.arange(count)
        return [
            ([self.write(author, 0), self.write(author, 1)], self.write(author + (not mark), 2))
            for author, mark in zip(authors, same, strict=True)
        ], same


@pytest.fixture(scope="session")
def writers(pages):
    return Writers(pages["en"])


@pytest.fixture(scope="session")
def verifier(writers):
    return Verifier().fit(*writers.background(16))


@pytest.fixture(scope="session")
def unseen(writers):
    return writers.problems(1000, 60)
