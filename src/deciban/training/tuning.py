"""Fitting everything that a model has beyond its counts, on a sample of what was counted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from deciban.evidence import Discount, Equicorrelated, PowerLaw, Root, fit_discount
from deciban.model import Model, NgramTable, Typicality
from deciban.model.table import FIT, READ, WEIGHT, WEIGHTED, N, tally_texts
from deciban.text.compiled import Flags, Floats, Int64s
from deciban.text.texts import TOKEN_BREAK
from deciban.training.boundary import fit_boundaries, running_odds
from deciban.training.calibration import USUAL, Cases, fit_power_laws, no_bolder_than_usual
from deciban.training.corpus import CorpusCounts
from deciban.training.held_out import FoldCounts
from deciban.training.sample import Reservoir, Sample
from deciban.training.snippets import as_texts, excerpts
from deciban.training.weights import Weights, fit_weights

#: The kinds of discount that can be fitted, each with a first guess.
FAMILIES: dict[str, Discount] = {
    "power_law": USUAL,
    "root": Root(10),
    "equicorrelated": Equicorrelated(0.01, 0.2),
}

# Each fold that checks the fit costs a fit of its own, so only small samples use them all.
_CHECKED_CHARACTERS, _CHECKED_PASSAGES = 600_000, 900
# Bounds on the passages that are scored, and on passages times classes.
_MAX_PASSAGES, _CELLS = 3000, 1 << 20
# A text of which more than this many passages are held out is also scored in parts this long.
_LONGEST_RUN = 30


@dataclass(frozen=True, eq=False)
class Tuning:
    """The weights, discounts, stopping boundaries and typicality for some counts."""

    weights: tuple[Weights | None, ...]
    discounts: tuple[Discount, ...]
    boundaries: Floats
    typicality: Typicality | None

    @classmethod
    def cautious(cls, n_tables: int) -> "Tuning":
        """Return no weights and half the usual discount, for when nothing can be held out."""
        discount = PowerLaw(USUAL.a / (2 * n_tables), USUAL.b)
        return cls(
            (None,) * n_tables, (discount,) * n_tables, fit_boundaries([], np.empty(0)), None
        )

    def suits(self, counts: CorpusCounts) -> bool:
        """Whether the weighed tokens still have their ids, which pruning a vocabulary changes."""
        return all(
            weights is None
            or np.array_equal(weights.keys, own.vocabulary.keys[: len(weights.keys)])
            for weights, own in zip(self.weights, counts.tables, strict=True)
        )

    def model(self, counts: CorpusCounts) -> Model:
        """Compile the counts that were tuned for, or the same with a little more text."""
        tables, unit = [], counts.unit
        for recipe, own, weights in zip(counts.recipes, counts.tables, self.weights, strict=True):
            table = recipe.compile(own, unit)
            if weights is not None:
                totals = own.matrix.sum(axis=1)
                totals *= totals >= recipe.least_total(unit)
                table = weights.onto(table, own.vocabulary.sizes, totals / unit)
            tables.append(table)
        return Model(
            counts.labels,
            tables,
            self.discounts,
            counts.n_texts,
            typicality=self.typicality,
            boundaries=self.boundaries,
        )


def tune(
    counts: CorpusCounts,
    reservoir: Reservoir,
    *,
    weights: bool = True,
    discount: str | Sequence[Discount] = "power_law",
    n_jobs: int | None = 1,
) -> Tuning:
    """Fit weights, discounts, stopping boundaries and typicality out of fold.

    Parameters
    ----------
    counts : CorpusCounts
        The counts of the whole corpus, however large.
    reservoir : Reservoir
        Some or all of the texts that were counted, with the same labels and weights. The time
        taken depends on its size and on the vocabulary.
    weights : bool
        Whether to fit token weights. Tables of conditioned tokens never have them.
    discount : {"power_law", "root", "equicorrelated"} or sequence of Discount
        The kind to fit, or one for each table to keep as it is.
    n_jobs : int
        Threads, each of which fits one table.

    Examples
    --------
    >>> texts = ["win cash now", "cash prize", "win a prize", "lunch now?", "late lunch", "so late"]
    >>> labels = ["spam"] * 3 + ["ham"] * 3
    >>> counts = CorpusCounts().update(texts, labels)
    >>> model = tune(counts, Reservoir().add(texts, labels)).model(counts)
    >>> model.classify("a cash prize").label
    'spam'
    """
    sample = reservoir.sample(counts.labels)
    has_tokens = all(len(table.vocabulary) for table in counts.tables)
    # Weights fitted without some class's texts would learn that it never occurs.
    is_complete = np.bincount(sample.labels, minlength=sample.n_classes)[counts.sizes > 0].all()
    if not (has_tokens and is_complete) or len(np.unique(sample.labels[sample.is_held_out])) < 2:
        cautious = Tuning.cautious(len(counts.tables))
        return (
            cautious if isinstance(discount, str) else replace(cautious, discounts=tuple(discount))
        )
    checks = _checking_folds(sample)
    fitted = Parallel(n_jobs, require="sharedmem")(
        delayed(_fit_table)(counts, place, sample, checks, weights)
        for place in range(len(counts.tables))
    )
    final, blind = zip(*fitted, strict=True)
    trial = _Trial(sample, checks, list(zip(*blind, strict=True)))
    discounts = trial.fit_discounts(discount) if isinstance(discount, str) else tuple(discount)
    return Tuning(final, discounts, trial.fit_boundaries(discounts), trial.fit_typicality())


def _checking_folds(sample: Sample) -> list[int]:
    """Choose folds to calibrate on: the ends first, as they have the fewest neighbours counted."""
    folds = np.unique(sample.folds[sample.is_held_out]).tolist()
    queue = [folds[-1], *folds[:-1]]
    size = sum(map(len, sample.passages)) / len(folds)
    wanted = max(_CHECKED_CHARACTERS / size, _CHECKED_PASSAGES * len(folds) / len(sample.passages))
    return queue if sample.n_folds < 3 else queue[: int(np.ceil(wanted))]


def _fit_table(
    counts: CorpusCounts, place: int, sample: Sample, checks: list[int], with_weights: bool
) -> tuple[Weights | None, list[NgramTable]]:
    """Return a table's weights, and for each checking fold a table that is blind to it."""
    recipe, own = counts.recipes[place], counts.tables[place]
    folds = FoldCounts(recipe, own, sample, counts.unit)
    if recipe.tokenizer.conditioned or not with_weights:
        return None, [folds.table(fold)[0] for fold in checks]
    final, blind = fit_weights(folds, sample, checks)
    tables = []
    for fold, weights in zip(checks, blind, strict=True):
        table, totals = folds.table(fold)
        tables.append(weights.onto(table, folds.sizes, totals / counts.unit))
    return final, tables


class _Trial:
    """Held-out texts of many lengths, scored by tables that have not seen them."""

    def __init__(
        self, sample: Sample, checks: list[int], tables: list[Sequence[NgramTable]]
    ) -> None:
        self._sample, self._tables = sample, tables
        random = np.random.default_rng(0)
        is_fair: Flags = sample.is_flattering | ~sample.is_split[sample.labels]
        room = max(min(_MAX_PASSAGES, _CELLS // sample.n_classes) // len(checks), 1)
        self._rows = [
            np.sort(random.permutation(np.flatnonzero(is_fair & (sample.folds == fold)))[:room])
            for fold in checks
        ]
        sums, counts, owners, shares = [], [], [], []
        for rows, blind in zip(self._rows, tables, strict=True):
            texts, own_rows, own_shares = self._cut(rows, random)
            tallies = [tally_texts(table, as_texts(texts, table.tokenizer)) for table in blind]
            fits = sum(t.sums[np.arange(len(texts)), FIT, sample.labels[own_rows]] for t in tallies)
            sums.append([tally.sums[:, WEIGHTED].astype(np.float32) for tally in tallies])
            counts.append([tally.counts for tally in tallies])
            owners.append(own_rows)
            shares.append(np.column_stack([own_shares, fits]))
        self._sums, self._counts = np.concatenate(sums, axis=1), np.concatenate(counts, axis=1)
        rows, (share, self._fits) = np.concatenate(owners), np.vstack(shares).T
        n_groups = len(np.unique(sample.groups[rows]))
        importance = sample.importance[rows] * share
        self._cases = Cases(sample.labels[rows], importance, sample.log_prior, n_groups)

    def fit_discounts(self, family: str) -> tuple[Discount, ...]:
        """Fit a discount of one kind for each table, which also sets the mix of the tables."""
        n, cases = self._counts[:, :, N], self._cases
        laws = fit_power_laws(cases, self._sums[None], n)[0]
        discounts: list[Discount] = [
            *(no_bolder_than_usual(laws) if self._sample.is_flattering else laws)
        ]
        if family == "power_law":
            return tuple(discounts)
        # The power laws have settled the mix, so each table can be refitted with the rest held.
        for place, own in enumerate(self._sums):
            terms = [
                d(count)[:, None] * s for d, count, s in zip(discounts, n, self._sums, strict=True)
            ]
            discounts[place] = fit_discount(
                FAMILIES[family],
                own,
                n[place],
                cases.labels,
                total_weight=self._counts[place, :, WEIGHT],
                log_prior=cases.log_prior + sum(terms) - terms[place],
                sample_weight=cases.importance,
            )
        return tuple(discounts)

    def fit_boundaries(self, discounts: Sequence[Discount]) -> Floats:
        """Read each held-out passage as a stream, and see where it would have been safe to stop."""
        sample, paths = self._sample, []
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

    def fit_typicality(self) -> Typicality | None:
        """Measure how well each class's own texts fit it."""
        read = self._counts[:, :, READ].sum(axis=0)
        if not read.any():
            return None
        return Typicality.fit(self._fits, read, self._cases.labels, self._sample.n_classes)

    def _cut(self, rows: Int64s, random: Any) -> tuple[list[str], Int64s, Floats]:
        """Return passages, excerpts of them and the texts they make up, with owners and shares."""
        passages = self._sample.passages
        cases = [(passages[row], row, 1 / 2) for row in rows.tolist()]
        for passage, row, _ in list(cases):
            cases += [(excerpt, row, 1 / 6) for excerpt in excerpts(passage, random)]
        gap = TOKEN_BREAK if self._tables[0][0].tokenizer.pretokenized else " "
        for run in np.split(rows, np.flatnonzero(np.diff(self._sample.sources[rows])) + 1):
            for first in range(0, len(run) - 1, _LONGEST_RUN):
                part = run[first : first + _LONGEST_RUN].tolist()
                cases.append((gap.join(passages[row] for row in part), part[0], 1))
        texts, owners, shares = zip(*cases, strict=True) if cases else ((), (), ())
        return list(texts), np.array(owners, np.int64), np.array(shares, np.float64)
