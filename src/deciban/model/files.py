"""Saving, loading and pickling models."""

import os
import threading
import types
import typing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.arrays import check_range
from deciban.evidence import discount_from_dict, discount_to_dict
from deciban.model.model import Model
from deciban.scoring.typicality import Typicality
from deciban.storage.container import as_damage, read_container, write_container
from deciban.tables.lexicon.table import Lexicon
from deciban.tables.ngrams.table import NgramTable
from deciban.tables.packed.rows import Entries, PackedRows
from deciban.tables.table import Table, fields_of
from deciban.text import Spellings, Tokenizer

BUNDLED = ("languages",)

# The only types that a file can name. These names and their fields' names are the file format.
_PARTS: dict[str, Any] = {
    "entries": Entries,
    "lexicon": Lexicon,
    "ngrams": NgramTable,
    "packed": PackedRows,
    "spellings": Spellings,
    "tokenizer": Tokenizer,
    "typicality": Typicality,
}
_PART_NAMES = {part: name for name, part in _PARTS.items()}
_ADMITTED: dict[Any, Any] = {Table: Lexicon | NgramTable, float: int | float, bool: int}
_bundled: dict[str, tuple[Model, str]] = {}
# By process id: a child forked during a load must not wait for a thread that it does not have.
_loading: dict[int, threading.Lock] = {}


def load(source: str | os.PathLike[str] = "languages") -> Model:
    """Open the bundled model "languages", or a model file.

    Raises
    ------
    FileNotFoundError
        If there is no such model.
    ModelFileError
        If the file is not a model, is truncated or damaged, or is of a newer format.
    """
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"expected a bundled model's name or a path, got {type(source).__name__}")
    if source in BUNDLED:
        return _load_bundled(str(source))[0]
    if not os.path.exists(source):
        raise FileNotFoundError(
            f"there is no model file {os.fspath(source)!r}, "
            "and the only bundled model is 'languages'"
        )
    return _read(source)[0]


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model file."""
    settings = {
        "labels": storable_labels(model.labels.tolist()),
        "discounts": [discount_to_dict(discount) for discount in model.discounts],
        "about": dict(model.about),
    }
    arrays: dict[str, NDArray[Any]] = {}
    for name, value in fields_of(model).items():
        if name not in settings:
            settings[name] = flatten(value, name, arrays)
    write_container(path, "model", settings, arrays)


def storable_labels(labels: list[Any]) -> list[Any]:
    """Check that labels are a list of the kinds that JSON gives back unchanged."""
    if not isinstance(labels, list):
        raise ValueError(f"expected a list of labels, got {labels!r:.60}")
    if strays := [label for label in labels if not isinstance(label, str | int | float)]:
        raise ValueError(f"a file cannot hold the label {strays[0]!r:.60}, only text and numbers")
    return labels


def flatten(value: Any, name: str, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return a part of a model as JSON values, moving its arrays to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, tuple):
        return [flatten(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    if type(value) in _PART_NAMES:
        fields = value.__getstate__() if isinstance(value, NgramTable) else fields_of(value)
        flat = {key: flatten(own, f"{name}.{key}", arrays) for key, own in fields.items()}
        return {_PART_NAMES[type(value)]: flat}
    return value


def unflatten(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Undo `flatten`, taking each array out of `arrays` so that none serves twice.

    The types of a part's fields are checked here, and it checks their values as it is built.
    """
    if isinstance(value, list):
        return tuple(unflatten(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays.pop(content)
    return _PARTS[kind](**_typed_fields(_PARTS[kind], content, arrays))


def _typed_fields(
    part: Any, flat: dict[str, Any], arrays: dict[str, NDArray[Any]]
) -> dict[str, Any]:
    fields = {name: unflatten(value, arrays) for name, value in flat.items()}
    for name, value in fields.items():
        if not _is_of_type(value, part.__annotations__[name]):
            raise ValueError(f"{part.__name__}.{name} cannot be {value!r:.60}")
    return fields


def _is_of_type(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_is_of_type(value, choice) for choice in arguments)
    if origin is typing.Literal:
        return isinstance(value, str) and value in arguments
    if origin is tuple:
        return isinstance(value, tuple) and all(_is_of_type(item, arguments[0]) for item in value)
    if arguments:
        element = (typing.get_args(arguments[-1]) or arguments)[0]
        return isinstance(value, np.ndarray) and value.dtype.kind == np.dtype(element).kind
    return isinstance(value, _ADMITTED.get(hint, hint))


def portable(tables: tuple[Table, ...]) -> tuple[Table, ...] | tuple[str, str]:
    """Return tables for pickling: the name and checksum of bundled ones, or else themselves."""
    for name, (model, checksum) in list(_bundled.items()):
        if tables == model.tables:
            return name, checksum
    return tables


def restore(fields: dict[str, Any]) -> Model:
    """Rebuild a pickled model."""
    if isinstance(fields["tables"][0], str):
        name, checksum = fields["tables"]
        model, installed = _load_bundled(name)
        if checksum != installed:
            raise ValueError(
                f"this pickle refers to another release's {name!r} model; build it again here, "
                "or use Model.save, which keeps the tables"
            )
        fields = fields | {"tables": model.tables}
    return Model(**fields)


def _read(path: str | os.PathLike[str]) -> tuple[Model, str]:
    settings, arrays, checksum = read_container(path, "model")
    with as_damage(path):
        labels, about = storable_labels(settings.pop("labels")), settings.pop("about")
        discounts = [discount_from_dict(discount) for discount in settings.pop("discounts")]
        with np.errstate(all="ignore"):
            for discount in discounts:
                check_range("a discount", discount([1, 1e12]), 0, 1e30)
        if not isinstance(about, dict):
            raise ValueError(f"its notes cannot be {about!r:.60}")
        fields = _typed_fields(Model, settings, arrays)
        return Model(labels, discounts=discounts, about=about, **fields), checksum


def _load_bundled(name: str) -> tuple[Model, str]:
    if name not in _bundled:
        with _loading.setdefault(os.getpid(), threading.Lock()):
            if name not in _bundled:
                package = Path(__file__).parent.parent
                # A wheel has the folder inside the package, and a checkout has it at its root.
                root = package if (package / "models").is_dir() else package.parent.parent
                _bundled[name] = _read(root / "models" / f"{name}.deciban")
    return _bundled[name]
