"""Carrying weights over to counts that have grown, when the texts they were fitted on are gone."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from deciban.arrays import Flags, Floats, Int64s
from deciban.text.index import UNKNOWN, KeyIndex
from deciban.training.counting.counts import Counts
from deciban.training.recipes import Recipe
from deciban.training.smoothing.methods import Margins
from deciban.training.weights.descent import LEAST_WEIGHT
from deciban.training.weights.fitting import Weights, bands_of, count_corrected


def carried(
    weights: Weights | None,
    means: Floats | None,
    columns: Int64s,
    recipe: Recipe,
    counts: Counts,
    unit: float,
) -> Weights:
    """Return weights for every token and class of the counts. New ones start as their bands.

    `columns` are the places of the earlier classes, and `means` their earlier `mean_factors`.
    Without earlier weights, all are new.
    """
    ids, n_classes = counts.commonest_first(), len(counts.labels)
    weights = weights or Weights.blank(ids[:0], counts.vocabulary.keys[:0], 0, len(columns))
    keys = counts.vocabulary.keys[ids]
    earlier = KeyIndex(weights.keys).find(keys)
    corrected = earlier[: count_corrected(counts.totals / unit, n_classes)]
    corrected = np.where(corrected < len(weights.corrections), corrected, UNKNOWN)
    corrections = np.zeros((len(corrected), n_classes), np.float32)
    rows = np.flatnonzero(corrected != UNKNOWN)
    corrections[np.ix_(rows, columns)] = weights.corrections[corrected[rows]]
    # What is appended to each array stands at `UNKNOWN`, which is -1.
    tokens = np.append(weights.tokens, np.float32(1))[earlier]
    tokens[: len(corrected)] = np.maximum(tokens[: len(corrected)], LEAST_WEIGHT)
    progress = weights.progress._replace(
        tokens=np.append(weights.progress.tokens, np.float32(0))[earlier],
        corrections=np.append(weights.progress.corrections, np.float32(0))[corrected],
    )
    moved = Weights(ids, keys, weights.bands, np.zeros(n_classes), tokens, corrections, progress)

    # An earlier class keeps its standing among the earlier ones. A new one starts level with them.
    offsets = -mean_factors(moved, recipe, counts, unit, np.ones(n_classes, bool))
    if means is not None:
        now = mean_factors(moved, recipe, counts, unit, np.isin(np.arange(n_classes), columns))
        own = weights.offsets + means - now[columns]
        offsets[columns] = own + np.mean(offsets[columns] - own)
    return replace(moved, offsets=offsets - offsets.mean())


def mean_factors(
    weights: Weights, recipe: Recipe, counts: Counts, unit: float, is_mixed: Flags
) -> Floats:
    """Return each class's mean weighted log factor on new text from an even mix of some classes.

    Each counted token stands for new text, and is scored by the counts without it.
    """
    matrix, totals = counts.matrix, counts.totals - unit
    totals *= totals >= max(recipe.least_total(unit), 0)
    scales = recipe.smoother.independent(Margins.of(matrix)._replace(by_token=totals))
    worth = weights.bands[bands_of(counts.vocabulary.sizes, totals / unit)] * (totals > 0)
    worth[weights.ids] *= weights.tokens
    by_class = worth @ matrix
    is_mixed = is_mixed & (by_class > 0)
    mix = is_mixed / np.where(is_mixed, by_class * is_mixed.sum(), 1)
    rows = np.repeat(np.arange(len(totals)), np.diff(matrix.indptr))
    own = matrix.data * worth[rows] * mix[matrix.indices]
    others = np.bincount(rows, own, len(totals))[rows] - own
    fewer = csr_array(((matrix.data - unit).clip(0), matrix.indices, matrix.indptr), matrix.shape)
    terms = others * scales.rows(matrix)[0] + own * scales.rows(fewer)[0]
    return np.bincount(matrix.indices, terms, matrix.shape[1]) + scales.base
