import ctypes
import itertools
import mmap
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.text import Texts, Tokenizer

ITEMS = ["plain", None, "día", "", "中文", "😀 a\0b"]
EXPECTED = [item or "" for item in ITEMS]


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        iter,
        lambda items: np.array(items, object),
        lambda items: np.array(items, object)[:, None],
        lambda items: np.array([item or "" for item in items]),
        lambda items: [np.nan if item is None else np.str_(item) for item in items],
        pd.Series,
        lambda items: pd.Series(items, dtype="string[python]"),
        lambda items: pd.Series(items, dtype="string[pyarrow]"),
        lambda items: pd.Series(items, dtype=pd.ArrowDtype(pa.string())),
        lambda items: pd.Series(items, dtype="category"),
        lambda items: pd.DataFrame({"text": items}),
        pl.Series,
        lambda items: pl.DataFrame({"text": items}),
        pa.array,
        lambda items: pa.array(["skipped", *items], pa.large_string())[1:],
        lambda items: pa.chunked_array([items[:2], [], items[2:]], pa.string()),
        lambda items: pa.array(items).dictionary_encode(),
        lambda items: pa.table({"text": items}),
    ],
)
def test_every_kind_of_column_gives_the_same_texts(make):
    assert list(Texts.of(make(ITEMS))) == EXPECTED
    assert [text for batch in Texts.batches(make(ITEMS), 4) for text in batch] == EXPECTED


def test_arrow_strings_are_read_where_they_lie():
    column = pa.array(["one", "two"])
    assert Texts.of(column).layout[0, 0] == column.buffers()[2].address


def test_the_callers_list_is_left_alone():
    items = list(ITEMS)
    texts = Texts.of(items)
    assert items == ITEMS
    items.clear()
    assert list(pickle.loads(pickle.dumps(texts))) == EXPECTED


RUNS = st.sampled_from([b"plain words ", "é".encode(), "слово ".encode(), "中文𝐀".encode()])
BYTES = st.lists(RUNS | st.binary(max_size=3), max_size=20).map(b"".join)


@given(BYTES.filter(lambda data: data and b"\n" not in data))
def test_any_bytes_are_tokenised_as_python_decodes_them(data):
    ((_, tokens),) = Tokenizer().runs(Texts.from_lines(data))
    assert list(tokens.spellings()) == Tokenizer().split(data.decode("utf-8", "replace"))


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("one text", TypeError, "one string"),
        (b"one text", TypeError, "decode"),
        (["fine", b"raw"], TypeError, "text 1 is bytes"),
        (["fine", 7], TypeError, r"text 1 is int \(7\)"),
        ([["token", 7]], TypeError, "holding 7"),
        (7, TypeError, "got int"),
        ({"a": "b"}, TypeError, "got dict"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), ValueError, "one column"),
    ],
)
def test_bad_input_is_named(texts, error, message):
    with pytest.raises(error, match=message):
        Texts.of(texts)


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
@pytest.mark.parametrize(
    ("encoding", "width"), [("utf-8", 0), ("latin-1", 1), ("utf-16-le", 2), ("utf-32-le", 4)]
)
def test_no_byte_is_read_from_the_page_after_a_text(encoding, width):
    """Texts are read in whole vectors, and here a read too far would crash."""
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    end = memory.ctypes.data + mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0) == 0
    for length, gap in itertools.product([1, 2, 31, 32, 33, 65], [0, 4, 32, 60, 64, 68]):
        text = ("é día" * 13)[:length]
        data = np.frombuffer(text.encode(encoding), np.uint8)
        memory[mmap.PAGESIZE - gap - len(data) : mmap.PAGESIZE - gap] = data
        layout = np.array([[end - gap - len(data), length if width else len(data), width]])
        ((_, tokens),) = Tokenizer().runs(Texts(layout, memory))
        assert list(tokens.spellings()) == text.split()


def test_a_0d_array_is_one_text():
    assert list(Texts.one(np.array("hello"))) == ["hello"]
    with pytest.raises(TypeError, match="one string"):
        Texts.of(np.array("hello"))


def test_a_polars_object_column_is_read():
    column = pl.Series(ITEMS, dtype=pl.Object)
    assert list(Texts.of(column)) == list(Texts.of(column.to_frame())) == EXPECTED


@pytest.mark.parametrize(
    "read",
    [
        lambda path: pd.read_parquet(path)["words"],
        lambda path: pd.read_parquet(path, dtype_backend="pyarrow")["words"],
        lambda path: pl.read_parquet(path)["words"],
        lambda path: list(pl.read_parquet(path)["words"]),
        lambda path: list(pl.read_parquet(path).to_arrow()["words"]),
    ],
)
def test_token_lists_from_parquet_are_token_lists(read, tmp_path):
    lists = [["new york", "día"], [], None, ["a"]]
    pd.DataFrame({"words": lists}).to_parquet(tmp_path / "words.parquet")
    texts = Texts.of(read(tmp_path / "words.parquet"))
    assert texts.token_lists
    assert list(texts) == list(Texts.of(lists))
