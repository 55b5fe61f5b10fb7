"""Messages, JSON and progress for the person at the terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# What a terminal acts on, breaks a line at or reorders text by, apart from tab and line feed.
_ACTIVE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)


def defused(lines: str) -> str:
    r"""Spell out control characters, keeping tabs and line feeds. JSON keeps its meaning.

    >>> print(defused("\x1b[2Jgone"))
    \u001b[2Jgone
    """
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", lines)


def printable(value: object) -> str:
    """Spell a label, file name or text on one line that a terminal will only display."""
    return defused(str(value)).replace("\t", r"\t").replace("\n", r"\n")


def note(message: str) -> None:
    """Tell the user something on standard error."""
    print(f"deciban: {defused(message)}", file=sys.stderr)


def print_json(value: Any) -> None:
    """Print a value as one line of JSON."""
    print(defused(json.dumps(value, ensure_ascii=False)))


@contextmanager
def progress(task: str, *, shown: bool = True) -> Iterator[Callable[[int], object]]:
    """Show a count of texts on a terminal once the work has lasted a second."""
    if not (shown and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(desc=task, unit=" texts", unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update
