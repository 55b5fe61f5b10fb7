"""Turn samples into a `Lexicon`, spending its bytes on the words that change most answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from corpora.languages import twins
from corpora.languages.mixing import add_loans, as_columns, as_matrix, mix_sources
from corpora.languages.sources import MANIFEST, Floats, Ids, Sample, depths
from deciban.model import Lexicon
from deciban.model.kernels.packed import LANES, MAX_SPARSE
from deciban.model.packed import STEP, PackedRows
from deciban.training import LexiconSettings, Vocabulary
from deciban.training.lexicon import pack_lexicon, word_entries

SETTINGS = LexiconSettings(
    floor=1e-8,
    max_words=100_000,
    prune_below=1.5e-5,
    per_word=8.6,
    margin=7.0,
    known_share=0.3,
    rare_below=5.25,
)
TABLE_BYTES = 63_700_000
WORD_LOAD, SPELLING_LOAD = 0.92, 0.75
# A word that another language uses this many times as often does not teach spelling.
FOREIGN_RATIO = 20
# The only language in a script needs little more than its alphabet.
SOLE_USER_NEED = 0.03
# The nats that an n-gram must gain on a language's word list, however short the list is.
LEAST_GAIN = 5.0
# The most that a common word's best language leads those without an entry, in nats.
COMMON_LEAD = 11.0
# Looking a word up is far quicker than spelling it out. This is that gain's worth in nats.
KNOWN_BONUS = 0.2

_CHUNK = 20_000


def build_lexicon(
    samples: Sequence[Sample], scripts: Mapping[str, str], vocabulary: Vocabulary, weights: Floats
) -> Lexicon:
    """Train the tables. `weights` says how much each language's accuracy counts."""
    tags = list(scripts)
    frequencies = mix_sources(samples, scripts, vocabulary)
    groups = [
        (
            [tags.index(tag) for tag in group["tags"]],
            twins.matched_counts(samples, group["tags"], group["sources"], len(vocabulary)),
        )
        for group in MANIFEST["twins"]
    ]
    users = Counter(scripts.values())
    needs = weights * [1 if users[script] > 1 else SOLE_USER_NEED for script in scripts.values()]
    speller = _train_spelling(frequencies, groups, depths(samples, tags), vocabulary, needs)
    frequencies = add_loans(_pool_twins(frequencies, groups, speller, vocabulary), tags)
    return _add_words(speller, frequencies.tocsr(), vocabulary, weights)


Groups = Sequence[tuple[list[int], sparse.csc_array]]


def _train_spelling(
    frequencies: sparse.csc_array,
    groups: Groups,
    depth: Floats,
    vocabulary: Vocabulary,
    needs: Floats,
) -> Lexicon:
    """Return a lexicon that can spell and knows no words."""
    highest = frequencies.max(axis=1).toarray()
    lists = [
        _commonest(ids, own * (own * FOREIGN_RATIO > highest[ids]), SETTINGS.max_words)
        for ids, own in as_columns(frequencies)
    ]
    for members, counts in groups:
        depth[members] = depth[members].max()
        for member, column in zip(members, as_columns(counts), strict=True):
            lists[member] = _commonest(*column, np.diff(counts.indptr).min())
    # The share of new text that a sample misses, fitted on held-out words. Tiny samples get no
    # more than small ones, or they would claim every unknown word.
    unseen = (np.maximum(depth, 100_000) / 1000) ** -0.37
    letters = np.array([np.diff(vocabulary.spellings[ids].bounds).sum() for ids in lists])
    thresholds = np.maximum(SETTINGS.prune_below / needs, LEAST_GAIN / letters)
    spellers = [
        replace(SETTINGS, prune_below=threshold).speller(vocabulary.spellings[ids], share)
        for ids, share, threshold in zip(lists, unseen, thresholds, strict=True)
    ]
    no_words = word_entries(vocabulary.keys[:0], sparse.csr_array((0, len(lists))))
    return pack_lexicon(vocabulary.tokenizer, no_words, spellers, SETTINGS, SPELLING_LOAD)


def _commonest(ids: Ids, values: Floats, count: int) -> Ids:
    return ids[np.argsort(-values, kind="stable")[: min(count, np.count_nonzero(values))]]


def _spelled(
    speller: Lexicon, vocabulary: Vocabulary, ids: NDArray[np.integer]
) -> Iterator[tuple[NDArray[np.integer], NDArray[np.float32]]]:
    """Yield the ids a chunk at a time, with every language's score for their spelling."""
    for first in range(0, len(ids), _CHUNK):
        chunk = ids[first : first + _CHUNK]
        yield chunk, speller.spell(vocabulary.spellings[chunk])


def _pool_twins(
    frequencies: sparse.csc_array, groups: Groups, speller: Lexicon, vocabulary: Vocabulary
) -> sparse.csc_array:
    columns = as_columns(frequencies)
    for members, counts in groups:
        pooled = frequencies[:, members].sum(axis=1)
        ids = np.flatnonzero(pooled)
        spelling = [scores[:, members] for _, scores in _spelled(speller, vocabulary, ids)]
        shares = twins.shares(counts.tocsr()[ids].toarray(), np.vstack(spelling))
        for member, share in zip(members, shares.T, strict=True):
            columns[member] = ids, pooled[ids] * share
    return as_matrix(columns, len(vocabulary))


def _add_words(
    speller: Lexicon, frequencies: sparse.csr_array, vocabulary: Vocabulary, weights: Floats
) -> Lexicon:
    ids = np.flatnonzero(np.diff(frequencies.indptr))
    rows, gains = zip(
        *(
            _weigh(frequencies[chunk], spelling, weights)
            for chunk, spelling in _spelled(speller, vocabulary, ids)
        ),
        strict=True,
    )
    entries, gain = sparse.vstack(rows, "csr"), np.concatenate(gains)
    lengths = np.diff(entries.indptr)
    cost = 4 / WORD_LOAD + np.select([lengths > MAX_SPARSE, lengths > 1], [LANES, 2 * lengths + 2])
    ranking = np.argsort(-gain / cost, kind="stable")
    kept = ranking[cost[ranking].cumsum() <= TABLE_BYTES - speller.spelling.nbytes]
    kept = kept[lengths[kept] > 0]
    keys = vocabulary.keys[ids[kept]]
    usefulness = gain[kept][np.argsort(keys)]  # Entries are in the order of their keys.
    words = PackedRows.pack(word_entries(keys, entries[kept]), WORD_LOAD, usefulness)
    return replace(speller, words=words)


def _weigh(
    frequencies: sparse.csr_array, spelling: NDArray[np.float32], weights: Floats
) -> tuple[sparse.csr_array, Floats]:
    """Return some words' entries, and the log loss that each saves over spelling it out."""
    firsts, lengths = frequencies.indptr[:-1], np.diff(frequencies.indptr)
    row, column = np.repeat(np.arange(len(lengths)), lengths), frequencies.indices
    entries = np.log1p(frequencies.data / SETTINGS.floor)
    spelled = spelling[row, column].astype(float)
    scores = np.maximum(entries, spelled)
    spelling[row, column] = -np.inf
    others = np.exp(np.maximum(spelling, -60)).sum(axis=1, dtype=float)

    def log_posterior(own: Floats) -> Floats:
        return own - np.log(others + np.add.reduceat(np.exp(own), firsts))[row]

    saved = log_posterior(scores) - log_posterior(np.maximum(spelled, -60)) + KNOWN_BONUS
    gain = np.add.reduceat(weights[column] * frequencies.data * np.minimum(saved, 5), firsts)

    # The scorer never spells out a common word. So measure its entries against the mean spelling
    # score of the languages that lack it, in place of the fixed floor, and it needs no spelling.
    best = np.maximum.reduceat(scores, firsts)
    floor = np.log(others / np.maximum(spelling.shape[1] - lengths, 1))
    floor = np.clip(floor, best - COMMON_LEAD, best - SETTINGS.rare_below)
    is_common = np.maximum.reduceat(entries, firsts) >= SETTINGS.rare_below
    entries = np.where(is_common[row], scores - floor[row], entries)
    is_kept = entries >= STEP
    places = row[is_kept], column[is_kept]
    return sparse.csr_array((entries[is_kept], places), frequencies.shape), gain
