"""Seeded damage to model files. Each must be refused, or load as a model that works."""

import copy
import functools
import json
import pickle
import random
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import deciban
from deciban.storage import container
from deciban.training import Counts, compile_model

from . import samples

FIRST_FORMAT = Path(__file__).with_name("fixtures") / "format-1"
TEXTS = ["", "taxi", "zzyzx 東京 \0", *samples.corpus(3, 1, seed=1)[0], " ".join(samples.SYLLABLES)]
NUMBERS = [0, 1, -1, 2, 16, 17, 31, 32, 255, 256, 2**15, 2**31 - 1, 2**31, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 5e-324, 1e-30, 999.0, -999.0, 9e29, -9e29, 1e308, np.inf, np.nan]
ODDITIES = [None, True, False, "", "char", "once", "(", [], [[]], [1, 1], {}, 10**400]
DTYPES = ["u1", "i1", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "?"]


class Fuzzer:
    def __init__(self, folder):
        self.path, self.originals = folder / "damaged", []
        for name, make in samples.MAKERS.items():
            make().save(folder / name)
            kind = "counts" if name == "counts" else "model"
            for path in folder / name, *FIRST_FORMAT.glob(f"{name}.deciban"):
                self.originals.append(
                    (kind, path.read_bytes(), container.read_container(path, kind))
                )

    def run(self, seed):
        """Damage a file and open it. Return "valid", "invalid", or "caught" by a cheap check."""
        draw = random.Random(seed)
        kind, data, (settings, arrays, version, _) = draw.choice(self.originals)
        chance = draw.random()
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            if chance < 0.1:
                self.path.write_bytes(_damage_bytes(data, draw))
            elif chance < 0.2:
                self.path.write_bytes(_damage_header(data, draw))
            else:
                settings, arrays = copy.deepcopy(settings), dict(arrays)
                for _ in range(draw.choice([1, 1, 1, 2, 4])):
                    if draw.random() < 0.4:
                        _damage_json(settings, draw)
                    else:
                        name = draw.choice(sorted(arrays))
                        arrays[name] = _damage_array(arrays[name].copy(), draw)
                with mock.patch.object(container, "FORMAT_VERSION", version):
                    container.write_container(self.path, kind, settings, arrays)
            try:
                loaded = Counts.load(self.path) if kind == "counts" else deciban.load(self.path)
            except deciban.ModelFileError:
                return "caught" if chance < 0.1 else "invalid"
            if kind == "counts" and not loaded.n_texts.any():
                return "valid"  # Counts of no texts are sound, but make no model.
            try:
                _use(compile_model(loaded + loaded) if kind == "counts" else loaded, draw)
            except Exception as error:
                error.add_note(f"with the file damaged by seed {seed}")
                raise
        return "valid"


def _use(model, draw):
    # Pickling gives each array an allocation of its own, where a memory checker can guard it.
    model = pickle.loads(pickle.dumps(model))
    if any(table.tokenizer.pretokenized for table in model.tables):
        return  # valid, but not for strings
    for naive in (False, True):
        probabilities = model.predict_proba(TEXTS, naive=naive)
        assert probabilities.min() >= 0
        assert np.allclose(probabilities.sum(axis=1), 1)
    known = [*model.classes.tolist(), "und"]
    assert all(verdict.label in known for verdict in model.classify_many(TEXTS, top=3))
    assert all(label in known for label in model.predict(TEXTS).tolist())
    text = draw.choice(TEXTS)
    assert 0 <= model.classify(text).probability <= 1 + 1e-9
    assert model.explain(text).verdict.label in known
    assert "".join(text[span.start : span.end] for span in model.segment(text)) == text
    assert model.stream().feed(text[:5]).feed(text[5:]).finish().label in known
    assert model.restrict(known[int(model.prior.argmax()) :][:1]).predict(TEXTS).size == len(TEXTS)
    json.dumps(model.describe(), allow_nan=False)


def _damage_bytes(data, draw):
    data = bytearray(data)
    place = draw.randrange(draw.choice([8, 200, len(data)]))
    match draw.randrange(4):
        case 0:
            data[place] ^= 1 << draw.randrange(8)
        case 1:
            del data[place:]
        case 2:
            data[place:place] = draw.randbytes(draw.randint(1, 64))
        case 3:
            data[place : place + 512] = bytes(512)
    return data


def _damage_header(data, draw):
    """Change the list of arrays, and make the checksum agree."""
    end = 8 + int.from_bytes(data[:8], "little")
    entries = json.loads(data[8:end])
    metadata = entries.pop("__metadata__")
    _damage_json(entries, draw)
    body = np.frombuffer(data, np.uint8, offset=end)
    metadata["checksum"] = container._checksum(metadata["settings"], entries, [body])
    header = json.dumps({"__metadata__": metadata, **entries}, separators=(",", ":")).encode()
    return len(header).to_bytes(8, "little") + header + data[end:]


def _places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from _places(node[key])


def _damage_json(root, draw):
    if not (places := list(_places(root))):
        return
    (node, key), (other, other_key) = draw.choice(places), draw.choice(places)
    match draw.randrange(6):
        case 0:
            del node[key]
        case 1:
            node[key] = copy.deepcopy(other[other_key])
        case 2:
            node[key] = copy.deepcopy(draw.choice(ODDITIES))
        case _ if isinstance(node[key], bool):
            node[key] = not node[key]
        case _:
            node[key] = draw.choice(NUMBERS + FLOATS[:-2])


def _damage_array(array, draw):
    flat = array.reshape(-1)
    extreme = functools.partial(draw.choice, FLOATS if array.dtype.kind == "f" else NUMBERS)
    match draw.randrange(9) if array.size and array.ndim else 0:
        case 0:
            return array.astype(draw.choice(DTYPES))
        case 1:
            return array[: draw.choice([0, 1, len(array) // 2, len(array) - 1])]
        case 2:
            return np.concatenate([array, array[: draw.choice([1, len(array)])]])
        case 3:
            return draw.choice([flat, flat[None], flat[:, None], np.asarray(flat[0]), array.T])
        case 4:
            flat.view(np.uint8)[:] = np.frombuffer(draw.randbytes(array.nbytes), np.uint8)
        case 5:
            flat[:] = np.array(extreme()).astype(array.dtype)
        case 6:
            np.random.default_rng(draw.randrange(2**32)).shuffle(flat)
        case _:
            flat[draw.choice([0, -1, draw.randrange(flat.size)])] = np.array(extreme()).astype(
                array.dtype
            )
    return array
