import math
import pickle

import numpy as np
import pytest

from deciban import evidence as ev

# Each with its value at n = 9, W = 4.
DISCOUNTS = [
    (ev.NoDiscount(), 1),
    (ev.Normalize(), 9 / 4),
    (ev.Threshold(2), 9 / 4),
    (ev.Threshold(18), 1 / 2),
    (ev.Logarithmic(0.5), math.log(2)),
    (ev.Root(10), 1 / 10),
    (ev.Equicorrelated(0.25, scale=2), 2 / 3),
    (ev.PowerLaw(6, 0.5), 2),
    (ev.Threshold(18) * ev.Root(5) * ev.Normalize(), 9 / 40),
]


@pytest.mark.parametrize(("discount", "expected"), DISCOUNTS, ids=repr)
def test_formula_and_no_evidence(discount, expected):
    assert discount(9, 4) == pytest.approx(expected)
    assert discount([9, 0, 9, 0], [4, 4, 0, 0]) == pytest.approx([expected, 0, 0, 0])
    assert discount([[9], [3]], [4, 5, 6]).shape == (2, 3)
    assert discount(7) == discount(7, 7)


@pytest.mark.parametrize("discount", [d for d, _ in DISCOUNTS], ids=repr)
def test_pickling(discount):
    assert len({discount, pickle.loads(pickle.dumps(discount))}) == 1


def test_logarithmic_never_reverses_evidence():
    assert ev.Logarithmic(1)(3, [0.1, 1]).tolist() == [0, 0]


def test_discounts_are_frozen_and_brief():
    discount = ev.PowerLaw(np.float32(0.92), 0.62)
    assert repr(discount) == "PowerLaw(a=0.92, b=0.62)"
    assert ev.Root(2) != ev.Threshold(2)
    with pytest.raises(AttributeError):
        discount.a = 1


def test_a_function_written_for_single_numbers():
    def halve_short(n, total_weight):
        return 0.5 if n < 3 else 1 / math.sqrt(total_weight)

    assert (halve_short * ev.Root(2))([0, 2, 4]).tolist() == [0, 0.25, 0.25]


@pytest.mark.parametrize("value", [-1.0, np.nan, np.inf])
def test_a_function_that_misbehaves(value):
    with pytest.raises(ValueError, match=f"n=3, total_weight=3 is {value}"):
        ev.as_discount(lambda n, w: value)(3)


@pytest.mark.parametrize("value", [0.5, "root", ev.Normalize])
def test_not_a_discount(value):
    with pytest.raises(TypeError, match="such as Root"):
        ev.as_discount(value)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (ev.Root, [0], "k is 0; it must be greater than 0"),
        (ev.Root, [-2], "k is -2"),
        (ev.Root, [np.nan], "k is nan"),
        (ev.Threshold, ["20"], "m is '20'"),
        (ev.Logarithmic, [-1], "beta is -1"),
        (ev.Equicorrelated, [1.5], "rho is 1.5"),
        (ev.PowerLaw, [np.inf, 0.5], "a is inf"),
        (ev.PowerLaw, [1, -0.5], "b is -0.5"),
    ],
)
def test_bad_parameters(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(*arguments)
