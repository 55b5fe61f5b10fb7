"""Large lexicon arrays are shared through snapshots, and nothing done to a file harms its users."""

import errno
import gc
import mmap
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import deciban
from deciban.storage import container, snapshots
from deciban.training import Counts

pytestmark = pytest.mark.skipif(not snapshots.IS_SUPPORTED, reason="needs POSIX")

FIXTURES = Path(__file__).parents[1] / "robustness" / "fixtures" / "format-1"
TEXTS = ["taxi hotel", "гя λé πuπu", "bade kilo mu"]
EXPECTED = deciban.load(FIXTURES / "lexicon.deciban").predict_proba(TEXTS)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(container, "_LARGE", 5000)
    return tmp_path / "cache"


@pytest.fixture
def path(tmp_path):
    deciban.load(FIXTURES / "lexicon.deciban").save(tmp_path / "model")
    shutil.rmtree(tmp_path / "cache")
    return tmp_path / "model"


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap) and array.readonly


def mapped_arrays(path):
    arrays = container.read_container(path, "model").arrays
    return [name for name, array in arrays.items() if is_mapped(array)]


def assert_works(model):
    np.testing.assert_array_equal(model.predict_proba(TEXTS), EXPECTED)


def test_loads_share_one_private_snapshot(path, cache):
    assert mapped_arrays(path)
    (snapshot,) = cache.iterdir()
    before = snapshot.stat()
    assert_works(deciban.load(path))
    assert [each.stat().st_ino for each in cache.iterdir()] == [before.st_ino]
    assert (before.st_mode & 0o777, cache.stat().st_mode & 0o777) == (0o400, 0o700)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path, cache: os.truncate(path, 0),
        lambda path, cache: path.write_bytes(b"\xff" * path.stat().st_size),
        lambda path, cache: deciban.load(FIXTURES / "fitted.deciban").save(path),
        lambda path, cache: path.unlink(),
        lambda path, cache: shutil.rmtree(cache),
    ],
    ids=["truncated", "overwritten", "replaced", "deleted", "cache deleted"],
)
def test_a_model_in_use_comes_to_no_harm(path, cache, spoil):
    models = [deciban.load(path), deciban.load(path)]
    spoil(path, cache)
    for model in models:
        assert_works(model)


def test_damage_to_a_file_is_found_though_it_has_a_snapshot(path):
    arrays = container.read_container(path, "model").arrays
    data = bytearray(path.read_bytes())
    data[data.index(arrays[mapped_arrays(path)[0]].tobytes())] ^= 1
    path.write_bytes(data)
    with pytest.raises(deciban.ModelFileError, match="checksum"):
        deciban.load(path)


@pytest.mark.parametrize("fraction", [0, 1])
def test_a_damaged_snapshot_is_made_again(path, cache, fraction):
    mapped_arrays(path)
    (snapshot,) = cache.iterdir()
    snapshot.chmod(0o600)
    snapshot.write_bytes(bytes(snapshot.stat().st_size * fraction))
    assert_works(deciban.load(path))
    assert mapped_arrays(path)


def test_with_nowhere_to_write_the_arrays_are_copied(path, cache):
    cache.write_text("not a folder")
    assert not mapped_arrays(path)
    assert_works(deciban.load(path))


def test_a_full_disk_leaves_no_litter(path, cache, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", fail)
    assert_works(deciban.load(path))
    assert not list(cache.iterdir())


def test_old_snapshots_go_unless_they_are_in_use(path, cache):
    model = deciban.load(path)
    (in_use,) = cache.iterdir()
    for number in range(7):
        mapped_arrays(shutil.copy(path, path.with_name(str(number))))
        gc.collect()
    assert in_use.exists()
    assert len(list(cache.iterdir())) == 5
    assert_works(model)


def test_nothing_but_a_lexicon_is_copied_to_the_cache(cache, monkeypatch):
    monkeypatch.setattr(container, "_LARGE", 1)
    deciban.load(FIXTURES / "fitted.deciban")
    Counts.load(FIXTURES / "counts.deciban")
    assert not cache.exists()


@pytest.mark.skipif(not os.path.exists("/proc/self/smaps"), reason="needs Linux")
def test_loading_reads_none_of_the_mapped_arrays(path, cache):
    def resident_kilobytes():
        maps = Path("/proc/self/smaps").read_text().split(str(cache))[1:]
        return [int(each.split("\nRss:")[1].split()[0]) for each in maps]

    model = deciban.load(path)
    assert resident_kilobytes() == [0]
    assert_works(model)
    assert resident_kilobytes() > [0]


def test_a_shared_snapshot_serves_any_user_and_any_copy(path, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "shared_folders", lambda: [tmp_path / "image"])
    container.read_container(path, "model", share=True)
    (snapshot,) = (tmp_path / "image").glob("*/*")
    assert snapshot.stat().st_mode & 0o777 == 0o444
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    copy = shutil.copy(path, tmp_path / "copy")
    assert mapped_arrays(copy)
    assert_works(deciban.load(copy))
    assert not cache.exists()
