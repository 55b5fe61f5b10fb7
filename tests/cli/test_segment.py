import json
import re

import pytest

from deciban.cli import main
from deciban.text import Tokenizer
from deciban.training import Counts, compile_model

SEA, FARM = "ship whale harbour sailor wave 😀 cafe\u0301. " * 4, "cow barn field tractor hay. " * 4


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    for variable in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(tmp_path)
    counts = Counts(Tokenizer()).update([SEA, FARM] * 9, ["sea", "farm\x1b[2J"] * 9)
    compile_model(counts).save("m.deciban")

    def command(*arguments, status=0):
        assert main(["segment", "--model", "m.deciban", *arguments]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return command


def test_json_offsets_index_the_text(run):
    result = json.loads(run(SEA + FARM, "--json"))
    assert [(SEA + FARM)[span["start"] : span["end"]] for span in result["spans"]] == [SEA, FARM]
    assert result["shares"]["sea"] == pytest.approx(len(SEA) / len(SEA + FARM))


def test_many_texts_give_a_line_of_json_each(run, tmp_path):
    (tmp_path / "texts.txt").write_text(f"{SEA}\n\n{SEA}{FARM}\n", encoding="utf-8")
    lines = run("texts.txt", "--lines", "--json").splitlines()
    assert [len(json.loads(line)["spans"]) for line in lines] == [1, 0, 2]
    assert "expected one text" in run("texts.txt", "--lines", "--html", "page.html", status=1)


def test_plain_and_coloured(run, monkeypatch):
    printed = run(SEA + FARM)
    assert printed.startswith(r"59% sea, 41% farm\u001b[2J")
    assert re.search(rf"^ +0 +{len(SEA)} +sea +>?[\d.]+% +ship whale", printed, re.M)
    assert "\x1b" not in printed
    monkeypatch.setenv("FORCE_COLOR", "1")
    printed = run(SEA + FARM)
    assert f"m{SEA}\x1b[0m" in printed
    assert "\x1b[2J" not in printed


def test_a_page_an_empty_text_and_a_bad_switch(run, tmp_path):
    run(SEA, "--html", "page.html")
    assert "All <bdi>sea</bdi>" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert run("") == "No text\n"
    assert "0.9" in run(SEA, "--switch", "0.9", status=1)
