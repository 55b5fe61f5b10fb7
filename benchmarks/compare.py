"""Time this checkout beside another commit, and say whether their answers agree.

    python benchmarks/compare.py DATA COMMIT [--parts languages segment ...] [--quick]

COMMIT is anything that git can name, or a folder that holds another checkout. Each side runs in a
process of its own. They take turns on every job of `workloads.py`, and the least CPU time counts.
The exit status is 1 if an answer differs or, without --quick, a job is over 5% slower.
"""

import argparse
import functools
import multiprocessing
import os
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import workloads
from tables import print_header, print_row

ROOT = Path(__file__).resolve().parents[1]
ALLOWED_RATIO, TOLERANCE = 1.05, 1e-4


def checkout(name: str) -> Path:
    """Return a folder that holds a commit. It is kept in build/, with its compiled kernels."""
    if (Path(name) / "src/deciban").is_dir():
        return Path(name).resolve()
    git = functools.partial(subprocess.run, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    commit = git(["git", "rev-parse", "-q", "--verify", f"{name}^{{commit}}"]).stdout.strip()
    if not commit:
        raise SystemExit(f"{name} is neither a commit nor a folder that holds src/deciban")
    folder = ROOT / "build/commits" / commit
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            git(["git", "archive", "-o", f"{scratch}/tree.tar", commit], check=True)
            with tarfile.open(f"{scratch}/tree.tar") as archive:
                archive.extractall(f"{scratch}/tree", filter="data")
            Path(scratch, "tree").rename(folder)
    return folder


class Side:
    """A process that has imported one checkout's deciban."""

    def __init__(self, folder: Path) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.process = ProcessPoolExecutor(1, spawn, workloads.use, (folder / "src",))

    def call(self, function, *arguments):
        return self.process.submit(function, *arguments).result()


def agreement(ours: list[np.ndarray], theirs: list[np.ndarray]) -> str:
    """Compare labels and offsets exactly, and other numbers up to rounding."""
    gap = 0.0
    for one, other in zip(ours, theirs, strict=True):
        if one.shape != other.shape:
            return f"DIFFER: shapes {one.shape} and {other.shape}"
        if one.dtype.kind == "f":
            is_close = np.isclose(one, other, TOLERANCE, TOLERANCE, equal_nan=True)
            unequal = (one != other) & ~(np.isnan(one) & np.isnan(other))
            gap = max(gap, np.abs(one[unequal] - other[unequal]).max(initial=0))
        else:
            is_close = one == other
        if not is_close.all():
            size = f", by up to {gap:.1g}" * (one.dtype.kind == "f")
            return f"DIFFER: {(~is_close).sum():,} of {one.size:,}{size}"
    return f"within {gap:.0e}" if gap else "same"


def compare(sides: list[Side], job: str, rounds: int, seconds: float) -> tuple[float, float, str]:
    """Take turns for at least so many rounds and seconds. Return the least times, and a verdict."""
    verdict = agreement(*(side.call(workloads.answer, job) for side in sides))  # also warms up
    times: dict[Side, list[float]] = {side: [] for side in sides}
    while len(own := times[sides[0]]) < rounds or sum(own) < seconds:
        for side in sides[:: -1 if len(own) % 2 else 1]:
            times[side].append(side.call(workloads.seconds, job))
    return *map(min, times.values()), verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("commit")
    parser.add_argument("--parts", nargs="+", choices=workloads.PARTS, default=workloads.PARTS)
    parser.add_argument("--quick", action="store_true", help="small samples, for a rough look")
    parser.add_argument("--rounds", type=int, default=3, help="the fewest; short jobs get more")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    sides, failed = [Side(ROOT), Side(checkout(options.commit))], False
    seconds = 0.1 if options.quick else 1.0
    print_header("", "Here, ms", f"{options.commit}, ms", "Time here over there", "Answers")
    for part in options.parts:
        jobs, _ = (
            side.call(workloads.prepare, part, options.data, options.quick) for side in sides
        )
        for job in jobs:
            ours, theirs, verdict = compare(sides, job, options.rounds, seconds)
            is_slower = ours > ALLOWED_RATIO * theirs and not options.quick
            ratio = f"{ours / theirs:.2f}" + " SLOWER" * is_slower
            print_row(job, f"{1000 * ours:,.1f}", f"{1000 * theirs:,.1f}", ratio, verdict)
            failed |= is_slower or verdict.startswith("DIFFER")
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
