"""`deciban compile`, short of the compiling, which tests/jit does with one small kernel."""

import re
from pathlib import Path

import deciban
from deciban._jit import kernels
from deciban.cli import main
from deciban.cli.commands import compile as command


def test_every_kernel_in_the_source_is_found():
    command.import_everything()
    sources = (path.read_text("utf-8") for path in Path(deciban.__file__).parent.rglob("*.py"))
    written = sum(len(re.findall(r"^ *@.*\bkernel\b", own, re.MULTILINE)) for own in sources)
    found = [each for each, *_ in kernels._declared if each.__module__.startswith("deciban.")]
    assert len(found) == written > 20


def test_a_folder_that_cannot_be_written_is_refused_at_once(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    assert main(["compile"]) == 1
    assert "cannot write to" in capsys.readouterr().err
