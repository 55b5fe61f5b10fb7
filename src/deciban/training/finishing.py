"""From counts and weights to a table, in the same steps for the model and for each fold."""

from dataclasses import replace

import numpy as np

from deciban.arrays import Bytes, Flags, Floats
from deciban.model import NgramTable
from deciban.tables.ngrams.exact import ExactRows
from deciban.training.counting.counts import Counts
from deciban.training.held_out.fold_counts import FoldCounts
from deciban.training.pruning.budget import most_useful, spellings_within
from deciban.training.pruning.quantizing import quantized
from deciban.training.recipes import Recipe
from deciban.training.weights.fitting import Weights, bands_of


def final_table(recipe: Recipe, counts: Counts, weights: Weights | None, unit: float) -> NgramTable:
    """Return the table of all the counts, in which an average text weighs `unit`."""
    counts.shrink()
    totals, budget = counts.totals, recipe.budget
    is_kept = totals >= recipe.least_total(unit)
    totals = totals[is_kept] / unit
    table = (replace(recipe, keep_spellings=False) if budget else recipe).compile(counts, unit)
    counts.shrink()
    assert isinstance(table.rows, ExactRows)
    rows = _weighed(table.rows, weights, is_kept, counts.vocabulary.sizes, totals)
    if budget is None:
        return replace(table, rows=rows)
    chosen = most_useful(rows, totals, budget)
    table = recipe.table_of(packed := quantized(rows, chosen))
    del rows
    if not recipe.keep_spellings:
        return table
    ids, room = np.flatnonzero(is_kept)[chosen.rows], budget.of(packed.n_classes)
    is_private = counts.spread.is_unsaved(len(is_kept), recipe.keep_spellings)
    ids = ids[np.argsort(is_private[ids], kind="stable")]
    spellings = spellings_within(counts.vocabulary, ids, room - packed.packed.nbytes)
    return replace(table, spellings=spellings, is_private=is_private[ids[: len(spellings)]])


def table_without(
    folds: FoldCounts, fold: int, is_wanted: Flags, weights: Weights | None
) -> NgramTable:
    """Return the table that has not seen a fold, good for the tokens that are wanted."""
    rest, recipe = folds.without([fold]), folds.recipe
    if recipe.tokenizer.conditioned:
        return folds.table(rest, is_wanted)
    totals = rest.margins.by_token
    is_kept = (totals > 0) & (is_wanted | bool(recipe.budget))  # All tokens compete for a budget.
    totals, rows = totals[is_kept] / folds.unit, folds.rows(rest, is_kept)
    del rest
    rows = _weighed(rows, weights, is_kept, folds.sizes, totals)
    if recipe.budget is None:
        return recipe.table_of(rows)
    chosen = most_useful(rows, totals, recipe.budget)
    return recipe.table_of(quantized(rows, chosen.where(is_wanted[is_kept][chosen.rows])))


def _weighed(
    rows: ExactRows, weights: Weights | None, is_kept: Flags, sizes: Bytes, totals: Floats
) -> ExactRows:
    return (
        rows if weights is None else weights.onto(rows, is_kept, bands_of(sizes[is_kept], totals))
    )
