"""Turn samples into the word lists that the lexicon trainer takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from corpora.languages import twins
from corpora.languages.loans import Loan, add_loans, fit_loans
from corpora.languages.mixing import as_columns, as_matrix, mix_sources
from corpora.languages.sources import MANIFEST, Document, Floats, Ids, Sample, depths
from deciban.model import Lexicon
from deciban.tables.lexicon.spelling import MAX_SPELLED
from deciban.training import LexiconSettings, Vocabulary
from deciban.training.lexicon import Budget, WordLists, compile_lexicon, compile_spelling
from deciban.training.lexicon.entries import spelled

SETTINGS = LexiconSettings(max_words=100_000, order=4, deepening=4.5, prune_below=4e-6)
BUDGET = Budget(79_450_000)
# A word that another language uses this many times as often does not teach spelling.
FOREIGN_RATIO = 5
# The only language in a script needs little more than its alphabet.
SOLE_USER_NEED = 0.03
# Among so many Latin spellers, the sloppiest likes almost any mashing. So they share one bar for
# noise, in nats a word and a letter. It is raised for those that expect most unknown words.
LATIN_NOISE_BAR = 6.1, -1.6
# Other scripts keep their own bars, moved by so many nats. A Han speller expects unseen characters.
NOISE_SHIFTS, USUAL_NOISE_SHIFT = {"Cyrl": -2.0, "Hans": 1.5, "Hant": 1.5, "Jpan": 1.5}, -4.0

# Twins' columns, and their matched counts.
Groups = Sequence[tuple[list[int], sparse.csc_array]]


@dataclass(frozen=True)
class Estimates:
    """What some samples say of each language: its spelling, and its words before any loan."""

    scripts: Mapping[str, str]
    depth: Floats
    speller: Lexicon
    lists: WordLists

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
        words = _spelling_words(frequencies, groups)
        lists = WordLists(vocabulary, frequencies, words, _unseen(depth), weights, needs)
        speller = compile_spelling(lists, SETTINGS, BUDGET)
        pooled = _pool_twins(frequencies, groups, speller, vocabulary)
        return cls(scripts, depth, speller, replace(lists, frequencies=pooled))

    def fitted_loans(self, held_out: Sequence[Document]) -> list[Loan]:
        """Return the loans that best explain text which the samples lack."""
        parts = self.lists.frequencies, self.scripts, self.depth, held_out, self.lists.vocabulary
        return list(fit_loans(*parts, self._spelling_probabilities))

    def lexicon(self, loans: Sequence[Loan]) -> Lexicon:
        """Make the loans, and fill the tables."""
        frequencies = add_loans(self.lists.frequencies, list(self.scripts), loans)
        lexicon = compile_lexicon(replace(self.lists, frequencies=frequencies), SETTINGS, BUDGET)
        return _with_noise_bars(lexicon, list(self.scripts.values()))

    def _spelling_probabilities(self, column: int, ids: Ids) -> Floats:
        words = self.lists.vocabulary.spellings[ids]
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


def _spelling_words(frequencies: sparse.csc_array, groups: Groups) -> list[Ids]:
    highest = frequencies.max(axis=1).toarray()
    lists = [
        _commonest(ids, own * (own * FOREIGN_RATIO > highest[ids]), SETTINGS.max_words)
        for ids, own in as_columns(frequencies)
    ]
    for members, counts in groups:
        for member, column in zip(members, as_columns(counts), strict=True):
            lists[member] = _commonest(*column, np.diff(counts.indptr).min())
    return lists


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
