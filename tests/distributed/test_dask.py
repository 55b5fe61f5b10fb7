"""Dask on a real cluster of two worker processes."""

import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import deciban
from deciban import TextClassifier, Tokenizer, distributed
from deciban.training import Counts, compile_model
from deciban.training.digest import Digest, batches
from deciban.training.settings import Settings
from tests.robustness.samples import corpus

TEXTS, LABELS = corpus(3, per_class=80)
ROWS = pd.DataFrame({"text": TEXTS, "label": LABELS, "book": np.arange(len(TEXTS)) // 5})
ROWS.loc[7, "text"] = None
PAIRS = Tokenizer(ngram_range=(1, 2))
COUNTS = Counts(PAIRS).update(ROWS["text"], LABELS)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # or it would take port 8787
        "local_directory": str(tmp_path_factory.mktemp("workers")),
    }
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def frame():
    return dd.from_pandas(ROWS, npartitions=9)


def test_counts_equal_those_of_one_process(client, frame):
    assert distributed.count(frame, PAIRS) == COUNTS
    weighted = distributed.count(frame[frame.book > 20], weight="book")  # some partitions are empty
    rest = ROWS[ROWS.book > 20]
    assert weighted == Counts().update(rest["text"], rest["label"], rest["book"])


@pytest.mark.parametrize("sample_size", [10**6, 9000])
def test_fitting_gives_the_model_of_one_process(client, frame, sample_size):
    alone = TextClassifier(sample_size=sample_size).fit(ROWS["text"], LABELS, groups=ROWS["book"])
    shared = distributed.fit(TextClassifier(sample_size=sample_size), frame, group="book")
    probes = corpus(3, words=2, seed=1)[0]
    np.testing.assert_allclose(shared.predict_proba(probes), alone.predict_proba(probes), 1e-9)


def test_a_parquet_set_is_scored_in_order_with_its_columns(client, frame, tmp_path):
    frame.to_parquet(tmp_path / "in")
    distributed.classify("languages", tmp_path / "in").to_parquet(tmp_path / "out")
    scored = dd.read_parquet(tmp_path / "out").compute()
    verdicts = deciban.load("languages").classify_many(ROWS["text"])
    assert list(scored.columns) == [*ROWS.columns, "predicted_label", "probability"]
    assert scored["predicted_label"].tolist() == verdicts.labels.tolist()
    assert scored["predicted_label"][7] == "und"
    np.testing.assert_array_equal(scored["probability"], verdicts.probability)


def test_the_model_reaches_each_worker_once(client, frame, tmp_path):
    log = tmp_path / "arrivals"

    class Noted:
        def __call__(self, n, total_weight):
            return 0.5

        def __reduce__(self):
            return arrive, ()

    def arrive():
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return Noted()

    model = compile_model(COUNTS, discount=Noted())
    scored = distributed.classify(model, frame.repartition(npartitions=40)).compute()
    assert scored["predicted_label"].tolist() == model.predict(ROWS["text"]).tolist()
    arrivals = Counter(map(int, log.read_text().split()))
    assert max(arrivals[pid] for pid in client.run(os.getpid).values()) == 1


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.0], [False, True]])
def test_rejected_texts_among_numbers_are_missing_in_parquet(labels, tmp_path):
    model = compile_model(Counts().update(["red", "blue"], labels))
    model = replace(model, of_languages=True)  # which rejects a text with no words
    rows = dd.from_pandas(pd.DataFrame({"text": ["red", "red", "", "blue"]}), npartitions=2)
    distributed.classify(model, rows).to_parquet(tmp_path, compute_kwargs={"scheduler": "sync"})
    found = pd.read_parquet(tmp_path)["predicted_label"]
    assert found.isna().tolist() == [False, False, True, False]
    assert found.dropna().tolist() == [labels[0], *labels]


def test_a_missing_label_is_placed(client):
    frame = dd.from_pandas(ROWS.assign(label=ROWS.label.mask(ROWS.index == 123)), npartitions=2)
    with pytest.raises(ValueError, match=r"(?s)text 3 has no label.*partition 1"):
        distributed.count(frame)


def test_bad_arguments_are_refused_before_any_work(frame):
    with pytest.raises(ValueError, match="no column 'body'"):
        distributed.count(frame, text="body")
    with pytest.raises(ValueError, match="two new columns"):
        distributed.classify("languages", frame, into=("label", "p"))
    with pytest.raises(TypeError, match="from_pandas"):
        distributed.fit(TextClassifier(), ROWS)


@pytest.mark.parametrize("job", ["count", "classify"])
def test_killing_a_worker_midway_changes_nothing(client, frame, tmp_path, job):
    model, stalled = compile_model(COUNTS), tmp_path / "stalled"

    def stall_once(rows):
        """Hold one partition back, when its worker has results of others to lose."""
        if 120 in rows.index and not stalled.is_symlink():
            stalled.symlink_to(str(os.getpid()))
            time.sleep(120)
        return rows

    client.wait_for_workers(2)
    workers = set(client.run(os.getpid).values())
    slow = frame.map_partitions(stall_once, meta=frame._meta)
    with ThreadPoolExecutor(1) as pool:
        if job == "count":
            result = pool.submit(distributed.count, slow, PAIRS)
        else:
            result = pool.submit(distributed.classify(model, slow).compute)
        while not (stalled.is_symlink() or result.done()):
            time.sleep(0.01)
        victim = int(os.readlink(stalled))
        assert victim in workers
        os.kill(victim, signal.SIGKILL)
        outcome = result.result(100)
    if job == "count":
        assert outcome == COUNTS
    else:
        expected = model.classify_many(ROWS["text"])
        assert outcome["predicted_label"].tolist() == expected.labels.tolist()
        np.testing.assert_array_equal(outcome["probability"], expected.probability)


def test_the_order_of_merging_changes_no_bit(sentences):
    """It decides the tokens' ids, on which no sum may depend."""

    def merged(order):
        digests = [Digest(Settings.of({}), part) for part in order]
        for digest, part in zip(digests, order, strict=True):
            for batch in batches(list(zip(*sentences, strict=True))[part::2]):
                digest.add(batch)
        return digests[0].merge(digests[1]).model().predict_proba(sentences[0])

    np.testing.assert_array_equal(merged([0, 1]), merged([1, 0]))


def test_more_columns_are_added_by_the_command_lines_names():
    frame = dd.from_pandas(pd.DataFrame({"text": ["Wo ist der Bahnhof?", ""]}), npartitions=2)
    names = ["none_probability", "reason", "language_name"]
    found = distributed.classify("languages", frame, also=names).compute(scheduler="sync")
    assert list(found.columns) == ["text", "predicted_label", "probability", *names]
    assert found[names[1:]].fillna("-").to_numpy().tolist() == [["-", "German"], ["no text", "-"]]
    with pytest.raises(ValueError, match="iso639_3"):
        distributed.classify("languages", frame, also=["colour"])
