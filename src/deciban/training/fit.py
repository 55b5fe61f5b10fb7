"""The method's steps, from counted texts to all that a model has beyond its counts."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from deciban.arrays import Floats
from deciban.evidence import Discount
from deciban.model import NgramTable
from deciban.training.added.sources import Sources, add_tables, extended
from deciban.training.calibration.calibrator import Calibration, Calibrator
from deciban.training.calibration.probes import PASSAGE, draw_probes
from deciban.training.calibration.pruning import SHARES, best_pruning
from deciban.training.calibration.scores import Fold
from deciban.training.finishing import tables_without
from deciban.training.held_out.fold_counts import FoldCounts
from deciban.training.held_out.growth import growth_of_fit
from deciban.training.held_out.sample import Reservoir, Sample
from deciban.training.recipes import CorpusCounts
from deciban.training.tuning import Inheritance, Tuning
from deciban.training.weights.fitting import Weights, fit_weights

# Each fold that checks the fit costs a fit of its own, so only small samples use them all.
_CHECKED_CHARACTERS, _CHECKED_PASSAGES = 200_000, 700
# New texts are fitted afresh if they are this many times as many as those that are gone.
_OUTNUMBERED = 4
# The final tables have counted more than any fold's, and new text bears out this much more of their
# evidence. A fit that rests on few groups is left modest.
_GAIN, _GROUPS_FOR_GAIN = 1.1, 200
_LABELS_ALONE = Sources()


def fit(
    counts: CorpusCounts,
    reservoir: Reservoir,
    *,
    weights: bool = True,
    discount: str | Sequence[Discount] = "best",
    n_jobs: int | None = 1,
    inheritance: Inheritance | None = None,
    sources: Sources = _LABELS_ALONE,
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
    inheritance : Inheritance, optional
        What was fitted on counted texts that the reservoir was not offered, to go on from.
    sources : Sources, optional
        Word vectors and unlabelled text. They need a `discount` that is fitted.

    Examples
    --------
    >>> from deciban.training import Examples
    >>> texts = ["win cash now", "cash prize", "win a prize", "lunch now?", "late lunch", "so late"]
    >>> examples = Examples.of(texts, ["spam"] * 3 + ["ham"] * 3)
    >>> counts = CorpusCounts().update(examples)
    >>> tuning = fit(counts, Reservoir().add(examples))
    >>> tuning.model(counts).classify("a cash prize").label
    'spam'
    >>> sorted(tuning.scores.probes.rows.tolist())
    [0, 1, 2, 3, 4, 5]
    """
    # 1. Deal the sampled texts into folds that keep each group together.
    sample = reservoir.sample(
        counts.labels, None if inheritance is None else inheritance.is_backed(counts)
    )
    start, usable = _starting_point(counts, sample, inheritance, weights, discount)
    if usable is None:
        if inheritance is not None or not sources.vectors:
            return start
        added, _ = add_tables(sources, counts.recipes, sample, {})
        calibration = Calibration.cautious(len(counts.tables) + len(added))
        return replace(start, calibration=calibration, added=added)
    sample = usable

    # 2. Choose the folds to calibrate on, and cut their texts to many lengths.
    checks = checking_folds(sample)
    pools = [np.flatnonzero(sample.is_fair & (sample.folds == fold)) for fold in checks]
    drawn = draw_probes(sample, pools, counts.recipes[0].tokenizer)

    # 3. Fit each table's weights. For each of those folds make a table that has not seen it, pruned
    # and quantised as the final one will be.
    texts = {f: [*own, *sources.unlabelled] for f, (own, _) in zip(checks, drawn, strict=True)}
    shares = (start.share,) if start.n_groups else SHARES
    tables = _fit_tables(counts, sample, texts, weights, start, shares, n_jobs)

    # 4. Prune further while that helps on those folds.
    choices = [
        [Fold([t.out_of_fold[turn][k] for t in tables], *own) for turn, own in enumerate(drawn)]
        for k in range(len(shares))
    ]
    folds = choices[best := best_pruning(choices, sample.log_prior)]

    # 5. Add tables for word vectors and unlabelled text. Earlier ones have seen none of the folds.
    if start.n_groups or start.added:
        added, folds = start.added, extended(folds, [start.added] * len(folds))
    else:
        by_fold = dict(zip(checks, folds, strict=True))
        added, folds = add_tables(sources, counts.recipes, sample, by_fold)

    # 6. Score each fold with its own tables, and calibrate on those scores.
    calibrator = Calibrator(folds, np.exp(sample.log_prior), sample.is_optimistic)
    now, later = np.sum([table.growth for table in tables], axis=0)
    has_gain = sample.n_groups >= _GROUPS_FOR_GAIN and not (start.n_groups or sample.is_optimistic)
    growth, gain = later / now if now > 0 else 0, _GAIN if has_gain else 1
    calibration = calibrator.fit(discount, start.earlier, growth, gain=gain)
    return Tuning(
        tuple(table.weights for table in tables),
        start.moved_towards(calibration, sample, counts),
        start.n_groups + sample.n_groups,
        start.split_classes,
        calibrator.scores[calibrator.scores.probes.cuts == PASSAGE],
        shares[best],
        added,
    )


def _starting_point(
    counts: CorpusCounts,
    sample: Sample,
    inheritance: Inheritance | None,
    with_weights: bool,
    discount: str | Sequence[Discount],
) -> tuple[Tuning, Sample | None]:
    """Return the tuning to go on from, and the sample if it can improve on that."""
    held_out, n_tables = np.unique(sample.labels[sample.is_held_out]), len(counts.tables)
    split = frozenset(counts.labels[held_out[sample.is_split[held_out]]].tolist())
    has_tokens = all(len(table.vocabulary) for table in counts.tables)
    # Weights fitted without some class's texts would learn that it never occurs.
    is_complete = np.bincount(sample.labels, minlength=sample.n_classes)[counts.sizes > 0].all()
    can_start = has_tokens and is_complete and len(held_out) > 1
    if inheritance is None or (
        can_start and sample.n_groups > _OUTNUMBERED * inheritance.tuning.n_groups
    ):
        calibration = Calibration.cautious(n_tables)
        if not isinstance(discount, str):
            calibration = calibration._replace(discounts=tuple(discount))
        start = Tuning((None,) * n_tables, calibration)
        return (replace(start, split_classes=split), sample) if can_start else (start, None)
    start = inheritance.carried_to(counts, with_weights)
    split |= start.split_classes - set(counts.labels[held_out].tolist())
    start = replace(start, split_classes=split)
    if not (has_tokens and len(held_out)) or sample.is_optimistic or (counts.sizes > 0).sum() < 2:
        return start, None
    return start, replace(sample, class_shares=counts.n_texts / counts.n_texts.sum())


def checking_folds(sample: Sample) -> list[int]:
    """Choose folds to calibrate on: as many as it takes to have enough text."""
    is_fair = sample.is_fair
    folds = np.unique(sample.folds[is_fair]).tolist()
    size = sum(map(len, itertools.compress(sample.passages, is_fair)))
    wanted = len(folds) * max(_CHECKED_CHARACTERS / size, _CHECKED_PASSAGES / is_fair.sum())
    return folds if sample.n_folds < 3 else folds[: int(np.ceil(wanted))]


class _FittedTable(NamedTuple):
    weights: Weights | None
    out_of_fold: list[list[NgramTable]]  # for each checking fold and each share
    growth: Floats  # see `growth_of_fit`


def _fit_tables(
    counts: CorpusCounts,
    sample: Sample,
    texts: dict[int, list[str]],
    with_weights: bool,
    start: Tuning,
    shares: Sequence[float],
    n_jobs: int | None,
) -> list[_FittedTable]:
    """Fit each table, given the texts that will be scored in each checking fold."""

    def fit_table(place: int) -> _FittedTable:
        recipe, own, checks = counts.recipes[place], counts.tables[place], list(texts)
        folds = FoldCounts(recipe, own, sample, counts.unit)
        growth = growth_of_fit(folds, sample, checks[0])
        wanted = list(map(folds.tokens_in, texts.values()))
        final = None
        blind: Sequence[Weights | None] = [None] * len(checks)
        if with_weights and not recipe.tokenizer.conditioned:
            final, blind = fit_weights(folds, sample, checks, start.weights[place])
        each = zip(checks, wanted, blind, strict=True)
        tables = [tables_without(folds, *fold, shares) for fold in each]
        own.shrink()
        return _FittedTable(final, tables, growth)

    for table in counts.tables:
        table.shrink()
    # The largest table goes first, while no other's results are being held.
    order = np.argsort([-table.sizes.sum() for table in counts.tables], kind="stable")
    fitted = Parallel(n_jobs, require="sharedmem")(map(delayed(fit_table), order.tolist()))
    return [fitted[turn] for turn in np.argsort(order)]
