import numpy as np
import pytest

from deciban import Verifier
from deciban.training import Examples
from deciban.training.held_out.related import join_related
from deciban.training.held_out.sample import Reservoir

SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
WORDS = np.array([a + b for a in SYLLABLES for b in SYLLABLES])


def library(n_authors, n_books, n_pieces=12):
    """Shuffled pieces of books. All have one language, and each book has its own names."""
    random, zipf = np.random.default_rng(0), 1 / np.arange(1, len(WORDS) + 1)
    books = random.permutation(np.repeat(np.arange(n_authors * n_books), n_pieces))
    texts = []
    for book in books:
        names = random.choice([f"name{book}x{i}" for i in range(8)], 20)
        words = random.choice(WORDS, 400, p=zipf / zipf.sum())
        texts.append(" ".join(random.permutation([*names, *words])))
    return texts, books // n_books, books


def sample_of(texts, labels, groups=None):
    return Reservoir().add(Examples.of(texts, labels, groups)).sample(np.unique(labels))


def test_shuffled_books_are_found_and_held_out_whole():
    texts, authors, books = library(4, 3)
    sample = sample_of(texts, authors)
    assert sample.n_groups == len({*zip(books, sample.folds, strict=True)}) == 12
    assert not sample.is_optimistic


def test_authors_of_one_book_are_known_to_look_too_easy():
    texts, authors, _ = library(8, 1)
    assert sample_of(texts, authors).is_optimistic
    with pytest.warns(UserWarning, match="one book or story each"):
        Verifier().fit(texts, authors)


def test_groups_that_are_given_are_not_joined():
    texts, authors, books = library(4, 2)
    halves = 2 * books + (np.argsort(np.argsort(books, kind="stable")) % 2)
    assert join_related(texts, authors, halves).tolist() == halves.tolist()


@pytest.mark.parametrize("length", [12, 300])
def test_near_copies_are_joined_and_independent_texts_are_not(length):
    random = np.random.default_rng(0)
    texts = [" ".join(row) for row in random.choice(WORDS, (200, length))]
    found = join_related([*texts, f"{texts[0]} again"], np.arange(201) % 2, np.arange(201))
    assert found[0] == found[-1]
    assert len(set(found.tolist())) > 170  # a few pairs are alike by chance


def test_a_text_that_is_repeated_still_joins_its_near_copy():
    text, other = " ".join(WORDS[:20]), " ".join(WORDS[20:40])
    texts = [text, other, text, f"{text} again"]
    assert join_related(texts, np.zeros(4, int), np.array([0, 1, 0, 2])).tolist() == [0, 1, 0, 0]


def test_texts_without_words_stand_alone():
    assert join_related(["!", "?", "..."], np.zeros(3, int), np.arange(3)).tolist() == [0, 1, 2]


def test_no_fold_takes_most_of_one_class_and_little_of_the_others():
    labels = np.repeat(np.arange(3), 10)
    groups = [0] * 9 + [1] + [2] * 3 + list(range(3, 20))
    sample = sample_of([f"text{i}" for i in range(30)], labels, groups)
    held_out = np.bincount(sample.folds * 3 + sample.labels)
    assert held_out.max() == 3
    assert len(set(sample.folds[10:13].tolist())) == 1
