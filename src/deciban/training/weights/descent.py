"""The kernel that scores examples out of fold and moves token weights down the log loss."""

import math

import numpy as np

from deciban._jit import Struct, address, inline, kernel, prefetch, tail
from deciban._jit.vectors import load, store, total
from deciban.arrays import Bytes, Float32s, Floats, Int32s, Int64s
from deciban.training.held_out.bags import Bags, unpack

#: The band of a token that a fold's table does not know.
UNSEEN = 0
#: Rows are read this many values at a time, so the arrays that hold them need as many to spare.
LANES = 8

_AHEAD = 8
# An example that is already this sure of the truth has too little to teach to be worth the time.
_SETTLED = 0.995
# Added to AdaGrad's sum of squares, so that a token's first small gradients stay small steps.
_INERTIA = np.float32(0.3)
#: A correction is stored inside the weighted factor, so its token must keep some weight.
LEAST_WEIGHT = 0.2


class Problem(Struct):
    """Examples as bags of tokens, a table for each fold, and the parameters being fitted.

    A token's factor in a fold is ``band weight * weight * (row + base) + correction``.
    """

    n_classes: int
    n_tokens: int
    n_entries: int
    n_bands: int
    n_corrected: int  # the first tokens have corrections
    log_priors: Floats  # by league and class
    leagues: Int64s  # by class
    scale: float  # the discount is a power law
    exponent: float

    bags: Bags  # by example
    labels: Int64s
    folds: Int64s
    importance: Floats

    rows: Int64s  # by token, into `columns` and a fold's `factors`
    columns: Int32s
    factors: Float32s  # by fold and entry
    bases: Float32s  # by fold and class
    bands: Bytes  # by fold and token

    band_weights: Floats
    weights: Float32s
    corrections: Float32s
    band_squares: Floats
    weight_squares: Float32s
    correction_squares: Float32s

    band_rate: float
    weight_rate: float
    correction_rate: float
    has_corrections: int
    scratch: Float32s  # a value by class
    band_slopes: Floats


# Left to itself, the compiler takes 32 values at a time and the rest singly: slow for 50 classes.
@inline
def _add_scaled(target: Float32s, source: Float32s, scale: float, count: int) -> None:
    """Add `scale` times a row to another, running on to the end of the last vector."""
    for k in range(0, count, LANES):
        store(target, k, load(source, k, LANES) * scale + load(target, k, LANES))


@inline
def _dot(padded: Float32s, row: Float32s, count: int) -> float:
    """Return the dot product of two rows, of which the first is zero past its end."""
    sums = load(padded, 0, LANES) * 0
    for k in range(0, count, LANES):
        sums = load(padded, k, LANES) * load(row, k, LANES) + sums
    return total(sums)


@inline
def _add_up(problem: Problem, example: int, count: int, totals: Floats) -> None:
    """Leave an unpacked example's sums in the scratch row, and its n and weight in `totals`."""
    width, fold, sums = problem.n_classes, problem.folds[example], problem.scratch
    factors = tail(problem.factors, fold * problem.n_entries)
    bands = tail(problem.bands, fold * problem.n_tokens)
    tokens, multiples, rows = problem.bags.tokens, problem.bags.multiples, problem.rows
    weights, corrections = problem.weights, problem.corrections
    n_corrected = problem.n_corrected * problem.has_corrections
    for column in range(width):
        sums[column] = 0
    n = total_weight = 0.0
    for i in range(count):
        far, near = tokens[min(i + 2 * _AHEAD, count - 1)], tokens[min(i + _AHEAD, count - 1)]
        prefetch(address(rows, far))
        prefetch(address(bands, far))
        prefetch(address(weights, far))
        prefetch(address(factors, rows[near]))
        prefetch(address(factors, rows[near + 1] - 1))
        if near < n_corrected:
            prefetch(address(corrections, near * width))
            prefetch(address(corrections, near * width + width - 1))
        if rows[near + 1] - rows[near] < width:
            prefetch(address(problem.columns, rows[near]))
        token, multiple = tokens[i], multiples[i]
        if bands[token] == UNSEEN:
            continue
        weight = np.float32(problem.band_weights[bands[token]]) * weights[token] * multiple
        n += multiple
        total_weight += weight
        row, length = tail(factors, rows[token]), rows[token + 1] - rows[token]
        if length == width:
            _add_scaled(sums, row, weight, width)
        else:
            columns = tail(problem.columns, rows[token])
            for k in range(length):
                sums[columns[k]] += weight * row[k]
        if token < n_corrected:
            _add_scaled(sums, tail(corrections, token * width), multiple, width)
    for column in range(width):
        sums[column] += total_weight * problem.bases[fold * width + column]
    for column in range(width, width + LANES):
        sums[column] = 0
    totals[0], totals[1] = n, total_weight


@inline
def _to_errors(problem: Problem, example: int, n: float) -> bool:
    """Turn the scratch row from sums into the loss's slope by each. Say if it is worth a step."""
    width, row = problem.n_classes, problem.scratch
    discount = problem.scale * max(n, 1.0) ** -problem.exponent
    label = problem.labels[example]
    log_prior = tail(problem.log_priors, problem.leagues[label] * width)
    highest = -np.inf
    for column in range(width):
        highest = max(highest, log_prior[column] + discount * row[column])
    mass = 0.0
    for column in range(width):
        row[column] = math.exp(max(log_prior[column] + discount * row[column] - highest, -30))
        mass += row[column]
    is_settled = row[label] > _SETTLED * mass
    row[label] -= mass
    for column in range(width):
        row[column] *= problem.importance[example] * discount / mass
    return not is_settled


@inline
def _step(problem: Problem, example: int, count: int) -> None:
    """Take one AdaGrad step, given the slopes in the scratch row."""
    width, fold, errors = problem.n_classes, problem.folds[example], problem.scratch
    factors = tail(problem.factors, fold * problem.n_entries)
    bands, rows = tail(problem.bands, fold * problem.n_tokens), problem.rows
    base_slope = square = np.float32(0)
    for column in range(width):
        base_slope += errors[column] * problem.bases[fold * width + column]
        square += errors[column] * errors[column]
    tokens, multiples = problem.bags.tokens, problem.bags.multiples
    weights, squares = problem.weights, problem.weight_squares
    weight_rate, correction_rate = (
        np.float32(problem.weight_rate),
        np.float32(problem.correction_rate),
    )
    for i in range(count):
        token, multiple = tokens[i], multiples[i]
        if bands[token] == UNSEEN:
            continue
        slope, row, length = base_slope, tail(factors, rows[token]), rows[token + 1] - rows[token]
        if length == width:
            slope += _dot(errors, row, width)
        else:
            columns = tail(problem.columns, rows[token])
            for k in range(length):
                slope += errors[columns[k]] * row[k]
        slope *= multiple
        if problem.band_rate:
            problem.band_slopes[bands[token]] += slope
            continue
        squares[token] += slope * slope
        change = weight_rate * slope / np.sqrt(squares[token] + _INERTIA)
        is_corrected = token < problem.n_corrected
        weights[token] = max(weights[token] - change, np.float32(LEAST_WEIGHT * is_corrected))
        if is_corrected:
            problem.correction_squares[token] += square * multiple * multiple
            size = (
                correction_rate * multiple / np.sqrt(problem.correction_squares[token] + _INERTIA)
            )
            _add_scaled(tail(problem.corrections, token * width), errors, -size, width)
    for band in range(problem.n_bands if problem.band_rate else 0):
        band_slope = problem.band_slopes[band] * problem.band_weights[band]
        if band_slope:
            problem.band_squares[band] += band_slope * band_slope
            root = math.sqrt(problem.band_squares[band] + 1)
            problem.band_weights[band] *= math.exp(-problem.band_rate * band_slope / root)
            problem.band_slopes[band] = 0


@kernel
def score(problem: Problem, examples: Int64s, count: int, sums: Floats, totals: Floats) -> None:
    """Write each example's sums, and in `totals` its n and total weight."""
    width = problem.n_classes
    for turn in range(count):
        example = examples[turn]
        _add_up(problem, example, unpack(problem.bags, example), tail(totals, 2 * turn))
        for column in range(width):
            sums[turn * width + column] = problem.scratch[column]


@kernel
def learn(problem: Problem, examples: Int64s, count: int, totals: Floats) -> None:
    """Take a step for each example in turn: of the bands if they have a rate, else of the tokens.

    `totals` is room for two numbers.
    """
    for turn in range(count):
        example = examples[turn]
        length = unpack(problem.bags, example)
        _add_up(problem, example, length, totals)
        if _to_errors(problem, example, totals[0]):
            _step(problem, example, length)
