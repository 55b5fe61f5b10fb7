import json

from deciban.cli import main
from deciban.training import Counts, compile_model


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
