"""Fitting everything that a model has beyond its counts, on a sample of what was counted."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from deciban.arrays import Flags, Floats
from deciban.evidence import Discount, PowerLaw
from deciban.model import Model, NgramTable, Typicality
from deciban.tables.table import FIT, tally_texts
from deciban.training.calibration.boundaries import fit_boundaries
from deciban.training.calibration.discounts import MEMORY, USUAL, Earlier
from deciban.training.calibration.trial import Round, Trial, draw_rounds
from deciban.training.counting.passages import as_texts
from deciban.training.held_out.fold_counts import FoldCounts
from deciban.training.held_out.sample import Reservoir, Sample
from deciban.training.recipes import CorpusCounts
from deciban.training.weights.carrying import carried, mean_factors
from deciban.training.weights.fitting import Weights, bands_of, fit_weights

# Each fold that checks the fit costs a fit of its own, so only small samples use them all.
_CHECKED_CHARACTERS, _CHECKED_PASSAGES = 200_000, 700
_GROWTH_PASSAGES = 200
# New texts are fitted afresh if they are this many times as many as those that are gone.
_OUTNUMBERED = 4


@dataclass(frozen=True, eq=False)
class Tuning:
    """The weights, discounts, stopping boundaries and typicality for some counts."""

    weights: tuple[Weights | None, ...]
    discounts: tuple[Discount, ...]
    boundaries: Floats
    typicality: Typicality | None
    #: How many groups the discounts rest on, and the classes that were judged within one group.
    n_groups: int = 0
    split_classes: frozenset[Any] = frozenset()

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
            weights is None or weights.suits(own.vocabulary)
            for weights, own in zip(self.weights, counts.tables, strict=True)
        )

    def model(self, counts: CorpusCounts) -> Model:
        """Compile the counts that were tuned for, or the same with a little more text."""
        tables, unit = [], counts.unit
        for recipe, own, weights in zip(counts.recipes, counts.tables, self.weights, strict=True):
            own.shrink()
            sizes, totals = own.vocabulary.sizes, own.totals
            is_kept = totals >= recipe.least_total(unit)
            bands = bands_of(sizes[is_kept], totals[is_kept] / unit)
            del sizes, totals
            table = recipe.compile(own, unit)
            own.shrink()
            tables.append(table if weights is None else weights.onto(table, is_kept, bands))
        return Model(
            counts.labels,
            tables,
            self.discounts,
            counts.n_texts,
            typicality=self.typicality,
            boundaries=self.boundaries,
        )


@dataclass(frozen=True, eq=False)
class Legacy:
    """A tuning whose texts are gone, and what it takes to carry it over to larger counts."""

    tuning: Tuning
    labels: list[Any]
    n_texts: Floats
    means: tuple[Floats | None, ...]

    @classmethod
    def of(cls, tuning: Tuning, counts: CorpusCounts) -> "Legacy":
        """Note the counts that a tuning suits."""
        everyone = np.ones(len(counts.labels), bool)
        means = tuple(
            None if weights is None else mean_factors(weights, recipe, own, counts.unit, everyone)
            for weights, recipe, own in zip(
                tuning.weights, counts.recipes, counts.tables, strict=True
            )
        )
        return cls(tuning, counts.labels.tolist(), counts.n_texts, means)

    def is_backed(self, counts: CorpusCounts) -> Flags:
        """Mark the classes whose new texts can be judged by the earlier ones."""
        counted = {label for label, n in zip(self.labels, self.n_texts, strict=True) if n}
        counted -= self.tuning.split_classes
        return np.array([label in counted for label in counts.labels.tolist()])

    def carried_to(self, counts: CorpusCounts, with_weights: bool) -> Tuning:
        """Return the tuning with room for new tokens and classes."""
        labels, tuning = counts.labels, self.tuning
        columns = np.searchsorted(labels, self.labels)
        tables = zip(tuning.weights, self.means, counts.recipes, counts.tables, strict=True)
        weights = tuple(
            carried(own, means, columns, recipe, table, counts.unit)
            if with_weights and not recipe.tokenizer.conditioned and len(table.vocabulary)
            else None
            for own, means, recipe, table in tables
        )
        typicality = tuning.typicality
        if typicality is not None:
            earlier = np.array(astuple(typicality))
            values = np.repeat(np.median(earlier, axis=1, keepdims=True), len(labels), axis=1)
            values[:, columns] = earlier
            typicality = Typicality(*values)
        return replace(tuning, weights=weights, typicality=typicality)


def tune(
    counts: CorpusCounts,
    reservoir: Reservoir,
    *,
    weights: bool = True,
    discount: str | Sequence[Discount] = "best",
    n_jobs: int | None = 1,
    legacy: Legacy | None = None,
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
    legacy : Legacy, optional
        What was fitted on counted texts that the reservoir was not offered, to go on from.

    Examples
    --------
    >>> texts = ["win cash now", "cash prize", "win a prize", "lunch now?", "late lunch", "so late"]
    >>> labels = ["spam"] * 3 + ["ham"] * 3
    >>> counts = CorpusCounts().update(texts, labels)
    >>> model = tune(counts, Reservoir().add(texts, labels)).model(counts)
    >>> model.classify("a cash prize").label
    'spam'
    """
    is_backed = None if legacy is None else legacy.is_backed(counts)
    sample = reservoir.sample(counts.labels, is_backed)
    held_out = np.unique(sample.labels[sample.is_held_out])
    has_tokens = all(len(table.vocabulary) for table in counts.tables)
    # Weights fitted without some class's texts would learn that it never occurs.
    is_complete = np.bincount(sample.labels, minlength=sample.n_classes)[counts.sizes > 0].all()
    can_start = has_tokens and is_complete and len(held_out) > 1
    n_groups = len(np.unique(sample.groups))
    start = Tuning.cautious(len(counts.tables))
    if not isinstance(discount, str):
        start = replace(start, discounts=tuple(discount))
    split = frozenset(counts.labels[held_out[sample.is_split[held_out]]].tolist())
    if legacy is None or (can_start and n_groups > _OUTNUMBERED * legacy.tuning.n_groups):
        if not can_start:
            return start
    else:
        start = legacy.carried_to(counts, weights)
        split |= start.split_classes - set(counts.labels[held_out].tolist())
        if (
            not (has_tokens and len(held_out))
            or sample.is_flattering
            or (counts.sizes > 0).sum() < 2
        ):
            return replace(start, split_classes=split)
        sample = replace(sample, class_shares=counts.n_texts / counts.n_texts.sum())
    rounds = draw_rounds(sample, _checking_folds(sample), counts.recipes[0].tokenizer)
    for table in counts.tables:
        table.shrink()
    # The largest table goes first, while no other's results are being held.
    order = np.argsort([-table.sizes.sum() for table in counts.tables], kind="stable")
    fitted = Parallel(n_jobs, require="sharedmem")(
        delayed(_fit_table)(counts, place, sample, rounds, weights, start.weights[place])
        for place in order.tolist()
    )
    final, blind, growth = zip(*(fitted[turn] for turn in np.argsort(order)), strict=True)
    trial = Trial(sample, rounds, list(zip(*blind, strict=True)))
    earlier = Earlier(start.discounts, start.n_groups) if start.n_groups else None
    discounts = (
        trial.fit_discounts(discount, earlier) if isinstance(discount, str) else start.discounts
    )
    typicality = trial.fit_typicality(discounts, np.sum(growth, axis=0))
    boundaries = trial.fit_boundaries(discounts)
    if start.n_groups:
        share = n_groups / (n_groups + min(start.n_groups, MEMORY))
        boundaries = start.boundaries + share * (boundaries - start.boundaries)
        own = (
            np.bincount(sample.labels, sample.weights, sample.n_classes)
            / np.bincount(sample.sources).mean()
        )
        shares = np.divide(own, counts.n_texts, np.zeros(len(own)), where=own > 0).clip(0, 1)
        typicality = _mixed(start.typicality, typicality, np.where(own > 0, shares.clip(share), 0))
    return Tuning(final, discounts, boundaries, typicality, start.n_groups + n_groups, split)


def _mixed(old: Typicality | None, new: Typicality | None, shares: Floats) -> Typicality | None:
    """Move each class's typicality by its share towards the new one."""
    if old is None or new is None:
        return new or old
    return Typicality(*((1 - shares) * np.array(astuple(old)) + shares * np.array(astuple(new))))


def _checking_folds(sample: Sample) -> list[int]:
    """Choose folds to calibrate on: the ends first, as they have the fewest neighbours counted."""
    folds = np.unique(sample.folds[sample.is_held_out]).tolist()
    queue = [folds[-1], *folds[:-1]]
    size = sum(map(len, sample.passages)) / len(folds)
    wanted = max(_CHECKED_CHARACTERS / size, _CHECKED_PASSAGES * len(folds) / len(sample.passages))
    return queue if sample.n_folds < 3 else queue[: int(np.ceil(wanted))]


def _fit_table(
    counts: CorpusCounts,
    place: int,
    sample: Sample,
    rounds: list[Round],
    with_weights: bool,
    start: Weights | None,
) -> tuple[Weights | None, list[NgramTable], Floats]:
    """Return a table's weights, a blind table for each round, and `_growth_of_fit`."""
    recipe, own = counts.recipes[place], counts.tables[place]
    folds = FoldCounts(recipe, own, sample, counts.unit)
    growth = _growth_of_fit(folds, sample, rounds[0].fold)
    wanted = [folds.tokens_in(each.texts) for each in rounds]
    final = None
    blind: Sequence[Weights | None] = [None] * len(rounds)
    if with_weights and not recipe.tokenizer.conditioned:
        final, blind = fit_weights(folds, sample, [each.fold for each in rounds], start)
    tables = [
        _blind_table(folds, each.fold, is_wanted, weights)
        for each, is_wanted, weights in zip(rounds, wanted, blind, strict=True)
    ]
    own.shrink()
    return final, tables, growth


def _blind_table(
    folds: FoldCounts, fold: int, is_wanted: Flags, weights: Weights | None
) -> NgramTable:
    """Return the table that has not seen a fold, good for the tokens that are wanted."""
    rest = folds.without([fold])
    table, totals = folds.table(rest, is_wanted), rest.margins.by_token
    if weights is None:
        return table
    is_kept = is_wanted & (totals > 0)
    bands = bands_of(folds.sizes[is_kept], totals[is_kept] / folds.unit)
    return weights.onto(table, is_kept, bands)


def _growth_of_fit(folds: FoldCounts, sample: Sample, fold: int) -> Floats:
    """Return how well a fold fits its classes without its counts, and would with as many again.

    Text fits a class better the more of the class has been counted. The gain is about the same for
    each doubling, so it is measured by taking out more, and carried forward.
    """
    rows = np.flatnonzero(sample.folds == fold)
    rows = rows[:: 1 + len(rows) // _GROWTH_PASSAGES]
    passages = [sample.passages[row] for row in rows]
    texts, is_wanted = as_texts(passages, folds.recipe.tokenizer), folds.tokens_in(passages)
    if sample.n_folds > 2:
        is_removed = sample.folds == (fold + sample.n_folds // 2) % sample.n_folds
    else:
        is_removed = (sample.folds == 1 - fold) & (np.arange(len(sample.folds)) % 2 == 0)
    tables = (folds.table(folds.without([fold], more), is_wanted) for more in (is_removed, None))
    before, now = (
        tally_texts(each, texts).sums[np.arange(len(rows)), FIT, sample.labels[rows]].sum()
        for each in tables
    )
    total = folds.matrix.data.sum()
    rest = total - folds.size_of(sample.folds == fold)
    least = rest - folds.size_of(is_removed)
    steps = np.log(total / rest) / np.log(rest / least) if rest > least > 0 else 0
    return np.array([now, now + min(steps, 1) * max(now - before, 0)])
