"""How well texts of each class usually fit it, which lets a model answer "none of these"."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deciban.arrays import Floats, Int64s, check_range, checked

_LEAST_VARIANCE = 1e-12
# A class's own texts outweigh the pooled estimate once it has about this many.
_PRIOR_TEXTS = 5


@dataclass(frozen=True, eq=False)
class Typicality:
    """The normal distribution of a text's fit per token read, under each class.

    Its variance is ``between + within / tokens``: texts differ, and short ones are noisy besides.
    Each attribute has a value per class.
    """

    mean: Floats
    between: Floats
    within: Floats

    def __post_init__(self) -> None:
        for name in ("mean", "between", "within"):
            values = checked(name, getattr(self, name), np.float64, (len(self.mean),))
            object.__setattr__(self, name, values)
        check_range("between", self.between, _LEAST_VARIANCE, np.inf)
        check_range("within", self.within, 0, np.inf)

    def deviation(self, fit: Floats, read: Floats, classes: Int64s) -> Floats:
        """Return by how many standard deviations each text fits a class worse than is usual."""
        spread = np.sqrt(self.between[classes] + self.within[classes] / read)
        return (self.mean[classes] - fit / read) / spread

    @classmethod
    def fit(
        cls, fit: ArrayLike, read: ArrayLike, labels: ArrayLike, n_classes: int
    ) -> "Typicality":
        """Estimate the distributions from held-out texts of many lengths.

        Parameters
        ----------
        fit, read : array-like of shape (n_texts,)
            Each text's `FIT` for its own class and its `READ`, summed over the model's tables.
        labels : array-like of shape (n_texts,)
            Each text's class, as a column.
        """
        from scipy.optimize import nnls

        has_tokens = np.asarray(read) > 0
        tokens, column = np.asarray(read)[has_tokens], np.asarray(labels)[has_tokens]
        rate = np.asarray(fit)[has_tokens] / tokens

        def by_class(values: Floats, weights: Floats) -> Floats:
            prior = _PRIOR_TEXTS * weights.mean()
            own = np.bincount(column, values * weights, n_classes)
            pooled = np.average(values, weights=weights)
            return (own + prior * pooled) / (np.bincount(column, weights, n_classes) + prior)

        terms = np.column_stack([np.ones_like(rate), 1 / tokens])
        variance = np.ones_like(rate)
        for _ in range(3):  # each round weighs texts by the last one's variances
            mean = by_class(rate, 1 / variance)
            squares = (rate - mean[column]) ** 2
            shape = nnls(terms / variance[:, None], squares / variance)[0] + _LEAST_VARIANCE
            variance = terms @ shape
        scale = by_class(squares / variance, np.ones_like(rate))
        return cls(mean, np.maximum(scale * shape[0], _LEAST_VARIANCE), scale * shape[1])
