"""Packed bags and narrow counts hold what plain ones would."""

from collections import Counter

import numpy as np
import pytest

from deciban.tables.ngrams.table import discount_repeats
from deciban.text import Tokenizer
from deciban.training import Counts, Vocabulary
from deciban.training.held_out.bags import Bags, unpack

N_WORDS = 150_000  # enough for gaps that take two cells


@pytest.fixture(scope="module")
def vocabulary():
    words = Vocabulary(Tokenizer())
    words.encode(f"w{number}" for number in range(N_WORDS))
    return words


def contents(bags, text):
    found = Counter()
    for i in range(unpack(bags, text)):
        found[int(bags.ids[bags.tokens[i]])] += float(bags.multiples[i])
    return found


@pytest.mark.parametrize("repeats", ["once", "damped", "full"])
def test_bags_hold_each_texts_known_tokens_before_and_after_sifting(vocabulary, repeats):
    random = np.random.default_rng(0)
    rows = [random.integers(0, N_WORDS, size).repeat(size % 4) for size in [*range(12), 30_001]]
    texts = [" ".join(["stranger", *(f"w{word}" for word in random.permutation(r))]) for r in rows]
    bags = Bags.empty(random.permutation(N_WORDS).astype(np.int32))
    for some in (texts[:5], [], texts[5:]):
        bags.extend(some, vocabulary, repeats)
    expected = [
        {word: float(discount_repeats(times, repeats)) for word, times in Counter(row).items()}
        for row in map(np.ndarray.tolist, rows)
    ]
    for text, own in enumerate(expected):
        assert contents(bags, text) == pytest.approx(own)

    folds, known = np.arange(len(texts)) % 5 - 1, random.integers(0, 16, N_WORDS, np.uint8)
    bags.sift(folds, known)
    left = set()
    for text, fold in enumerate(folds.tolist()):
        kept = {w: x for w, x in expected[text].items() if fold >= 0 and known[w] >> fold & 1}
        assert contents(bags, text) == pytest.approx(kept)
        left.update(kept)
    assert sorted(bags.ids.tolist()) == sorted(left)


def test_counts_outgrow_narrow_types_and_go_on_after_shrinking():
    counts, total = Counts(Tokenizer("word", (1, 2))), 0
    for weight, text in [(200, "a b"), (200, "a é"), (65_200, "a 𐌰"), (0.25, "a b")]:
        counts.update([text], ["x"], [weight])
        counts.shrink()
        total += weight
        assert counts.sizes.tolist() == [3 * total]
    assert counts.vocabulary.sizes.tolist() == [1, 1, 2, 1, 2, 1, 2]
    assert counts.frequencies("x") == {
        "a": total,
        **dict.fromkeys(["b", "a b"], 200.25),
        **dict.fromkeys(["é", "a é"], 200),
        **dict.fromkeys(["𐌰", "a 𐌰"], 65_200),
    }
