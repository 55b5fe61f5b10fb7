"""Fitting everything that a model has beyond its counts, on a sample of what was counted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from deciban.evidence import Discount, PowerLaw
from deciban.model import Model, NgramTable, Typicality
from deciban.model.table import FIT, tally_texts
from deciban.text.compiled import Floats
from deciban.training.boundary import fit_boundaries
from deciban.training.calibration import USUAL
from deciban.training.corpus import CorpusCounts
from deciban.training.held_out import FoldCounts
from deciban.training.sample import Reservoir, Sample
from deciban.training.snippets import as_texts
from deciban.training.trial import Trial
from deciban.training.weights import Weights, fit_weights

# Each fold that checks the fit costs a fit of its own, so only small samples use them all.
_CHECKED_CHARACTERS, _CHECKED_PASSAGES = 500_000, 700
_GROWTH_PASSAGES = 200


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
    discount: str | Sequence[Discount] = "best",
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
    discount : {"best", "power_law", "equicorrelated", "root"} or sequence of Discount
        The kind to fit, or one for each table to keep as it is. "best" tries the first two.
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
    final, blind, growth = zip(*fitted, strict=True)
    trial = Trial(sample, checks, list(zip(*blind, strict=True)))
    discounts = trial.fit_discounts(discount) if isinstance(discount, str) else tuple(discount)
    typicality = trial.fit_typicality(discounts, np.sum(growth, axis=0))
    return Tuning(final, discounts, trial.fit_boundaries(discounts), typicality)


def _checking_folds(sample: Sample) -> list[int]:
    """Choose folds to calibrate on: the ends first, as they have the fewest neighbours counted."""
    folds = np.unique(sample.folds[sample.is_held_out]).tolist()
    queue = [folds[-1], *folds[:-1]]
    size = sum(map(len, sample.passages)) / len(folds)
    wanted = max(_CHECKED_CHARACTERS / size, _CHECKED_PASSAGES * len(folds) / len(sample.passages))
    return queue if sample.n_folds < 3 else queue[: int(np.ceil(wanted))]


def _fit_table(
    counts: CorpusCounts, place: int, sample: Sample, checks: list[int], with_weights: bool
) -> tuple[Weights | None, list[NgramTable], Floats]:
    """Return a table's weights, a blind table for each checking fold, and `_growth_of_fit`."""
    recipe = counts.recipes[place]
    folds = FoldCounts(recipe, counts.tables[place], sample, counts.unit)
    tables, totals = map(list, zip(*(folds.table([fold]) for fold in checks), strict=True))
    growth = _growth_of_fit(folds, sample, checks[0], tables[0])
    if recipe.tokenizer.conditioned or not with_weights:
        return None, tables, growth
    final, blind = fit_weights(folds, sample, checks)
    for turn, weights in enumerate(blind):
        tables[turn] = weights.onto(tables[turn], folds.sizes, totals[turn] / counts.unit)
    return final, tables, growth


def _growth_of_fit(folds: FoldCounts, sample: Sample, fold: int, table: NgramTable) -> Floats:
    """Return how well a fold fits its classes without its counts, and would with as many again.

    Text fits a class better the more of the class has been counted. The gain is about the same for
    each doubling, so it is measured by taking out more, and carried forward.
    """
    rows = np.flatnonzero(sample.folds == fold)
    rows = rows[:: 1 + len(rows) // _GROWTH_PASSAGES]
    texts = as_texts([sample.passages[row] for row in rows], table.tokenizer)
    if sample.n_folds > 2:
        is_removed = sample.folds == (fold + sample.n_folds // 2) % sample.n_folds
    else:
        is_removed = (sample.folds == 1 - fold) & (np.arange(len(sample.folds)) % 2 == 0)
    smaller = folds.table([fold], is_removed)[0]
    before, now = (
        tally_texts(each, texts).sums[np.arange(len(rows)), FIT, sample.labels[rows]].sum()
        for each in (smaller, table)
    )
    total = folds.matrix.sum()
    rest = total - folds.size_of(sample.folds == fold)
    least = rest - folds.size_of(is_removed)
    steps = np.log(total / rest) / np.log(rest / least) if rest > least > 0 else 0
    return np.array([now, now + min(steps, 1) * max(now - before, 0)])
