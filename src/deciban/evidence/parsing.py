"""Discounts as users write them."""

import re
from functools import reduce
from operator import mul

from deciban.evidence.discounts import KINDS, Discount

_KINDS = {name.lower(): kind for name, kind in KINDS.items()}


def parse_discount(value: str) -> Discount:
    """Parse a discount as Python spells it.

    >>> parse_discount("threshold(20) * PowerLaw(a=0.9, b=0.6)")
    Threshold(m=20) * PowerLaw(a=0.9, b=0.6)
    """
    try:
        return reduce(mul, map(_factor, value.replace(" ", "").split("*")))
    except (TypeError, ValueError) as error:
        kinds = ", ".join(KINDS)
        raise ValueError(
            f"{value!r} is not a discount ({error}); write one of {kinds} with its parameters, "
            "such as 'Root(4)' or 'Threshold(20)*Root(2)'"
        ) from None


def _factor(spelling: str) -> Discount:
    match = re.fullmatch(r"(\w+)(?:\((.*)\))?", spelling)
    if not match or match[1].lower() not in _KINDS:
        raise ValueError("unknown kind")
    arguments = [argument.rpartition("=") for argument in (match[2] or "").split(",") if argument]
    positional = [float(number) for name, _, number in arguments if not name]
    named = {name: float(number) for name, _, number in arguments if name}
    return _KINDS[match[1].lower()](*positional, **named)
