"""Turn samples of unlike size and genre into word frequencies, as a words-by-languages matrix."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import regex
from scipy import sparse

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
from deciban.training import Vocabulary

# A word seen once in running text is rarer than it seems (Good and Turing).
ABSOLUTE_DISCOUNT = 0.75
DEPTH_EXPONENT = 0.4
# A loan or an unaccented spelling below this frequency is not worth its bytes.
RAREST_COPY = 1e-7

_MARKS = regex.compile(r"\p{M}")
_STROKES = str.maketrans("łđəħ", "ldeh")


def mix_sources(
    samples: Mapping[str, Sequence[Sample]], scripts: Mapping[str, str], vocabulary: Vocabulary
) -> sparse.csc_array:
    """Return each language's frequencies in its own script, averaged over its sources."""
    columns = []
    spellings = vocabulary.spellings
    for tag, script in scripts.items():
        own = samples[tag]
        shares = [WEIGHTS[s.source] * s.depth**DEPTH_EXPONENT for s in own]
        ids, frequencies = summed(
            [sample.ids for sample in own],
            [
                (sample.counts - ABSOLUTE_DISCOUNT * sample.is_text) / sample.depth * share
                for sample, share in zip(own, np.divide(shares, sum(shares)), strict=True)
            ],
        )
        keep = in_script(spellings[ids], script)
        ids, frequencies = ids[keep], frequencies[keep]
        if share := MANIFEST["unaccented"].get(tag):
            common = frequencies * share >= RAREST_COPY
            words = [_unaccented(word) for word in spellings[ids[common]]]
            plain_ids, plain = count_words(vocabulary, words, frequencies[common])
            ids, frequencies = summed([ids, plain_ids], [frequencies * (1 - share), plain * share])
        columns.append((ids, frequencies))
    return as_matrix(columns, len(vocabulary))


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


def _unaccented(word: str) -> str:
    return _MARKS.sub("", unicodedata.normalize("NFD", word)).translate(_STROKES)
