"""How many items of a correlated series are worth one independent item."""

import numpy as np
from numpy.typing import ArrayLike

from deciban.evidence.checks import Floats, as_finite


def dependence(series: ArrayLike) -> float:
    """Estimate k, the number of neighbouring items that carry one item's worth of evidence.

    This is the integrated autocorrelation time, 1 + 2 sum(rho_lag): k for frames repeated k times
    and (1 + rho) / (1 - rho) for AR(1) frames. Use it as ``Root(k)``. The sum ends where it turns
    to noise, by Geyer's initial monotone sequence. Expect 20% precision from about 1,000 k items.

    Parameters
    ----------
    series : array-like of shape (n,) or (n, n_features)
        Log ratios or frames, in order. The features of a frame count equally.

    Returns
    -------
    float
        From 1 to n. Negative correlation earns no bonus, and a constant series is one item.

    Examples
    --------
    >>> frames = np.repeat(np.random.default_rng(0).normal(size=5000), 10)
    >>> round(dependence(frames))
    10
    """
    values = as_finite(series, "series")
    if values.ndim not in (1, 2):
        raise ValueError(f"series has shape {values.shape}; give one number or one row per item")
    n = len(values)
    if n < 2:
        return 1.0
    columns = values.reshape(n, -1).T
    correlations = np.zeros(n)
    for column in columns:
        correlations += _autocorrelation(column)
    if correlations[0] == 0:
        return float(n)
    pairs = correlations[: n - n % 2].reshape(-1, 2).sum(axis=1) / correlations[0]
    pairs = np.minimum.accumulate(pairs)
    pairs = pairs[pairs > 0]
    # Centring on the sample mean takes about k / n from the correlation at every lag summed.
    lags = 4 * len(pairs) - 1
    return float(np.clip((2 * pairs.sum() - 1) * (1 + lags / n), 1, n))


def effective_count(series: ArrayLike) -> float:
    """Estimate how many independent items a correlated series is worth: n / `dependence`.

    >>> effective_count([0.7] * 50)
    1.0
    """
    values = as_finite(series, "series")
    k = dependence(values)
    return len(values) / k


def _autocorrelation(values: Floats) -> Floats:
    """Return the correlation at every lag, or zeros if the values differ only by rounding."""
    n = len(values)
    scaled = values / (np.abs(values).max() or 1)
    if np.ptp(scaled) < 1e-13:
        return np.zeros(n)
    size = 1 << (2 * n - 1).bit_length()
    power = np.abs(np.fft.rfft(scaled - scaled.mean(), size)) ** 2
    covariances = np.fft.irfft(power, size)[:n]
    return covariances / covariances[0]
