"""Time splitting a gzipped WET file by language, beside the same script on warcio and a peer.

    python benchmarks/crawl.py DATA

DATA is the folder that holds ``languages/test/sentences``. Times are the CPU time of the whole
process, start-up and output included. Needs a Unix.
"""

import argparse
import gzip
import lzma
import random
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

from timing import race_commands
from xopen import xopen

PEER_SCRIPT = """
import json, os, sys
from warcio import ArchiveIterator
from xopen import xopen
source, template, peer = sys.argv[1:]
level = 6 if template.endswith(".gz") else 3
os.makedirs(os.path.dirname(template))
if peer == "eldc":
    import eldc
    eldc.init()
    eldc.set_scores(1)
    def detect(text):
        found = eldc.detect_details(text)
        return found.language, found.scores.get(found.language, 0.0)
else:
    import pycld2
    def detect(text):
        try:
            return pycld2.detect(text, isPlainText=True)[2][0][1:3]
        except pycld2.error:  # It refuses control characters.
            return "un", 0
files = {}
with open(source, "rb") as stream:
    for record in ArchiveIterator(stream):
        if record.rec_type != "conversion":
            continue
        text, field = record.content_stream().read().decode(), record.rec_headers.get_header
        label, score = detect(text)
        if label not in files:
            files[label] = xopen(template.format(label=label), "wb", level, threads=0)
        row = {"url": field("WARC-Target-URI"), "date": field("WARC-Date"),
               "record_id": field("WARC-Record-ID"), "text": text, "label": label,
               "score": score}
        files[label].write((json.dumps(row, ensure_ascii=False) + "\\n").encode())
for file in files.values():
    file.close()
"""
# eldc is the fastest peer, and reads only the start of a text. pycld2 is the fastest that reads on.
PEERS = "eldc", "pycld2"
# Roughly the web's shares, in pages per hundred. The other languages share the rest equally.
SHARES = {"en": 44, "ru": 6, "de": 5, "ja": 5, "zh": 5, "es": 4, "fr": 4, "it": 2, "pt": 2}


def write_crawl(data: Path, path: Path, pages: int, mean_bytes: int) -> int:
    """Write pages of one language each as Common Crawl does, and return the bytes of text."""
    sentences = {
        file.name.partition(".")[0]: lzma.decompress(file.read_bytes()).splitlines()
        for file in sorted((data / "languages/test/sentences").glob("*.txt.xz"))
    }
    rest = (100 - sum(SHARES.values())) / (len(sentences) - len(SHARES))
    weights, draw, total = [SHARES.get(tag, rest) for tag in sentences], random.Random(0), 0
    with path.open("wb") as file:
        for number, own in enumerate(draw.choices(list(sentences.values()), weights, k=pages)):
            text, size = bytearray(), draw.expovariate(1 / mean_bytes)
            while len(text) <= size:
                text += draw.choice(own) + b"\n"
            fields = {
                "WARC-Type": "conversion",
                "WARC-Target-URI": f"https://example.org/pages/{number}",
                "WARC-Date": "2025-01-13T09:12:45Z",
                "WARC-Record-ID": f"<{uuid.UUID(int=draw.getrandbits(128)).urn}>",
                "WARC-Refers-To": f"<{uuid.UUID(int=draw.getrandbits(128)).urn}>",
                "Content-Type": "text/plain",
                "Content-Length": len(text),
            }
            header = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
            file.write(gzip.compress(b"WARC/1.0\r\n%s\r\n%s\r\n\r\n" % (header.encode(), text), 6))
            total += len(text)
    return total


def count_rows(folder: Path) -> int:
    rows = 0
    for path in folder.iterdir():
        with xopen(path, "rb", threads=0) as file:
            rows += sum(1 for _ in file)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--pages", type=int, default=30_000)
    parser.add_argument("--mean-bytes", type=int, default=6000, help="of a page's text")
    parser.add_argument("--outputs", nargs="+", default=["jsonl", "jsonl.zst"])
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        source, folder = Path(name, "crawl.wet.gz"), Path(name, "by")
        size = write_crawl(args.data, source, args.pages, args.mean_bytes)
        print(f"{args.pages:,} pages, {size / 1e6:.0f} MB of text\n")
        print(f"| Output | deciban | {' | '.join(PEERS)} |\n|---|---|---|---|")

        def check_and_clear() -> None:
            if (rows := count_rows(folder)) != args.pages:
                raise SystemExit(f"{rows} rows for {args.pages} pages")
            shutil.rmtree(folder)

        for suffix in args.outputs:
            template = f"{folder}/{{label}}.{suffix}"
            commands = {
                "deciban": [sys.executable, "-m", "deciban", "detect", source, "-o", template],
                **{
                    peer: [sys.executable, "-c", PEER_SCRIPT, source, template, peer]
                    for peer in PEERS
                },
            }
            own, *peers = race_commands(commands, args.rounds, check_and_clear).values()
            cells = " | ".join(f"{peer:.2f} ({peer / own:.1f}x)" for peer in peers)
            print(f"| `.{suffix}` | {own:.2f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
