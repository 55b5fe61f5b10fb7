"""Saving never costs the old model, and a file that cannot be read says why."""

import datetime
import errno
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import deciban
from deciban.storage import container
from deciban.training import Counts

from . import samples

TEXTS = samples.corpus(3, 2, seed=1)[0]
OLD, NEW = samples.fitted_model(), samples.conditioned_model()

# Dies, with no chance to tidy up, at the first attempt to write past a number of bytes.
DIE_WHILE_SAVING = """
import resource, signal, sys, deciban
model = deciban.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
model.save(sys.argv[2])
"""


@pytest.fixture
def path(tmp_path):
    OLD.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_kill_while_saving_leaves_the_old_model_whole(path, tmp_path):
    before = path.read_bytes()
    NEW.save(tmp_path / "new")
    child = subprocess.run([sys.executable, "-Bc", DIE_WHILE_SAVING, tmp_path / "new", path])
    assert child.returncode == -signal.SIGXFSZ
    assert path.read_bytes() == before
    (draft,) = tmp_path.glob(".model.*.tmp")
    with pytest.raises(deciban.ModelFileError, match="truncated"):
        deciban.load(draft)


@pytest.mark.parametrize("room", [0, 100, 5000])
def test_running_out_of_room_leaves_the_old_model_and_no_litter(path, room):
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            NEW.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == str(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_as_the_bytes_reach_the_disk_leaves_the_old_model(path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        NEW.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_model_in_use_can_be_replaced_truncated_or_deleted(path):
    expected = OLD.predict_proba(TEXTS)
    for spoil in (lambda: NEW.save(path), lambda: path.write_bytes(b""), path.unlink):
        OLD.save(path)
        model = deciban.load(path)
        spoil()
        np.testing.assert_array_equal(model.predict_proba(TEXTS), expected)


def test_a_reader_sees_the_old_model_or_the_new_one(path):
    writer = threading.Thread(target=lambda: [model.save(path) for model in [NEW, OLD] * 15])
    writer.start()
    seen = {len(deciban.load(path).tables) for _ in range(60)}
    writer.join()
    assert seen <= {1, 2}


def test_saving_keeps_a_link_a_private_mode_and_a_long_name(path):
    link = path.with_name("模" * 85)
    path.chmod(0o600)
    path.rename(link)
    path.symlink_to(link)
    NEW.save(path)
    assert path.is_symlink()
    assert link.stat().st_mode & 0o777 == 0o600
    assert len(deciban.load(link).tables) == 1


def test_a_newer_format_says_so_whatever_else_has_changed(path, monkeypatch):
    monkeypatch.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
    container.write_container(path, "something new", {"unheard of": 1}, {})
    monkeypatch.undo()
    with pytest.raises(deciban.ModelFileError, match=r"newer than this deciban.*upgrade"):
        deciban.load(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: pickle.dumps({"a model": "of another library"}), "not a deciban model"),
        (lambda data: data[:100], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\n", "past its end"),
        (lambda data: data[:-200] + bytes([data[-200] ^ 1]) + data[-199:], "checksum"),
    ],
)
def test_each_kind_of_damage_is_named(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(deciban.ModelFileError, match=message):
        deciban.load(path)


def test_other_things_than_models_are_named(path):
    with pytest.raises(deciban.ModelFileError, match="holds a 'model', not a 'counts'"):
        Counts.load(path)
    with pytest.raises(deciban.ModelFileError, match="is a folder"):
        deciban.load(path.parent)


def test_what_could_not_be_read_back_is_not_saved(path):
    with pytest.raises(ValueError, match="only text and numbers"):
        Counts().update(["text"], [datetime.date(2020, 1, 1)]).save(path)
    with pytest.raises(ValueError, match="use shorter labels"):
        Counts().update(["text"], ["x" * container.MAX_HEADER]).save(path)


def test_a_pickle_may_put_the_tables_at_any_address():
    """Dask hands over out-of-band buffers as slices of a message."""
    model, buffers = samples.lexicon_model(), []
    data = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"\0" + bytes(buffer))[1:] for buffer in buffers]
    copy = pickle.loads(data, buffers=shifted)
    np.testing.assert_array_equal(copy.predict_proba(TEXTS), model.predict_proba(TEXTS))
