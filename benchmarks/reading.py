"""Reading the files of the data folder."""

import json
import lzma
import random
from pathlib import Path


def read_records(path: Path) -> list[dict]:
    """Return the records of a ``.jsonl.xz`` file."""
    return [json.loads(line) for line in lzma.decompress(path.read_bytes()).splitlines()]


def shuffled_lines(data: Path, name: str) -> list[bytes]:
    """Return the lines of a language test set, in an order that is always the same."""
    files = sorted((data / "languages/test" / name).glob("*.xz"))
    lines = [line for file in files for line in lzma.decompress(file.read_bytes()).splitlines()]
    random.Random(0).shuffle(lines)
    return lines
