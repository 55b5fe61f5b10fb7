import json

import pytest

from deciban.cli import main
from deciban.training import LANGUAGE_TOKENIZER, Counts, add_languages, compile_model, train_lexicon


def test_info_describes_a_model_and_defuses_its_labels(tmp_path, capsys):
    path = str(tmp_path / "m.deciban")
    model = compile_model(Counts().update(["a", "b", "c", "d"], ["\x1b[2J", "x", "x", "x"]))
    model.save(path)

    def shown(*flags):
        assert main(["info", path, *flags]) == 0
        return capsys.readouterr().out

    assert shown().startswith("2 classes: \\u001b[2J, x\n")
    assert shown("--classes") == "\\u001b[2J\t0.25\nx\t0.75\n"
    assert json.loads(shown("--json")) == json.loads(json.dumps(model.describe()))


def test_classes_are_searched_by_name_tag_code_or_script(tmp_path, capsys):
    path = str(tmp_path / "m.deciban")
    counts = Counts(LANGUAGE_TOKENIZER).update(["kia ora", "добар дан", "x"], ["mi", "sr", "mine!"])
    more = Counts(LANGUAGE_TOKENIZER).update(["god dag"], ["nb"])
    add_languages(train_lexicon(counts), more).save(path)

    def found(*arguments):
        assert main(["info", *arguments]) == 0
        return [line.split("\t") for line in capsys.readouterr().out.splitlines()]

    assert found("-m", path, "--classes", "BOKMAL") == [
        ["nb", "0.25", "Norwegian Bokmål", "Latn", "nob"]
    ]
    for wanted in ("serb", "srp", "cyrl", "sr"):
        assert [row[0] for row in found(path, "--search", wanted)] == ["sr"]
    assert found("--classes", path)[1] == ["mine!", "0.25"]
    assert main(["info", path, "--search", "klingon"]) == 1
    assert found("--classes", "swahili")[0][0] == "sw"


def test_a_stray_argument_cannot_act_on_the_terminal(capsys):
    with pytest.raises(SystemExit):
        main(["info", "a", "\x1b[2Jb"])
    assert "unrecognized arguments: \\u001b[2Jb" in capsys.readouterr().err
