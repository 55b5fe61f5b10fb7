import json

import pytest

from deciban.cli import main

SIDES = ["--known", "known", "--questioned", "letter.txt"]


@pytest.fixture
def files(tmp_path, monkeypatch, writers, verifier):
    monkeypatch.chdir(tmp_path)
    texts = {f"others/{a}/{i}.txt": writers.write(a, i) for a in range(6) for i in range(4)}
    texts |= {f"known/{i}.txt": writers.write(50, i) for i in range(2)}
    texts |= {"letter.txt": writers.write(50, 9) + " <img src=x> \x1b[2J", "empty.txt": ""}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    verifier.save("saved")
    return texts


def test_json_from_a_background_equals_that_from_its_saved_verifier(files, capsys):
    common = ["verify", *SIDES, "--json", "--prior", "0.2"]
    assert main([*common, "--background", "others", "--style-only", "--save", "style"]) == 0
    assert main([*common, "--model", "style"]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    sides = {"known": ["known/0.txt", "known/1.txt"], "questioned": ["letter.txt"]}
    assert first.pop("sources") == sides | {"background": ["others"]}
    assert second.pop("sources") == sides | {"verifier": ["style"]}
    assert first == second
    assert first["settings"]["style_only"] is True
    assert first["favours"] == "same author"
    assert first["probability"] == pytest.approx(first["ratio"] / (first["ratio"] + 4))
    assert (first["background"]["texts"], first["background"]["authors"]) == (24, 6)
    assert all(token["kind"].startswith("masked") for token in first["tokens_for_same"])


def test_terminal_and_page_agree_and_keep_text_as_text(files, tmp_path, capsys, verifier):
    assert main(["verify", *SIDES, "-m", "saved", "--html", "page.html"]) == 0
    out, page = capsys.readouterr().out, (tmp_path / "page.html").read_text(encoding="utf-8")
    result = verifier.verify([files["known/0.txt"], files["known/1.txt"]], files["letter.txt"])
    for shown in (out, page):
        assert f"Evidence for the same author: {result.strength}" in shown
        assert f"{result.background.cllr:.2f}" in shown
        assert "Jeffreys" in shown
        assert "<img" not in shown
        assert "\x1b" not in shown
    assert "Tippett" in page
    assert "Tippett" in result._repr_html_()
    assert "data-chart" in page


def test_a_foreign_text_is_reported_as_such(files, tmp_path, capsys, pages):
    sides = ["--known", "known", "--questioned", pages["es"][:900]]
    assert main(["verify", *sides, "-m", "saved", "--html", "page.html"]) == 0
    for shown in (capsys.readouterr().out, (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "No confident ratio" in shown
        assert "seems to be in es" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--known empty.txt --questioned letter.txt -m saved", "by the known author"),
        ("--known known --questioned empty.txt -m saved", "questioned text is empty"),
        ("--known known --questioned known -m saved", "holds 2 texts"),
        ("--known knwon --questioned letter.txt -m saved", "knwon: no such file"),
        ("--known known --questioned letter.txt --background one", "at least two authors"),
        ("--known known --questioned letter.txt -m saved --style-only", "fit again"),
        ("--known known --questioned letter.txt -m saved --html letter.txt", "both an input"),
        ("--known known --questioned letter.txt -m saved --html a --save a", "its own file"),
    ],
)
def test_errors_say_what_is_needed(files, tmp_path, capsys, arguments, message):
    (tmp_path / "one").mkdir()
    (tmp_path / "others/0").rename(tmp_path / "one/0")
    assert main(["verify", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert (tmp_path / "letter.txt").read_text() == files["letter.txt"]


def test_a_wildcard_does_not_put_the_users_folders_in_the_record(files, tmp_path, capsys):
    sides = ["--known", str(tmp_path / "known" / "*.txt"), "--questioned", "letter.txt"]
    assert main(["verify", *sides, "-m", "saved", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sources"]["known"] == ["0.txt", "1.txt"]
