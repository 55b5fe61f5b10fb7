"""The log odds of "none of these", taken apart into a prior and a share for each token.

Each of the three ways to be none has log odds against the leading candidate that are a prior plus
a sum over tokens. With ``chance = softmax(ways)``, their total splits exactly:

    logsumexp(ways) = chance @ priors + entropy(chance) + sum(chance @ shares[token])
"""

import functools
import operator
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from deciban.arrays import Floats
from deciban.evidence import normalize_log
from deciban.scoring.kernels.none_odds import FEATURES, features_of, length_scale
from deciban.scoring.kernels.posterior import LEAST_DOUBT
from deciban.scoring.scorer import Scorer
from deciban.tables.table import WEIGHT, WEIGHTED, N, Tally, total_evidence
from deciban.text import Tokens

_READ, _WEIGHED, _FIT = map(FEATURES.index, ("read", "weighed", "fit"))


class NoneEvidence:
    """The odds of "none of these" for one text, given each table's tokens and tally of it.

    Attributes
    ----------
    log_odds, prior_log_odds : float
        Against all the candidates together.
    outsider : int or None
        The place among the labels of the likeliest class that was ruled out.
    """

    def __init__(self, scorer: Scorer, tokens: Sequence[Tokens], tallies: Sequence[Tally]) -> None:
        self._scorer, self._tokens, self._tallies = scorer, tokens, tallies
        decision, none = scorer.decision, scorer.decision.none
        log_clean = normalize_log(scorer.log_scores(tallies)[0])
        log_posterior = decision.with_noise(log_clean)
        self._best = best = int(np.flatnonzero(decision.candidates)[log_posterior.argmax()])
        features = features_of(functools.reduce(operator.add, tallies), np.array([best]))[0]
        weights = self._feature_weights(features[_READ])
        priors, sums = [none.missing_prior, none.debris_prior], list(weights @ features)
        evidence = total_evidence(scorer.discounts, tallies)[0]
        if none.sureness or none.prominence:
            priors[0] -= self._clearness(evidence, log_clean.max())
            priors = [prior - log_posterior.max() for prior in priors]
        self.outsider = None
        if not decision.candidates.all():
            leads = np.where(decision.candidates, -np.inf, evidence - none.outsider_leads)
            self.outsider = int(leads.argmax())
            priors.append(-none.outsider_slope * none.outsider_leads[self.outsider])
            sums.append(none.outsider_slope * (evidence[self.outsider] - evidence[best]))
        ways = np.add(priors, sums)
        log_chances = normalize_log(ways)
        chances = np.exp(log_chances)
        self.prior_log_odds = float(chances @ (priors - log_chances) + log_posterior.max())
        self.log_odds = self.prior_log_odds + float(chances @ sums)
        if decision.of_languages and not features[_WEIGHED]:
            self.log_odds, self.prior_log_odds, chances = np.inf, np.inf, 0 * chances
        self._weights, self._of_outsider = chances[:2] @ weights, chances[2:].sum()

    def _clearness(self, evidence: Floats, log_leader: float) -> float:
        """Return what a clear winner takes from the odds of a missing class. It is no token's."""
        decision = self._scorer.decision
        others = decision.candidates & (np.arange(len(evidence)) != self._best)
        lead = evidence[self._best] - evidence[others].mean() if others.any() else 0.0
        sureness = np.log1p(-np.log(max(-np.expm1(log_leader), LEAST_DOUBT)))
        return decision.none.sureness * sureness + decision.none.prominence * np.log1p(max(lead, 0))

    def _feature_weights(self, read: float) -> Floats:
        """Return what each feature adds to the odds of a missing class, and to those of debris."""
        none, typicality, best = (
            self._scorer.decision.none,
            self._scorer.decision.typicality,
            self._best,
        )
        weights = np.stack([none.missing[best], none.debris]) * length_scale(
            max(read, 1), none.length
        )
        if typicality is not None and read:
            spread = read * np.sqrt(typicality.between[best] + typicality.within[best] / read)
            weights[0, [_READ, _FIT]] += (
                none.atypicality / spread * np.array([typicality.mean[best], -1])
            )
        return weights

    @cached_property
    def shares(self) -> list[Floats]:
        """Each table's tokens' parts of `log_odds`."""
        scorer, shares = self._scorer, []
        each = zip(scorer.tables, scorer.discounts, self._tokens, self._tallies, strict=True)
        for table, discount, tokens, tally in each:
            spread = features_of(table.itemize(tokens, self._best), np.zeros(len(tokens), np.int64))
            totals = features_of(tally, np.array([self._best]))[0]
            share = _adding_up(spread, totals, np.abs(spread)) @ self._weights
            if self._of_outsider:
                pair = np.array([self.outsider, self._best])
                factors = table.factors(tokens, columns=pair)
                leads = np.subtract(*factors.fitted.T, dtype=np.float64)
                total = np.subtract(*tally.sums[0, WEIGHTED, pair])
                # A word that no candidate could have spelled is not weighed, but has a lead.
                leads = _adding_up(
                    leads * factors.weight, total, np.abs(leads) * (factors.count == 0)
                )
                scale = self._of_outsider * scorer.decision.none.outsider_slope
                share += scale * discount(*tally.counts[0, [N, WEIGHT]]) * leads
            shares.append(share)
        return shares


def _adding_up(parts: Floats, totals: Floats, sizes: Floats) -> Floats:
    """Divide what some rows leave of their totals among them, by their sizes or else equally."""
    sizes = np.where(sizes.any(axis=0), sizes, 1)
    return parts + sizes * (totals - parts.sum(axis=0)) / sizes.sum(axis=0).clip(1e-300)
