"""Damaged files, giant inputs and large corpora, at full size.

    python benchmarks/limits.py fuzz | giants | classes
    python benchmarks/limits.py training | threads | dask --data DATA

DATA is the folder that holds classes/20news and languages/test. Each giant case runs in a process
of its own, under a cap on its address space. Times are CPU seconds, except in `threads`.
"""

import argparse
import json
import lzma
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import deciban

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.model import giants
from tests.robustness import file_fuzzing, samples
from tests.text import text_fuzzing

MB = 10**6


def apart(function, *arguments, cap=4000 * MB):
    """Run a function in a fresh process under a cap. Return its result and peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_capped, cap, function, *arguments).result()


def _capped(cap, function, *arguments):
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    result = function(*arguments)
    # ru_maxrss would start from the parent's size.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return result, int(peak) * 1024 // MB


def timed(function, *arguments, clock=time.process_time):
    """Return the seconds that a call takes, and its result or its refusal."""
    start = clock()
    try:
        result = function(*arguments)
    except ValueError as error:
        result = f"refused: {error}"
    return clock() - start, result


def newsgroups(data, split):
    with lzma.open(data / "classes" / "20news" / f"{split}.jsonl.xz", "rt") as file:
        return [json.loads(line) for line in file]


def fuzz(args):
    for name, function in (("model files", _fuzz_files), ("texts", _fuzz_texts)):
        (outcomes, slowest), peak = apart(function, args.seeds)
        print(f"{args.seeds:,} {name}: {outcomes}; slowest {slowest:.2f} s; peak {peak} MB")


def _fuzz_files(seeds):
    with tempfile.TemporaryDirectory() as folder:
        return _run_seeds(file_fuzzing.Fuzzer(Path(folder)).run, seeds)


def _fuzz_texts(seeds):
    return _run_seeds(lambda seed: text_fuzzing.run(seed) or "consistent", seeds)


def _run_seeds(run, seeds):
    for seed in range(50):  # compiling is not part of any case
        run(seed)
    outcomes, slowest = Counter(), 0.0
    for seed in range(seeds):
        start = time.process_time()
        outcomes[run(seed)] += 1
        slowest = max(slowest, time.process_time() - start)
    return dict(outcomes), slowest


def giant_inputs(args):
    print("| Text | Call | Characters | Seconds | Against a tenth of it | Peak MB | Answer |")
    print("|---|---|---|---|---|---|---|")
    line = args.line_megabytes * MB
    cases = [("sentences", ["detect", "classify", "explain"], line)]
    cases += [("distinct words", ["detect", "classify"], line // 10)]
    cases += [("one word", list(_CALLS), 10 * MB), ("combining marks", list(_CALLS), MB)]
    for kind, calls, size in cases:
        for call in calls:
            (seconds, ratio, answer), peak = apart(_giant, kind, call, size)
            cells = kind, call, f"{size:,}", f"{seconds:.2f}", f"{ratio:.1f}x", peak, answer
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    for call in ("detect", "classify", "segment", "stream"):
        found, peak = apart(_every_kind, call, 2 * MB)
        slowest, steepest = (max(found, key=lambda kind: found[kind][k]) for k in (0, 1))
        print(
            f"{call} on {len(found)} kinds of 2,000,000 characters: slowest {slowest!r}, "
            f"{found[slowest][0]:.2f} s; steepest {steepest!r}, {found[steepest][1]:.1f}x; "
            f"peak {peak} MB",
            flush=True,
        )


def _trained():
    texts, labels = samples.corpus(2, per_class=30)
    examples = [*zip(texts, labels, strict=True), *[(giants.SENTENCE, "English")] * 30]
    return deciban.TextClassifier().fit_stream(examples).model_


def _train_with(text):
    examples = [*zip(*samples.corpus(2), strict=True), (text, "giant")]
    return f"{len(deciban.TextClassifier().fit_stream(examples).classes_)} classes"


_CALLS = {
    "detect": lambda model, text: model.classify(text).label,
    "classify": lambda model, text: model.classify(text).label,
    "segment": lambda model, text: " ".join(model.segment(text).shares),
    "stream": lambda model, text: model.stream().feed(text).finish().label,
    "explain": lambda model, text: f"{len(model.explain(text))} tokens",
    "train": lambda model, text: _train_with(text),
}


def _giant(kind, call, size, model=None):
    model = model or (_trained() if call == "classify" else deciban.load("languages"))
    _CALLS[call](model, giants.text(kind, 70_000))
    tenth, _ = timed(_CALLS[call], model, giants.text(kind, size // 10))
    seconds, answer = timed(_CALLS[call], model, giants.text(kind, size))
    return seconds, seconds / tenth, answer[:60]


def _every_kind(call, size):
    model = _trained() if call == "classify" else deciban.load("languages")
    return {kind: _giant(kind, call, size, model)[:2] for kind in giants.KINDS}


def classes(args):
    for count in (500, 5000):
        (fitting, scoring, accuracy), peak = apart(_many_classes, count)
        print(
            f"{count:,} classes of 6 texts: fit {fitting:.1f} s, predict {scoring * 1e6:.0f} us a "
            f"text, accuracy {accuracy:.3f}, peak {peak} MB",
            flush=True,
        )
    for rows in (5000, 1_000_000):
        (seconds, answer), peak = apart(_id_column, rows)
        print(f"an id column of {rows:,} rows: {seconds:.2f} s, peak {peak} MB, {answer}")


def _many_classes(count):
    _trained()
    fitting, classifier = timed(deciban.TextClassifier().fit, *samples.corpus(count))
    texts, labels = samples.corpus(count, per_class=1, seed=1)
    scoring, predicted = timed(classifier.predict, texts)
    return fitting, scoring / count, float(np.mean(predicted == labels))


def _id_column(rows):
    _trained()
    texts = [giants.SENTENCE] * rows
    return timed(deciban.TextClassifier().fit, texts, np.arange(rows))


def training(args):
    """Run ``deciban train`` on copies of 20 Newsgroups, each with its paragraphs in a new order."""
    records = newsgroups(args.data, "train")
    print(
        "| Copies | MB | Options | Seconds | Peak MB | Accuracy | Log loss |\n" + "|---" * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        corpus, model, written = Path(folder, "corpus.jsonl"), Path(folder, "model"), 0
        for copies in args.copies:
            with corpus.open("a") as file:
                for copy in range(written, copies):
                    draw = random.Random(copy)
                    for record in records:
                        parts = record["text"].split("\n\n")
                        text = "\n\n".join(draw.sample(parts, len(parts)) if copy else parts)
                        print(json.dumps(record | {"text": text}), file=file)
            written = copies
            for options in ([], ["--sample-size=2000000"], ["--textbook"]):
                arguments = ["train", str(corpus), "-o", str(model), *options]
                seconds, peak = apart(_train, arguments)
                cells = (
                    copies,
                    corpus.stat().st_size // MB,
                    "".join(options),
                    f"{seconds:.1f}",
                    peak,
                )
                print(
                    "|", " | ".join(map(str, cells + _quality(model, args.data))), "|", flush=True
                )


def _train(arguments):
    from deciban.cli import main

    _trained()
    seconds, status = timed(main, arguments)
    assert not status
    return seconds


def _quality(path, data):
    from deciban.evidence import log_loss

    model, records = deciban.load(path), newsgroups(data, "test")
    truth = np.searchsorted(model.classes, [record["label"] for record in records])
    probabilities = model.predict_proba([record["text"] for record in records])
    accuracy = np.mean(probabilities.argmax(axis=1) == truth)
    return f"{accuracy:.3f}", f"{log_loss(truth, probabilities):.2f}"


def threads(args):
    """Compare one thread with two by the clock, so both cores must be idle."""
    from deciban.training import Counts

    sentences = []
    for path in sorted((args.data / "languages" / "test" / "sentences").glob("*.xz")):
        sentences += lzma.decompress(path.read_bytes()).decode().splitlines()
    sentences *= 1_000_000 // len(sentences)
    random.Random(0).shuffle(sentences)
    records = newsgroups(args.data, "train")
    posts, labels = ([record[name] for record in records] for name in ("text", "label"))
    languages = deciban.load("languages")
    topics = deciban.TextClassifier().fit(posts[::4], labels[::4]).model_
    jobs = {
        "languages, predict": lambda n: languages.predict(sentences, n),
        "languages, classify_many": lambda n: languages.classify_many(sentences, n_jobs=n),
        "20 Newsgroups, predict_proba": lambda n: topics.predict_proba(posts * 2, n),
        "20 Newsgroups, counting": lambda n: Counts().update(posts * 4, labels * 4, n_jobs=n),
    }
    print(f"load average {os.getloadavg()[0]:.1f}")
    print("| Job | One thread, s | Two threads, s | Speed-up |\n|---|---|---|---|")
    for name, job in jobs.items():
        rounds = [[timed(job, n, clock=time.perf_counter)[0] for n in (1, 2)] for _ in range(4)]
        one, two = np.min(rounds, axis=0)
        print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f}x |", flush=True)


def dask(args):
    """Compare two workers with one process, and kill one of them in each job."""
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client, LocalCluster

    from deciban import distributed
    from deciban.training import Counts

    warnings.filterwarnings("ignore", "Sending large graph")
    train, test = (pd.DataFrame(newsgroups(args.data, split)) for split in ("train", "test"))
    settings = {"sample_size": 5 * MB}  # a quarter of the corpus
    alone = deciban.TextClassifier(**settings).fit(train.text, train.label, groups=train.group)
    expected = alone.model_.classify_many(test.text)
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **loopback)
    with cluster, Client(cluster) as client:
        frame = dd.from_pandas(train, npartitions=16)
        counts = _with_a_kill(client, lambda: distributed.count(frame))
        print("counts equal:", counts == Counts().update(train.text, train.label))
        shared = deciban.TextClassifier(**settings)
        _with_a_kill(client, lambda: distributed.fit(shared, frame, group="group"))
        lazy = distributed.classify(shared.model_, dd.from_pandas(test, npartitions=16))
        scored = _with_a_kill(client, lazy.compute)
    print("labels equal:", scored.predicted_label.tolist() == expected.labels.tolist())
    print(
        "largest difference in probability:", abs(scored.probability - expected.probability).max()
    )


def _with_a_kill(client, job):
    """Run a job, and kill one of the cluster's workers once it holds some results."""
    client.wait_for_workers(2)
    address, pid = next(iter(client.run(os.getpid).items()))
    earlier, done = set(client.has_what()[address]), threading.Event()

    def kill():
        while not done.wait(0.02):
            if len(set(client.has_what()[address]) - earlier) >= 3:
                os.kill(pid, signal.SIGKILL)
                return print("killed a worker midway")
        return print("the job ended before a worker could be killed")

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        return job()
    finally:
        done.set()
        killer.join()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fuzz, classes, training, threads, dask)}
    parts["giants"] = giant_inputs
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--line-megabytes", type=int, default=1000)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    arguments = parser.parse_args()
    if arguments.data is None and arguments.part in ("training", "threads", "dask"):
        parser.error(f"{arguments.part} needs --data")
    parts[arguments.part](arguments)
