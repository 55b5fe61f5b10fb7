import numpy as np
import pytest

from deciban.verify.problems import from_background, from_problems


def background(authors, groups=None, limit=1000):
    texts = [f"text {i}" for i in range(len(authors))]
    return from_background(texts, authors, groups, limit, np.random.default_rng(0))


def rows_of(corpus):
    """Return where each of the corpus's texts stood in the input."""
    return np.array([int(text.split()[1]) for text in corpus.texts])


def test_the_two_sides_share_no_text_or_group():
    random = np.random.default_rng(1)
    authors, groups = random.integers(6, size=90), random.integers(9, size=90)  # shared threads
    corpus = background(authors.tolist(), groups.tolist())
    authors, groups = authors[rows_of(corpus)], groups[rows_of(corpus)]
    assert corpus.same.mean() == 0.5
    for (known, questioned), same in zip(corpus.problems, corpus.same, strict=True):
        assert groups[questioned] not in groups[known]
        assert len(set(authors[known])) == 1
        assert (authors[known[0]] == authors[questioned]) == same


def test_a_respaced_copy_is_not_a_second_text():
    texts = ["one two", "one\r\n two ", "three", "four", "five", " "]
    with pytest.warns(UserWarning, match="left out 2 empty or repeated"):
        corpus = from_background(texts, [*"aaabbb"], None, 100, np.random.default_rng(0))
    assert sorted(corpus.texts) == ["five", "four", "one two", "three"]


def test_a_missing_group_joins_no_other():
    assert background([*"aabb"], [None, None, np.nan, np.nan]).groups.tolist() == [0, 1, 2, 3]


def test_a_sample_is_not_swamped_by_one_author():
    corpus = background([0] * 500 + [1] * 8 + [2] * 8, limit=24)
    assert np.bincount(corpus.authors[corpus.sample]).tolist() == [8, 8, 8]


def test_a_sample_keeps_authors_with_several_texts_before_those_with_one():
    corpus = background([*range(2, 300), 0, 0, 1, 1], limit=16)
    assert {298, 299, 300, 301} <= set(rows_of(corpus)[corpus.sample])


def test_marks_link_texts_into_authors():
    pairs = [(["a", "b"], "c"), (["d"], "c "), (["e"], "a"), (["e"], "f")]
    corpus = from_problems(pairs, [True, True, False, True], 100, np.random.default_rng(0))
    assert corpus.texts == ["a", "b", "c", "d", "c ", "e", "f"]
    assert corpus.authors.tolist() == [0, 0, 0, 0, 0, 1, 1]
    assert len(corpus.sample) == 6
