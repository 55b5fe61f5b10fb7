"""Time ``deciban detect`` on a large file of lines, beside a Python script that uses eldc.

    python benchmarks/command_line.py DATA            # speed, output included
    python benchmarks/command_line.py DATA --scale    # 200 MB and 2 GB: time and peak memory

DATA is the folder that holds ``languages/test/sentences``. Times are the CPU time of the whole
process, start-up included. Needs a Unix.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from reading import shuffled_lines

ELDC_SCRIPT = """
import json, sys, eldc
eldc.init()
eldc.set_scores(1)
with open(sys.argv[1], encoding="utf-8") as lines, open(1, "w", encoding="utf-8") as out:
    for line in lines:
        {}
"""
SCORED = "found = eldc.detect_details(line); score = found.scores.get(found.language, 0.0); "
ELDC_BODIES = {
    "label and score": SCORED + "out.write(f'{found.language}\\t{score:.4f}\\n')",
    "label only": "out.write(eldc.detect(line) + '\\n')",
    "JSON": SCORED + "out.write(json.dumps({'text': line[:-1], 'label': found.language, "
    "'score': score}, ensure_ascii=False) + '\\n')",
}
DETECT = [sys.executable, "-m", "deciban", "detect", "--lines"]


def write_lines(data: Path, path: Path, megabytes: int) -> int:
    """Fill a file with the shuffled test sentences, repeated, and return the number of lines."""
    lines = shuffled_lines(data, "sentences")
    block = b"\n".join(lines) + b"\n"
    repeats = max(1, round(megabytes * 1e6 / len(block)))
    with path.open("wb") as file:
        for _ in range(repeats):
            file.write(block)
    return repeats * len(lines)


def measure(command: list[str], output: Path, lines: int) -> tuple[float, float]:
    """Run a command, check that it answered every line, and return CPU seconds and peak MB."""
    with output.open("wb") as file:
        process = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    with output.open("rb") as file:
        answers = sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(1 << 20), b""))
    if status or answers != lines:
        raise SystemExit(f"{command}: status {status}, {answers} answers for {lines} lines")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def speed(data: Path, folder: Path, megabytes: int) -> None:
    source, output = folder / "lines.txt", folder / "answers"
    lines = write_lines(data, source, megabytes)
    commands = {
        "deciban detect --lines": DETECT,
        "deciban detect --lines --json": [*DETECT, "--json"],
    }
    for name, body in ELDC_BODIES.items():
        commands[f"eldc script, {name}"] = [sys.executable, "-c", ELDC_SCRIPT.format(body)]
    print(f"{lines:,} lines, {source.stat().st_size / 1e6:.0f} MB\n")
    print("| | CPU seconds | µs a line | Peak MB |\n|---|---|---|---|")
    for name, command in commands.items():
        seconds, peak = measure([*command, str(source)], output, lines)
        print(f"| {name} | {seconds:.2f} | {seconds / lines * 1e6:.2f} | {peak:.0f} |", flush=True)


def scale(data: Path, folder: Path, start_up: float) -> None:
    source, output = folder / "lines.txt", folder / "answers"
    print(f"Start-up, included below: {start_up:.2f} s\n")
    print("| MB | Lines | CPU seconds | Peak MB |\n|---|---|---|---|")
    for megabytes in (200, 2000):
        lines = write_lines(data, source, megabytes)
        seconds, peak = measure([*DETECT, str(source)], output, lines)
        size = source.stat().st_size / 1e6
        print(f"| {size:,.0f} | {lines:,} | {seconds:.2f} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--megabytes", type=int, default=500, help="size of the speed test's file")
    parser.add_argument("--scale", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for _ in range(2):  # the first run may compile
            start_up, _ = measure([*DETECT, "warm up"], folder / "answers", 1)
        if args.scale:
            scale(args.data, folder, start_up)
        else:
            speed(args.data, folder, args.megabytes)


if __name__ == "__main__":
    main()
