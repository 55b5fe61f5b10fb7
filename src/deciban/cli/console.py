"""Messages, JSON and progress for the person at the terminal."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from deciban.report.escaping import defused


def note(message: str) -> None:
    """Tell the user something on standard error."""
    print(f"deciban: {defused(message)}", file=sys.stderr)


def print_json(value: Any) -> None:
    """Print a value as one line of JSON."""
    print(defused(json.dumps(value, ensure_ascii=False)))


@contextmanager
def progress(
    task: str, *, total: int | None = None, shown: bool = True
) -> Iterator[Callable[[int], object]]:
    """Show a count of texts on a terminal once the work has lasted a second."""
    if not (shown and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(desc=task, total=total, unit=" texts", unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update
