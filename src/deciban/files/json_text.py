"""JSON that every parser accepts."""

import base64
import json
import re
from typing import Any

_STRING_OR_NOT_FINITE = re.compile(r'("(?:[^"\\]++|\\.)*+")|-?Infinity|NaN')


def as_string(value: Any) -> str:
    """Spell dates, decimals and bytes, for which JSON has no type."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, default=as_string).encode


def standard(text: str) -> str:
    """Put null for the numbers that Python writes and JSON lacks.

    >>> standard('{"NaN": [NaN, -Infinity, 1.10]}')
    '{"NaN": [null, null, 1.10]}'
    """
    if "NaN" not in text and "Infinity" not in text:
        return text
    return _STRING_OR_NOT_FINITE.sub(lambda match: match[1] or "null", text)


def to_json(value: Any) -> str:
    """Spell a value as one line of JSON."""
    return standard(_encode(value))
