"""The size of the explanation page for 100,000 words, and the time to write and to open it.

Run as ``python benchmarks/pages.py DATA``, where DATA holds ``classes/novels_en``. It needs
Playwright, and Chromium on PATH.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from reading import read_records
from tables import print_header, print_row

import deciban
from deciban.evidence import PowerLaw
from deciban.report import to_html
from deciban.text import Tokenizer
from deciban.training import Counts, Interpolated, compile_model

WORDS = 100_000


def read(path):
    rows = read_records(path)
    return [row["text"] for row in rows], [row["label"] for row in rows]


def models(texts, labels):
    yield "Bundled languages", deciban.load("languages")
    yield "TextClassifier", deciban.TextClassifier().fit(texts, labels).model_
    tokenizers = Tokenizer(ngram_range=(1, 2)), Tokenizer("char", (3, 5))
    counts = [Counts(tokenizer).update(texts, labels) for tokenizer in tokenizers]
    model = compile_model(counts, Interpolated(), PowerLaw(1, 0.5))
    yield "Word 1-2-grams and character 3-5-grams, every repeat counted", model


def opening(browser, path):
    """Return the seconds until the page is interactive: by the clock, and of the renderer's CPU."""
    with browser.new_context() as context:
        page = context.new_page()
        session = context.new_cdp_session(page)
        session.send("Performance.enable")
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#running > svg")
        seconds = time.perf_counter() - start
        metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    return seconds, metrics["ProcessTime"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "classes" / "novels_en"
    texts, labels = read(folder / "train.jsonl.xz")
    text = " ".join("\n\n".join(read(folder / "test.jsonl.xz")[0]).split(" ")[:WORDS])
    print_header("Model", "Tokens", "MB", "CPU s to write", "s to open", "CPU s to open")
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as scratch:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(scratch, "page.html")
        for name, model in models(texts[::4], labels[::4]):
            to_html(model.explain(text[:1000]))  # Compiles the kernels.
            start = time.process_time()
            explanation = model.explain(text)
            size = path.write_bytes(to_html(explanation).encode())
            writing = time.process_time() - start
            runs = [opening(browser, path) for _ in range(5)]
            clock, cpu = map(statistics.median, zip(*runs, strict=True))
            figures = (f"{value:.1f}" for value in (size / 1e6, writing, clock, cpu))
            print_row(name, f"{len(explanation):,}", *figures)


if __name__ == "__main__":
    main()
