"""Verdicts as an Arrow stream."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import deciban
from deciban.cli import main
from deciban.training import LANGUAGE_TOKENIZER, Counts, compile_model

TEXTS = ["Wo ist der Bahnhof?", "", "Where is the station?"]


@pytest.mark.parametrize("top", [None, 2])
def test_the_columns_are_the_command_lines(top, tmp_path):
    output = tmp_path / "out.parquet"
    assert main(["detect", "--text", *TEXTS, "-o", str(output), *["--top", "2"] * bool(top)]) == 0
    verdicts = deciban.load().classify_many(TEXTS, top=top)
    assert pa.table(verdicts) == pq.read_table(output).drop_columns("text")
    assert pl.DataFrame(verdicts)["label"].to_list() == ["de", "und", "en"]
    assert pa.table(deciban.load().classify_many([], top=top)).schema == pa.table(verdicts).schema


@pytest.mark.skipif(not hasattr(pd.DataFrame, "from_arrow"), reason="needs pandas 3")
def test_pandas_takes_it():
    verdicts = deciban.load().classify_many(TEXTS)
    assert (
        pd.DataFrame.from_arrow(verdicts)["probability"].tolist() == verdicts.probability.tolist()
    )


def test_labels_that_are_numbers_stay_numbers():
    model = compile_model(Counts(LANGUAGE_TOKENIZER).update(["cash prize", "at noon"], [7, 9]))
    table = pa.table(model.classify_many(["noon", "cash"], top=2))
    assert table["label"].to_pylist() == table["top1_label"].to_pylist() == [9, 7]
