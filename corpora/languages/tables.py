"""Turn samples into a `Lexicon`, spending its bytes on the words that change most answers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from corpora.languages import twins
from corpora.languages.loans import Loan, add_loans, fit_loans
from corpora.languages.mixing import as_columns, as_matrix, mix_sources
from corpora.languages.sources import MANIFEST, Document, Floats, Ids, Sample, depths
from deciban.model import Lexicon
from deciban.model.kernels.packed import LANES
from deciban.model.kernels.spelling import MAX_SPELLED
from deciban.model.packed import PackedRows, dense_rows
from deciban.training import LexiconSettings, Vocabulary
from deciban.training.lexicon import mass_of_the_rest, pack_spellers, spelled, word_entries

SETTINGS = LexiconSettings(max_words=100_000, order=4, deepening=4.5, prune_below=4e-6)
TABLE_BYTES = 79_450_000
WORD_LOAD, SPELLING_LOAD = 0.92, 0.75
# So many busy rows are made dense for speed. Adding one takes as long as adding so many entries.
WIDENED_WORDS, WIDENED_GRAMS, DENSE_COST = 8000, 12_000, 10
# A word that another language uses this many times as often does not teach spelling.
FOREIGN_RATIO = 5
# The only language in a script needs little more than its alphabet.
SOLE_USER_NEED = 0.03
# The nats that an n-gram must gain on a language's word list, however short the list is.
LEAST_GAIN = 2.5
# Among so many Latin spellers, the sloppiest likes almost any mashing. So they share one bar for
# noise, in nats a word and a letter. It is raised for those that expect most unknown words.
LATIN_NOISE_BAR = 6.1, -1.6
# Other scripts keep their own bars, moved by so many nats. A Han speller expects unseen characters.
NOISE_SHIFTS, USUAL_NOISE_SHIFT = {"Cyrl": -2.0, "Hans": 1.5, "Hant": 1.5, "Jpan": 1.5}, -4.0
# Looking a word up is far quicker than spelling it out. This is that gain's worth in nats.
KNOWN_BONUS = 0.5
# A word that its spelling misplaces by more nats than this is more often a stray than a find.
MOST_SAVED = 4.0
# An entry that trails its word's best by more nats than this costs time and changes few answers.
WIDEST_TRAIL = 8.0

# Twins' columns, and their matched counts.
Groups = Sequence[tuple[list[int], sparse.csc_array]]


@dataclass(frozen=True)
class Estimates:
    """What some samples say of each language: its spelling, and its words before any loan."""

    scripts: Mapping[str, str]
    vocabulary: Vocabulary
    weights: Floats
    depth: Floats
    speller: Lexicon
    frequencies: sparse.csc_array

    @classmethod
    def of(
        cls,
        samples: Sequence[Sample],
        scripts: Mapping[str, str],
        vocabulary: Vocabulary,
        weights: Floats,
    ) -> "Estimates":
        """Mix, spell and pool. `weights` says how much each language's accuracy counts."""
        tags = list(scripts)
        frequencies = mix_sources(samples, scripts, vocabulary)
        groups = [
            (
                [tags.index(tag) for tag in group["tags"]],
                twins.matched_counts(samples, group["tags"], group["sources"], len(vocabulary)),
            )
            for group in MANIFEST["twins"]
        ]
        depth = depths(samples, tags)
        for members, _ in groups:
            depth[members] = depth[members].max()
        users = Counter(scripts.values())
        needs = weights * [1 if users[each] > 1 else SOLE_USER_NEED for each in scripts.values()]
        speller = _train_spelling(frequencies, groups, depth, vocabulary, needs)
        speller = _with_noise_bars(speller, list(scripts.values()))
        frequencies = _pool_twins(frequencies, groups, speller, vocabulary)
        return cls(scripts, vocabulary, weights, depth, speller, frequencies)

    def fitted_loans(self, held_out: Sequence[Document]) -> list[Loan]:
        """Return the loans that best explain text which the samples lack."""
        parts = self.frequencies, self.scripts, self.depth, held_out, self.vocabulary
        return list(fit_loans(*parts, self._spelling_probabilities))

    def lexicon(self, loans: Sequence[Loan]) -> Lexicon:
        """Make the loans, and fill the tables."""
        frequencies = add_loans(self.frequencies, list(self.scripts), loans)
        return _add_words(self.speller, frequencies.tocsr(), self.vocabulary, self.weights)

    def _spelling_probabilities(self, column: int, ids: Ids) -> Floats:
        words = self.vocabulary.spellings[ids]
        places = np.minimum(np.diff(words.bounds), MAX_SPELLED) + 1
        bias = (
            SETTINGS.per_word + np.log(_unseen(self.depth)[column]) + SETTINGS.per_letter * places
        )
        return np.exp((self.speller.spell(words)[:, column] - bias) / SETTINGS.temper)


def _unseen(depth: Floats) -> Floats:
    """Return the share of new text that samples of some depths miss, as fitted on held-out words.

    Tiny samples get no more than small ones, or they would claim every unknown word.
    """
    return (np.maximum(depth, 100_000) / 1000) ** -0.37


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
        for member, column in zip(members, as_columns(counts), strict=True):
            lists[member] = _commonest(*column, np.diff(counts.indptr).min())
    letters = np.array([np.diff(vocabulary.spellings[ids].bounds).sum() for ids in lists])
    thresholds = np.maximum(SETTINGS.prune_below / needs, LEAST_GAIN / letters)
    spellers = [
        replace(SETTINGS, prune_below=threshold).speller(vocabulary.spellings[ids], share)
        for ids, share, threshold in zip(lists, _unseen(depth), thresholds, strict=True)
    ]
    return pack_spellers(vocabulary.tokenizer, spellers, SETTINGS, SPELLING_LOAD, WIDENED_GRAMS)


def _with_noise_bars(speller: Lexicon, scripts: Sequence[str]) -> Lexicon:
    is_latin = np.equal(scripts, "Latn")
    shifts = [NOISE_SHIFTS.get(script, USUAL_NOISE_SHIFT) for script in scripts]
    excess = np.maximum(speller.word_bias - np.median(speller.word_bias[is_latin]), 0)
    return replace(
        speller,
        noise_bias=np.where(is_latin, LATIN_NOISE_BAR[0] + excess, speller.noise_bias + shifts),
        noise_rate=np.where(is_latin, LATIN_NOISE_BAR[1], speller.noise_rate),
    )


def _commonest(ids: Ids, values: Floats, count: int) -> Ids:
    return ids[np.argsort(-values, kind="stable")[: min(count, np.count_nonzero(values))]]


def _pool_twins(
    frequencies: sparse.csc_array, groups: Groups, speller: Lexicon, vocabulary: Vocabulary
) -> sparse.csc_array:
    columns = as_columns(frequencies)
    for members, counts in groups:
        pooled = frequencies[:, members].sum(axis=1)
        ids = np.flatnonzero(pooled)
        spelling = [scores[:, members] for _, scores in spelled(speller, vocabulary, ids)]
        shares = twins.shares(counts.tocsr()[ids].toarray(), np.vstack(spelling))
        for member, share in zip(members, shares.T, strict=True):
            columns[member] = ids, pooled[ids] * share
    return as_matrix(columns, len(vocabulary))


def _add_words(
    speller: Lexicon, frequencies: sparse.csr_array, vocabulary: Vocabulary, weights: Floats
) -> Lexicon:
    ids = np.flatnonzero(np.diff(frequencies.indptr))
    parts, gains = [], []
    for chunk, spelling in spelled(speller, vocabulary, ids):
        parts.append(_trimmed(SETTINGS.entries(frequencies[chunk], spelling)))
        gains.append(_gains(frequencies[chunk], spelling, weights))
    entries, gain = sparse.vstack(parts, "csr"), np.concatenate(gains)
    lengths = np.diff(entries.indptr)
    traffic = (frequencies @ weights)[ids]
    is_dense = dense_rows(lengths, traffic * (lengths - DENSE_COST), WIDENED_WORDS)
    cost = 4 / WORD_LOAD + np.select([is_dense, lengths > 1], [LANES, 2 * lengths + 2])
    ranking = np.argsort(-gain / cost, kind="stable")
    ranking = ranking[lengths[ranking] > 0]
    kept = ranking[cost[ranking].cumsum() <= TABLE_BYTES - speller.spelling.nbytes]
    keys = vocabulary.keys[ids[kept]]
    rows = kept[np.argsort(keys)]  # Entries are in the order of their keys.
    advice = gain[rows], traffic[rows], is_dense[rows]
    words = PackedRows.pack(word_entries(keys, entries[kept]), WORD_LOAD, *advice)
    return replace(speller, words=words)


def _trimmed(entries: sparse.csr_array) -> sparse.csr_array:
    best = np.repeat(entries.max(axis=1).toarray(), np.diff(entries.indptr))
    entries.data[entries.data < best - WIDEST_TRAIL] = 0
    entries.eliminate_zeros()
    return entries


def _gains(frequencies: sparse.csr_array, spelling: NDArray[np.float32], weights: Floats) -> Floats:
    """Return the expected log loss that knowing each word saves over spelling it out."""
    row, column = frequencies.tocoo().coords
    guessed = spelling[row, column].astype(float)
    known = np.maximum(np.log1p(frequencies.data / SETTINGS.floor), guessed)
    rest = mass_of_the_rest(spelling, row, column)

    def log_posterior(scores: Floats) -> Floats:
        return scores - np.log(rest + np.bincount(row, np.exp(scores)))[row]

    saved = np.minimum(log_posterior(known) - log_posterior(guessed), MOST_SAVED) + KNOWN_BONUS
    return np.bincount(row, weights[column] * frequencies.data * saved)
