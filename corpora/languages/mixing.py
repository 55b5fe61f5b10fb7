"""Turn samples of unlike size and genre into word frequencies, as a words-by-languages matrix."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from corpora.languages.columns import Listing
from corpora.languages.sources import (
    MANIFEST,
    WEIGHTS,
    Floats,
    Ids,
    Sample,
    count_words,
    in_script,
    summed,
)
from deciban.tables.lexicon.plain import PLAIN_LETTERS
from deciban.training import Vocabulary

# A word seen once in running text is rarer than it seems (Good and Turing).
ABSOLUTE_DISCOUNT = 0.75
DEPTH_EXPONENT = 0.4
# A loan or an unaccented spelling below this frequency is not worth its bytes.
RAREST_COPY = 1e-7

# The share of the tail's text that is typed without its special letters, and its rarest copy.
PLAIN_SHARE, RAREST_TAIL_COPY = 0.08, 1e-5
# Letters of some Bibles, and what other writers have for them: the saltillo is an apostrophe.
STAND_INS = str.maketrans("ꞌˈↄ", "''ɔ")

_UNACCENTED = PLAIN_LETTERS | str.maketrans("άέήίόύώϊϋΐΰ", "αεηιουωιυιυ")


def mix_sources(
    samples: Mapping[str, Sequence[Sample]], columns: Sequence[Listing], vocabulary: Vocabulary
) -> sparse.csc_array:
    """Return each language's frequencies in its own script, averaged over its sources."""
    mixed = []
    spellings = vocabulary.spellings
    for column in columns:
        own = samples[column.tag]
        shares = [WEIGHTS[s.source] * s.depth**DEPTH_EXPONENT for s in own]
        ids, frequencies = summed(
            [sample.ids for sample in own],
            [
                (sample.counts - ABSOLUTE_DISCOUNT * sample.is_text) / sample.depth * share
                for sample, share in zip(own, np.divide(shares, sum(shares)), strict=True)
            ],
        )
        keep = in_script(spellings[ids], column.script)
        words = ids[keep], frequencies[keep]
        if column.is_tail and column.script == "Latn":
            words = _respelled(*words, vocabulary, STAND_INS, 0.5, RAREST_TAIL_COPY)
            words = _respelled(*words, vocabulary, PLAIN_LETTERS, PLAIN_SHARE, RAREST_TAIL_COPY)
        elif share := MANIFEST["unaccented"].get(column.tag):
            words = _respelled(*words, vocabulary, _UNACCENTED, share, RAREST_COPY)
        mixed.append(words)
    return as_matrix(mixed, len(vocabulary))


def as_matrix(columns: Sequence[tuple[Ids, Floats]], n_words: int) -> sparse.csc_array:
    """Put columns of word ids and values side by side."""
    ids, values = zip(*columns, strict=True)
    bounds = np.cumsum([0, *map(len, ids)])
    parts = np.concatenate(values), np.concatenate(ids), bounds
    return sparse.csc_array(parts, shape=(n_words, len(columns)))


def as_columns(matrix: sparse.csc_array) -> list[tuple[Ids, Floats]]:
    """Undo `as_matrix`."""
    ids, values = (np.split(part, matrix.indptr[1:-1]) for part in (matrix.indices, matrix.data))
    return list(zip(ids, values, strict=True))


def _respelled(
    ids: Ids,
    frequencies: Floats,
    vocabulary: Vocabulary,
    letters: Mapping[int, str | int | None],
    share: float,
    least: float,
) -> tuple[Ids, Floats]:
    """Move a share of each word's frequency to another spelling, if that share is over `least`."""
    moved = frequencies * share * (frequencies * share >= least)
    words = [word.translate(letters) for word in vocabulary.spellings[ids[moved > 0]]]
    new_ids, amounts = count_words(vocabulary, words, moved[moved > 0])
    return summed([ids, new_ids], [frequencies - moved, amounts])
