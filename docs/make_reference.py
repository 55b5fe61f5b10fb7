"""Write reference.md from the docstrings. A test checks that it is up to date.

python docs/make_reference.py
"""

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from docstring_parser import DocstringStyle, parse

MODULES = [
    "deciban",
    *(
        f"deciban.{name}"
        for name in ("training", "evidence", "model", "report", "distributed", "serve")
    ),
]
PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Reference

Every public name, from its docstring. `help()` shows the examples too."""


def reference() -> str:
    """Return the page. A name that several modules export is under the first."""
    parts, seen = [OPENING], {"__version__"}
    for module in map(importlib.import_module, MODULES):
        parts.append(f"## `{module.__name__}`")
        for name in sorted(set(module.__all__) - seen, key=lambda name: (name.lower(), name)):
            parts += _entry(name, getattr(module, name))
        seen |= set(module.__all__)
    return "\n\n".join(parts) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if not (inspect.isclass(value) or inspect.isroutine(inspect.unwrap(value))):
        yield f"A `{type(value).__name__}`."
        return
    yield f"`{name}{_signature(value)}`"
    yield from _described(value)
    for member, own in _members(value) if inspect.isclass(value) else ():
        is_property = isinstance(own, property | cached_property)
        yield f"#### `{name}.{member}{'' if is_property else _signature(getattr(value, member))}`"
        yield from _described(own if is_property else getattr(value, member))


def _members(kind: type) -> list[tuple[str, Any]]:
    """Return the documented methods and properties that are deciban's own."""
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("deciban")]
    members = {name: value for base in own for name, value in vars(base).items()}
    return [
        (name, value)
        for name, value in sorted(members.items())
        if not name.startswith(("_", "set_"))
        and (inspect.isroutine(value) or isinstance(value, property | cached_property))
        and value.__doc__
    ]


def _signature(value: Any) -> str:
    if inspect.isclass(value) and issubclass(value, Exception):
        return ""
    kept = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(value).parameters.values()
        if each.name != "self"
    ]
    return re.sub(r"=<[^>]*>", "=...", str(inspect.Signature(kept)))


def _described(value: Any) -> Iterator[str]:
    parsed = parse(value.__doc__ or "", DocstringStyle.NUMPYDOC)
    yield from filter(None, [(parsed.description or "").partition(">>>")[0].strip()])
    rows = [(f"`{each.arg_name}`", each) for each in parsed.params]
    rows += [("Returns", each) for each in parsed.many_returns]
    rows += [("Raises", each) for each in parsed.raises]
    if rows:
        yield "\n".join(
            f"- {title}{f' ({_type_of(own)})' * bool(own.type_name)}"
            + f": {' '.join((own.description or '').split())}" * bool(own.description)
            for title, own in rows
        )


def _type_of(entry: Any) -> str:
    return re.sub(r", default[= ].*", "", entry.type_name or "")  # The signature has it.


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
