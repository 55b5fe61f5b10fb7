"""A fitted verifier as settings and arrays in a model file."""

import math
import os
from dataclasses import asdict, astuple
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from deciban.storage.container import as_damage, read_container, write_container
from deciban.text import Spellings
from deciban.text.index import KeyIndex
from deciban.training.counting.vocabulary import Vocabulary
from deciban.verify.background import Background, Provenance
from deciban.verify.calibration import Calibration
from deciban.verify.fitting import Fitted
from deciban.verify.reading import KINDS, Reader
from deciban.verify.scope import Scope

_KIND = "verifier"
_TABLE_PARTS = ("keys", "codes", "bounds")


def save(path: str | os.PathLike[str], parameters: dict[str, Any], fitted: Fitted) -> None:
    """Write the background's counts, from which its profiles are rebuilt on loading."""
    background, reader = fitted.background, fitted.background.reader
    settings = {
        "parameters": parameters,
        "tables": list(reader.tables),
        "scope": asdict(fitted.scope),
        "calibration": asdict(fitted.calibration),
        "bounds": fitted.bounds,
        "words": fitted.n_words,
    }
    tokens = background.tokens
    arrays = {
        **background.provenance._asdict(),
        "common_words": reader.common_words.keys,
        "counts": tokens.data.astype(np.min_scalar_type(int(tokens.data.max()))),
        "columns": tokens.indices.astype(np.min_scalar_type(tokens.shape[1])),
        "rows": tokens.indptr,
        "totals": background.totals,
        "sample": background.sample,
        "held_out": fitted.held_out,
        "same": fitted.same,
    }
    for kind, table in reader.tables.items():
        parts = table.keys, table.spellings.codes, table.spellings.bounds
        arrays |= {f"{kind}/{name}": part for name, part in zip(_TABLE_PARTS, parts, strict=True)}
    write_container(path, _KIND, settings, arrays)


def load(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Fitted]:
    """Return the estimator's parameters and its fitted state."""
    settings, arrays, _ = read_container(path, _KIND)
    with as_damage(path):
        tables = {kind: _table(kind, arrays) for kind in settings["tables"]}
        reader = Reader(KeyIndex(arrays["common_words"]), tables)
        tokens = csr_array(
            (arrays["counts"].astype(np.float32), arrays["columns"], arrays["rows"]),
            shape=(len(arrays["sample"]), len(reader.table_of)),
        )
        tokens.check_format(full_check=True)
        provenance = Provenance(*(arrays[name] for name in Provenance._fields))
        calibration = Calibration(**settings["calibration"])
        low, high = settings["bounds"]
        if not (all(map(math.isfinite, astuple(calibration))) and low <= 0 <= high):
            raise ValueError("its calibration is out of range")
        return settings["parameters"], Fitted(
            Background(reader, tokens, arrays["totals"], provenance, arrays["sample"]),
            Scope(**settings["scope"]),
            calibration,
            (low, high),
            settings["words"],
            arrays["held_out"],
            arrays["same"],
        )


def _table(kind: str, arrays: dict[str, Any]) -> Vocabulary:
    keys, codes, bounds = (arrays[f"{kind}/{name}"] for name in _TABLE_PARTS)
    table = Vocabulary(KINDS[kind][0], keys, Spellings(codes, bounds))
    if len(table) != len(list(table.spellings)):
        raise ValueError(f"its {kind} tokens do not match their spellings")
    return table
