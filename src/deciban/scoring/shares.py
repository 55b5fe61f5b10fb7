"""Estimating each class's share of some unlabelled texts, by expectation and maximisation (EM).

    posterior = likelihood * shares / (likelihood @ shares)
    shares = (posterior.sum(axis=0) + STRENGTH * prior) / (n + STRENGTH)

Most batches have few of many classes, and EM would give their look-alikes a share too. So a class
that explains too little is taken for absent, and keeps only the weight of the model's own prior.

Texts are held as sparse rows of likelihoods. When those fill their room, EM settles them, and only
their expected counts are kept, to stand beside the later texts.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from deciban.arrays import Flags, Float32s, Floats, Int32s, Int64s
from deciban.scoring.kernels.posterior import LABEL, PROBABILITIES
from deciban.scoring.scorer import Scorer
from deciban.text import Texts

#: How many texts the model's own prior counts for.
STRENGTH = 2.0

_ROOM, _CELLS = 1 << 20, 1 << 20  # likelihoods that are held, and that are worked out at a time
_LEAST = 1e-5  # of a text's highest likelihood
_LEAST_CHANCE = 1e-5  # that a class is in a batch, whatever its prior
_MAX_STEPS, _SETTLED = 200, 1e-5  # the most that a class's share of the held texts still moves


class ClassShares:
    """Reads texts, and estimates how many are of each candidate and how many are of none."""

    def __init__(self, scorer: Scorer) -> None:
        self._decision = decision = scorer.decision
        # With an even prior the posteriors are likelihoods. It also has a lexicon weigh its
        # deferred classes as readily as it will if their shares turn out high.
        even = replace(decision, prior_weights=np.sign(decision.prior_weights), label_noise=0.0)
        self._scorer = Scorer(scorer.tables, scorer.discounts, even)
        self._settled = np.zeros(len(decision.classes))
        self._held: list[tuple[Int64s, Int32s, Float32s]] = []  # lengths, columns and values
        self._n_held = self.n_texts = self.n_none = 0

    def add(self, texts: Any, n_jobs: int | None = 1) -> None:
        """Read some more texts."""
        scorer, decision = self._scorer, self._decision
        for batch in Texts.batches(texts, max(1, _CELLS // len(self._settled))):
            rows = scorer.score(batch, PROBABILITIES, n_jobs=n_jobs).matrix
            if decision.of_languages or decision.rejection:
                rows = rows[scorer.score(batch, LABEL, n_jobs=n_jobs).reasons == 0]
            self.n_texts += len(batch)
            self.n_none += len(batch) - len(rows)
            kept = np.flatnonzero(rows > _LEAST * rows.max(axis=1, keepdims=True))
            owners, columns = np.divmod(kept, rows.shape[1])
            values = rows.take(kept).astype(np.float32)
            self._held.append((np.bincount(owners), columns.astype(np.int32), values))
            self._n_held += len(kept)
            if self._n_held > _ROOM:
                self.counts()

    def counts(self) -> Floats:
        """Return the expected number of texts of each candidate."""
        if self._n_held:
            self._settled = self._settled + self._expected(
                *map(np.concatenate, zip(*self._held, strict=True))
            )
        self._held, self._n_held = [], 0
        return self._settled

    def prior_weights(self) -> Floats:
        """Return a weight for each label, in proportion to the estimated shares."""
        weights = np.zeros(len(self._decision.labels))
        weights[self._decision.candidates] = self.counts() + STRENGTH * self._decision.prior
        return weights / weights.sum()

    def _expected(self, lengths: Int64s, columns: Int32s, likelihoods: Float32s) -> Floats:
        from scipy.sparse import csr_array  # which a first answer need not wait for

        prior, n_texts = self._decision.prior, len(lengths)
        bounds = np.append(0, lengths.cumsum()).astype(np.int32)
        by_text = csr_array((likelihoods.astype(float), columns, bounds), (n_texts, len(prior)))
        given, counts = self._settled + STRENGTH * prior, n_texts * prior
        is_present = np.ones(len(prior), bool)
        while True:
            for _ in range(_MAX_STEPS):
                weights, before = given + counts * is_present, counts
                totals = by_text @ weights
                counts = weights * ((1 / totals) @ by_text)
                if np.abs(counts - before).max() < _SETTLED * n_texts:
                    break
            posteriors = likelihoods * weights[columns] / totals.repeat(lengths)
            losses = np.bincount(columns, -np.log1p(-posteriors.clip(0, 1 - _LEAST)), len(prior))
            is_doubted = is_present & (self._settled + counts >= 1)
            absent = _absent(losses - counts, prior, is_doubted, n_texts)
            if not len(absent):
                return counts
            is_present[absent] = False


def _absent(gains: Floats, prior: Floats, is_doubted: Flags, n_texts: int) -> Int64s:
    """Return classes whose share raises the log likelihood by too little to be believed.

    A share must pay for being fitted, as in Schwarz's criterion, and for being among so few that
    were drawn by the prior. Only the weaker half are returned, since each of two look-alikes seems
    needless beside the other.
    """
    doubted = np.flatnonzero(is_doubted)
    if 2 * len(doubted) >= len(gains):
        return doubted[:0]
    chances = (len(doubted) * prior[doubted]).clip(_LEAST_CHANCE, 0.5)
    margins = gains[doubted] + np.log(chances / (1 - chances)) - np.log(n_texts) / 2
    return doubted[np.argsort(margins, kind="stable")[: (np.count_nonzero(margins < 0) + 1) // 2]]
