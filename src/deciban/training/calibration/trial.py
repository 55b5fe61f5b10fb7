"""Trying tables on held-out text, to fit their discounts, stopping boundaries and typicality."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from deciban.arrays import Flags, Floats, Int64s
from deciban.evidence import Discount, Equicorrelated
from deciban.model import Model, NgramTable, Typicality
from deciban.tables.table import FIT, READ, WEIGHT, WEIGHTED, N, tally_texts
from deciban.text import Tokenizer
from deciban.text.texts import TOKEN_BREAK
from deciban.training.calibration.boundaries import fit_boundaries, running_odds
from deciban.training.calibration.discounts import FAMILIES, Cases, Earlier, calibrate
from deciban.training.counting.passages import as_texts, excerpts
from deciban.training.held_out.sample import Sample

# Bounds on the passages that are scored, and on passages times classes.
_MAX_PASSAGES, _CELLS = 3000, 1 << 20
# A long text is also scored whole, up to this many passages at a time.
_LONGEST_RUN = 30
# A passage counts as much as its three excerpts together.
_EXCERPT_SHARE = 1 / 6
# The rate of rejection at which typicality is made exact, and the weight of the doubt about it.
_TAIL, _FEW_GROUPS = 0.05, 5


class Round(NamedTuple):
    """Some passages of one fold, and texts made of them, each with its passage and its share."""

    fold: int
    rows: Int64s
    texts: list[str]
    owners: Int64s
    shares: Floats


def draw_rounds(sample: Sample, folds: list[int], tokenizer: Tokenizer) -> list[Round]:
    """Choose a bounded number of passages from some folds, and cut them to many lengths."""
    random = np.random.default_rng(0)
    is_fair: Flags = sample.is_flattering | ~sample.is_split[sample.labels]
    room = max(min(_MAX_PASSAGES, _CELLS // sample.n_classes) // len(folds), 1)
    chosen = [
        np.sort(random.permutation(np.flatnonzero(is_fair & (sample.folds == fold)))[:room])
        for fold in folds
    ]
    gap = TOKEN_BREAK if tokenizer.pretokenized else " "
    return [
        Round(fold, rows, *_cut(sample, rows, gap, random))
        for fold, rows in zip(folds, chosen, strict=True)
    ]


class Trial:
    """Held-out texts of many lengths, scored by tables that have not seen them."""

    def __init__(
        self, sample: Sample, rounds: list[Round], tables: list[Sequence[NgramTable]]
    ) -> None:
        self._sample, self._tables = sample, tables
        self._rows = [each.rows for each in rounds]
        sums, fits, counts = [], [], []
        for each, blind in zip(rounds, tables, strict=True):
            tallies = [tally_texts(table, as_texts(each.texts, table.tokenizer)) for table in blind]
            sums.append([tally.sums[:, WEIGHTED].astype(np.float32) for tally in tallies])
            fits.append(sum(tally.sums[:, FIT].astype(np.float32) for tally in tallies))
            counts.append([tally.counts for tally in tallies])
        self._sums, self._counts = np.concatenate(sums, axis=1), np.concatenate(counts, axis=1)
        self._fits = np.vstack(fits)
        rows = np.concatenate([each.owners for each in rounds])
        share = np.concatenate([each.shares for each in rounds])
        self._is_whole = share > _EXCERPT_SHARE
        n_groups = len(np.unique(sample.groups[rows]))
        importance = sample.importance[rows] * share
        self._cases = Cases(sample.labels[rows], importance, sample.log_prior, n_groups)

    def fit_discounts(self, kind: str, earlier: Earlier | None = None) -> tuple[Discount, ...]:
        """Fit a discount of one kind for each table, which also sets the mix of the tables."""
        n, is_flattering = self._counts[:, :, N], self._sample.is_flattering
        contenders = ["power_law"] if is_flattering else ["power_law", "equicorrelated"]
        if earlier is not None:
            was_power_law = not isinstance(earlier.discounts[0], Equicorrelated)
            contenders = ["power_law" if was_power_law else "equicorrelated"]
        fits = [
            calibrate(FAMILIES[name], self._cases, self._sums[None], n, (), is_flattering, earlier)
            for name in (contenders if kind == "best" else [kind])
        ]
        return tuple(min(fits, key=lambda fit: fit.loss).discounts)

    def fit_boundaries(self, discounts: Sequence[Discount]) -> Floats:
        """Read each held-out passage as a stream, and see where it would have been safe to stop."""
        sample = self._sample
        paths: list[tuple[Floats, Flags]] = []
        for rows, tables in zip(self._rows, self._tables, strict=True):
            model = Model(
                range(sample.n_classes), tables, list(discounts), np.exp(sample.log_prior)
            )
            paths += running_odds(
                model, [sample.passages[row] for row in rows], sample.labels[rows]
            )
        importance = sample.importance[np.concatenate(self._rows)]
        if sample.is_flattering:  # then only its mistakes are believed
            return np.maximum(fit_boundaries(paths, importance), fit_boundaries([], importance[:0]))
        return fit_boundaries(paths, importance)

    def fit_typicality(self, discounts: Sequence[Discount], growth: Floats) -> Typicality | None:
        """Measure how well texts fit the classes that they are given to.

        `growth` is a fit under the blind tables, and the same fit under the final ones. Within one
        group, a text fits far better than any new one will, so then nothing can be measured.
        """
        read, n_classes = self._counts[:, :, READ].sum(axis=0), self._sample.n_classes
        if self._sample.is_flattering or not read.any() or growth[0] <= 0:
            return None
        tables = zip(discounts, self._counts, self._sums, strict=True)
        scores = sum(d(own[:, N], own[:, WEIGHT])[:, None] * sums for d, own, sums in tables)
        rows = np.flatnonzero(read)
        winners, read = (scores + self._cases.log_prior)[rows].argmax(axis=1), read[rows]
        fits = self._fits[rows, winners] * growth[1] / growth[0]
        normal = Typicality.fit(fits, read, winners, n_classes)
        # Openings fit better than whole texts, and near-copies give a long upper tail. What must
        # be right is the lower tail of texts like those trained on.
        is_whole = self._is_whole[rows] if self._is_whole[rows].any() else read > 0
        winners, read, fits = winners[is_whole], read[is_whole], fits[is_whole]
        spread = np.sqrt(normal.between[winners] + normal.within[winners] / read)
        errors = fits / read - normal.mean[winners]
        shift = np.median(errors)
        stretch = np.clip(np.quantile((errors - shift) / spread, _TAIL) / ndtri(_TAIL), 0.5, 2)
        # A spread measured on few texts is likely to be too narrow.
        n_groups = self._cases.n_groups
        scale = (n_groups * stretch**2 + _FEW_GROUPS * 2) / (n_groups + _FEW_GROUPS)
        between = np.maximum(scale * normal.between, normal.between.min())
        return Typicality(normal.mean + shift, between, scale * normal.within)


def _cut(
    sample: Sample, rows: Int64s, gap: str, random: np.random.Generator
) -> tuple[list[str], Int64s, Floats]:
    """Return passages, excerpts of them and the texts they make up, with owners and shares."""
    passages = sample.passages
    cases = [(passages[row], row, 3 * _EXCERPT_SHARE) for row in rows.tolist()]
    for passage, row, _ in list(cases):
        cases += [(excerpt, row, _EXCERPT_SHARE) for excerpt in excerpts(passage, random)]
    sources = sample.sources.tolist()
    for _, own in itertools.groupby(rows.tolist(), sources.__getitem__):
        run = list(own)
        for first in range(0, len(run) - 1, _LONGEST_RUN):
            part = run[first : first + _LONGEST_RUN]
            cases.append((gap.join(passages[row] for row in part), part[0], 1))
    texts, owners, shares = zip(*cases, strict=True) if cases else ((), (), ())
    return list(texts), np.array(owners, np.int64), np.array(shares, np.float64)
