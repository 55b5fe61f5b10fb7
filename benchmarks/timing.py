"""Side-by-side timing, shared by the benchmarks."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """Return the result of one call, and its CPU seconds."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Run the contenders in turn, round after round, and return each one's least CPU seconds.

    Taking turns exposes all of them to the same spells of noise on a shared machine.
    """
    least = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.process_time()
            run()
            least[name] = min(least[name], time.process_time() - start)
    return least


def race_commands(
    commands: Mapping[str, Sequence[Any]], rounds: int, after: Callable[[], object] = lambda: None
) -> dict[str, float]:
    """Do as `race` with whole processes, and call `after` when each has ended."""
    least = dict.fromkeys(commands, float("inf"))
    for _ in range(rounds):
        for name, command in commands.items():
            start = sum(os.times()[2:4])
            ended = subprocess.run(command, capture_output=True, text=True)
            least[name] = min(least[name], sum(os.times()[2:4]) - start)
            if ended.returncode:
                raise SystemExit(f"{name} failed: {ended.stderr}")
            after()
    return least
