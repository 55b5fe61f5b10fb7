"""Discounts: the factor d in ``log odds = log prior odds + d * sum(weight * log ratio)``.

`Normalize`, `Threshold` and `Logarithmic` discount scarce evidence (Kovalenko and Srihari).
`Root` (Kochanski), `Equicorrelated` and `PowerLaw` discount dependent evidence.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deciban.arrays import Floats, as_non_negative, as_parameter

DiscountFunction = Callable[[float, float], float]


_POSITIVE = {"low": 0.0, "high": math.inf, "closed": False}
_FRACTION = {"low": 0.0, "high": 1.0, "closed": True}


@dataclass(frozen=True, repr=False)
class Discount(ABC):
    """A factor on the summed evidence, given the number of items and their total weight.

    Discounts are immutable and hashable, and ``a * b`` applies both.

    Examples
    --------
    >>> both = Threshold(20) * Root(2)
    >>> both
    Threshold(m=20) * Root(k=2)
    >>> both([0, 10, 40]).tolist()
    [0.0, 0.25, 0.5]
    """

    def __post_init__(self) -> None:
        for spec in fields(self):
            if spec.metadata:
                name = f"{type(self).__name__}'s {spec.name}"
                value = as_parameter(getattr(self, spec.name), name, **spec.metadata)
                object.__setattr__(self, spec.name, value)

    def __call__(self, n: ArrayLike, total_weight: ArrayLike | None = None) -> Floats:
        """Return d, which is 0 wherever there are no items or they weigh nothing.

        Parameters
        ----------
        n : array-like
            Numbers of items.
        total_weight : array-like, optional
            The sums of their weights; `n` by default.
        """
        count = weight = as_non_negative(n, "n")
        if total_weight is not None:
            weight = as_non_negative(total_weight, "total_weight")
            if weight.shape != count.shape:
                count, weight = np.broadcast_arrays(count, weight)
        present = (count > 0) & (weight > 0)
        factor = np.zeros(count.shape)
        factor[present] = self._factor(count[present], weight[present])
        return factor

    @abstractmethod
    def _factor(self, n: Floats, total_weight: Floats) -> Floats | float:
        """Return d for vectors of positive counts and weights."""

    def __mul__(self, other: "Discount | DiscountFunction") -> "Discount":
        if not callable(other):
            return NotImplemented
        return Product((self, as_discount(other)))

    def __rmul__(self, other: DiscountFunction) -> "Discount":
        if not callable(other):
            return NotImplemented
        return Product((as_discount(other), self))

    def __repr__(self) -> str:
        values = (f"{spec.name}={getattr(self, spec.name):.4g}" for spec in fields(self))
        return f"{type(self).__name__}({', '.join(values)})"


@dataclass(frozen=True, repr=False)
class NoDiscount(Discount):
    """d = 1: plain naive Bayes."""

    def _factor(self, n: Floats, total_weight: Floats) -> float:
        return 1.0


@dataclass(frozen=True, repr=False)
class Normalize(Discount):
    """d = n / W: rescale the weights so that they average 1."""

    def _factor(self, n: Floats, total_weight: Floats) -> Floats:
        return n / total_weight


@dataclass(frozen=True, repr=False)
class Threshold(Discount):
    """d = n / max(m, W): distrust a verdict until its items weigh `m` in all.

    This contains `Normalize`, so it exceeds 1 when the weights are small.
    """

    m: float = field(metadata=_POSITIVE)

    def _factor(self, n: Floats, total_weight: Floats) -> Floats:
        return n / np.maximum(self.m, total_weight)


@dataclass(frozen=True, repr=False)
class Logarithmic(Discount):
    """d = beta ln W: credibility grows with the total weight, without limit.

    Below W = 1 the logarithm would reverse the evidence, so d is 0 there.
    """

    beta: float = field(metadata=_POSITIVE)

    def _factor(self, n: Floats, total_weight: Floats) -> Floats:
        return self.beta * np.log(np.maximum(total_weight, 1))


@dataclass(frozen=True, repr=False)
class Root(Discount):
    """d = 1 / k: the k-th root of the likelihood ratio, when one item in `k` is independent."""

    k: float = field(metadata=_POSITIVE)

    def _factor(self, n: Floats, total_weight: Floats) -> float:
        return 1 / self.k


@dataclass(frozen=True, repr=False)
class Equicorrelated(Discount):
    """d = scale / (1 + rho (n - 1)): every pair of items has the correlation `rho`."""

    rho: float = field(metadata=_FRACTION)
    scale: float = field(default=1.0, metadata=_POSITIVE)

    def _factor(self, n: Floats, total_weight: Floats) -> Floats:
        return self.scale / (1 - self.rho + self.rho * n)


@dataclass(frozen=True, repr=False)
class PowerLaw(Discount):
    """d = a n^-b: a root that grows with the length, so that n items count as a n^(1-b).

    `b` runs from 0, a constant root, to 1, where only the mean of the evidence matters.
    """

    a: float = field(metadata=_POSITIVE)
    b: float = field(metadata=_FRACTION)

    def _factor(self, n: Floats, total_weight: Floats) -> Floats:
        return self.a * n**-self.b


@dataclass(frozen=True, repr=False)
class Product(Discount):
    """Several discounts multiplied together, as made by ``a * b``."""

    factors: tuple[Discount, ...]

    def __post_init__(self) -> None:
        flat: list[Discount] = []
        for factor in map(as_discount, self.factors):
            flat.extend(factor.factors if isinstance(factor, Product) else [factor])
        object.__setattr__(self, "factors", tuple(flat))

    def _factor(self, n: Floats, total_weight: Floats) -> Floats | float:
        return math.prod(factor._factor(n, total_weight) for factor in self.factors)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))


@dataclass(frozen=True, repr=False)
class Custom(Discount):
    """A user's ``function(n, total_weight)``, called with two positive numbers at a time."""

    function: DiscountFunction

    def _factor(self, n: Floats, total_weight: Floats) -> Floats:
        pairs = list(zip(n.tolist(), total_weight.tolist(), strict=True))
        values = {pair: self._checked(*pair) for pair in dict.fromkeys(pairs)}
        return np.array([values[pair] for pair in pairs])

    def _checked(self, n: float, total_weight: float) -> float:
        name = f"the discount {self!r} at n={n:g}, total_weight={total_weight:g}"
        return as_non_negative(self.function(n, total_weight), name).item()

    def __repr__(self) -> str:
        return f"Custom({getattr(self.function, '__name__', type(self.function).__name__)})"


def as_discount(discount: Discount | DiscountFunction | None) -> Discount:
    """Return a `Discount` for one, for None (no discount) or for a ``function(n, total_weight)``.

    >>> as_discount(lambda n, total_weight: min(1, 5 / n))([1, 10]).tolist()
    [1.0, 0.5]
    """
    if discount is None:
        return NoDiscount()
    if isinstance(discount, Discount):
        return discount
    if isinstance(discount, type) or not callable(discount):
        raise TypeError(
            f"discount is {discount!r}; it must be a discount such as Root(2) or Normalize(), "
            "a function of (n, total_weight), or None"
        )
    return Custom(discount)


#: The discounts that a name and some numbers describe, in a file or on the command line.
KINDS: dict[str, type[Discount]] = {
    kind.__name__: kind
    for kind in (NoDiscount, Normalize, Threshold, Logarithmic, Root, Equicorrelated, PowerLaw)
}


def discount_to_dict(discount: Discount) -> dict[str, Any]:
    """Describe a discount with JSON's types. One that contains a user's code is refused.

    >>> discount_to_dict(Root(10))
    {'kind': 'Root', 'k': 10.0}
    """
    if isinstance(discount, Product):
        return {"kind": "Product", "factors": [discount_to_dict(d) for d in discount.factors]}
    if type(discount) not in KINDS.values():
        raise ValueError(
            f"the discount {discount!r} is code, which cannot be stored; save with one of "
            f"{', '.join(KINDS)}, and apply your own again after loading"
        )
    return {"kind": type(discount).__name__, **asdict(discount)}


def discount_from_dict(description: object) -> Discount:
    """Rebuild what `discount_to_dict` described. Anything else raises a ValueError."""
    match description:
        case {"kind": "Product", "factors": [_, *_] as factors, **extra} if not extra:
            return Product(tuple(map(_single_from_dict, factors)))
    return _single_from_dict(description)


def _single_from_dict(description: object) -> Discount:
    match description:
        case {"kind": str(name), **parameters} if name in KINDS:
            expected = [spec.name for spec in fields(KINDS[name])]
            if set(parameters) != set(expected):
                raise ValueError(f"{name} has the parameters {expected}, not {list(parameters)}")
            return KINDS[name](**{key: parameters[key] for key in expected})
    raise ValueError(
        f"{description!r:.80} is not a discount; its kind must be one of {', '.join(KINDS)}, "
        "or a Product of them"
    )
