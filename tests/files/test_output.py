import gzip
import json
import signal
import subprocess
import sys
import time
import zipfile
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from deciban.cli import main

TRAIN = "train p2.csv --textbook -o"
DETECT = "detect p2.csv -o"
VERIFY = "verify --known p1.csv --questioned notes -m absent"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").write_text("Ask the way to the station.")
    for name in ("p1.csv", "p2.csv"):
        Path(name).write_text("text,label\nWo ist der Bahnhof?,de\nWhere is the station?,en\n")
    for name in ("keep.xlsx", "workbook"):
        with zipfile.ZipFile(name, "w") as workbook:
            workbook.writestr("sheet.xml", "")
    Path("backup.gz").write_bytes(gzip.compress(Path("workbook").read_bytes()))
    assert main([*TRAIN.split(), "saved"]) == 0
    Path("link.csv").symlink_to("saved")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train -o p1.csv p2.csv", "end the name in .deciban"),
        ("detect -o p1.csv p2.csv", "p1.csv has no verdict columns"),
        ("detect --lines -o notes p2.csv --format text", "notes has no verdict columns"),
        (f"{DETECT} new.json --to jsonl", "end the name in .jsonl"),
        ("train absent.csv -o new.jsonl", "end the name in .deciban"),
        (f"{TRAIN} new.deciban.gz", "a name with .gz"),
        (f"{TRAIN} notes", "holds plain text, and the output is a model"),
        (f"{TRAIN} /dev/null", "is a device"),
        (f"{DETECT} keep.xlsx", "end the name in .csv"),
        (f"{DETECT} new.XLSX", "a name with .xlsx"),
        (f"{DETECT} new.csv.zip", "a name with .zip"),
        (f"{DETECT} new.tar.gz", "a name with .tar"),
        (f"{DETECT} new.deciban", "a name with .deciban"),
        (f"{DETECT} new.csv --json", "the output is JSON Lines"),
        (f"{DETECT} new/", "is a folder"),
        (f"{DETECT} workbook", "holds another kind"),
        (f"{DETECT} backup.gz", "holds another kind"),
        (f"{DETECT} saved", "holds a model"),
        (f"{DETECT} link.csv", "holds a model"),
        (f"{DETECT} notes --to parquet", "holds plain text"),
        ("evaluate p2.csv --html p1.csv", "end the name in .html"),
        ("explain hola --html page.pdf", "end the name in .html"),
        ("compare hola --html saved", "holds a model"),
        ("segment hola --html notes", "holds plain text"),
        (f"{VERIFY} --html keep.xlsx", "end the name in .html"),
        (f"{VERIFY} --save saved", "holds a model, and the output is a verifier"),
    ],
)
def test_a_name_or_file_of_another_kind_is_refused_before_the_work(command, message, capsys):
    before = contents()
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} model.bin",
        f"{DETECT} out",
        f"{DETECT} out.csv.gz",
        "detect p2.csv --json -o out.txt",
        "detect p2.csv --to parquet -o out",
        "segment hola --html page",
        "detect hola -o out.txt",
        "detect notes --lines --top 2 -o out.txt",
        *(
            f"detect p2.csv --prefix x_ -o out.{suffix}"
            for suffix in ["tsv", "json", "feather", "pq"]
        ),
    ],
)
def test_an_empty_file_and_an_earlier_output_are_replaced(command):
    *_, name = arguments = command.split()
    Path(name).touch()
    assert main(arguments) == main(arguments) == 0
    assert Path(name).read_bytes()


@pytest.mark.parametrize(("suffix", "codec"), [("gz", "gzip"), ("BZ2", "bz2"), ("zst", "zstd")])
def test_output_is_compressed_as_its_name_says(suffix, codec):
    assert main([*DETECT.split(), f"out.jsonl.{suffix}"]) == 0
    lines = pa.input_stream(f"out.jsonl.{suffix}", codec).read().splitlines()
    assert [json.loads(line)["predicted_label"] for line in lines] == ["de", "en"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_being_told_to_stop_leaves_no_draft(name):
    before, number = contents(), getattr(signal, name)
    with subprocess.Popen(
        [sys.executable, "-m", "deciban", "detect", "--lines", "-o", "new.csv"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as child:
        while child.poll() is None and not list(Path().glob(".*.tmp")):
            time.sleep(0.02)
        child.send_signal(number)
        assert child.wait(60) == -number
    assert contents() == before


def test_a_program_that_calls_main_keeps_its_signals():
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("name", ["a.parquet", "a.feather", "a.json", "a.jsonl.gz", "a.csv"])
def test_a_users_own_table_is_not_replaced(name, capsys):
    frame = pd.DataFrame({"text": ['"naive_probability": 1', "naive_probability,"]})
    save = {
        "parquet": frame.to_parquet,
        "feather": frame.to_feather,
        "json": partial(frame.to_json, orient="records"),
        "jsonl": partial(frame.to_json, orient="records", lines=True),
        "csv": frame.to_csv,
    }
    save[name.split(".")[1]](name)
    before = contents()
    assert main([*DETECT.split(), name]) == 1
    assert "no verdict columns" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_file_named_json_holds_one_array(flags):
    assert main([*DETECT.split(), "out.json", *flags]) == 0
    records = json.loads(Path("out.json").read_text())
    assert [record["predicted_label"] for record in records] == ["de", "en"]
