"""Class labels: storing them, and finding those that a user names."""

import math
import numbers
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from deciban.arrays import Flags, Floats

if TYPE_CHECKING:
    from deciban.model.model import Model


def as_labels(labels: Iterable[Any]) -> NDArray[Any]:
    """Return distinct labels as a read-only array. Numbers keep their type, and text is str."""
    items = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    if not items or len(set(items)) < len(items):
        raise ValueError(f"a model needs one or more distinct labels, got {items!r:.200}")
    if {type(item) for item in items} in ({int}, {float}, {bool}):
        array = np.array(items, getattr(labels, "dtype", None))
    else:
        array = np.fromiter(items, object, len(items))
    array.flags.writeable = False
    return array


def is_missing(label: Any) -> bool:
    """Tell None, NaN, and pandas' NA and NaT from a label or a group's name."""
    # NA answers every comparison with NA, so it is known by its type.
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def named_by(name: Any, model: "Model") -> Flags:
    """Mark the labels that a name selects. A language tag also selects its longer forms."""
    known = model.labels.tolist()
    if not (model.of_languages and isinstance(name, str)):
        found = [label == name for label in known]
    elif not any(found := [_subtags(label).startswith(_subtags(name)) for label in known]):
        from deciban.scoring.tags import meant_by

        meant = meant_by(name, list(map(str, known)))
        found = [str(label) in meant for label in known]
    if not any(found):
        raise _unknown(name, model)
    return np.array(found)


def candidates_named(name: Any, model: "Model") -> Flags:
    """Mark those of the model's `classes` that a name selects."""
    found = named_by(name, model)[model.candidates]
    if not found.any():
        raise ValueError(f"the model was restricted to other classes than {name!r}")
    return found


def column_named(name: Any, model: "Model") -> int:
    """Return the place among the model's `classes` of the one that a user names."""
    classes = model.classes.tolist()
    if name in classes:
        return classes.index(name)
    found = model.classes[candidates_named(name, model)].tolist()
    # "zho" is "zh", and so means the first script where only one class will do.
    shortest = min(found, key=lambda label: len(str(label)))
    if not all(_subtags(label).startswith(_subtags(shortest)) for label in found):
        raise ValueError(f"{name!r} stands for {_listed(found)}; name one of them")
    return classes.index(shortest)


def column_of(label: Any, labels: NDArray[Any]) -> int:
    """Return the place of a label that is spelled exactly."""
    try:
        return labels.tolist().index(label)
    except ValueError:
        raise _unknown_class(label, labels) from None


def shared_weights(model: "Model", given: Mapping[Any, float], others: float | None) -> Floats:
    """Give each label its weight. That of a language is shared equally among its scripts.

    A narrower name takes its labels from a wider one, as "sr-Latn" does from "sr". Names for the
    same labels, such as "pt-BR" and "pt-PT", add up.
    """
    totals: dict[tuple[int, ...], float] = {}
    for name, weight in given.items():
        if not (isinstance(weight, numbers.Real) and 0 <= weight < math.inf):
            raise ValueError(f"the weight of {name!r} must be 0 or more, got {weight!r}")
        columns = tuple(np.flatnonzero(named_by(name, model)).tolist())
        totals[columns] = totals.get(columns, 0) + weight
    labels = model.labels.tolist()
    owners: list[Any] = [
        _subtags(label).partition("-")[0] if model.of_languages else column
        for column, label in enumerate(labels)
    ]
    for columns in sorted(totals, key=len, reverse=True):
        for column in columns:
            owners[column] = columns
    sharers = Counter(owners[column] for column in np.flatnonzero(model.candidates))
    weights = np.array([totals.get(owner, others) for owner in owners], float)
    if missing := model.labels[np.isnan(weights) & model.candidates].tolist():
        raise ValueError(
            f"the prior has no weight for {len(missing)} candidates, such as {missing[0]!r}; "
            "restrict the model first, or give others=weight"
        )
    return np.nan_to_num(weights) / [sharers[owner] or 1 for owner in owners]


def check_new(labels: list[Any], model: "Model") -> None:
    """Refuse to add a language that the model has, however its tag is written."""
    from deciban.scoring.tags import synonyms

    known = model.labels.tolist()
    for label in labels:
        same = [label] if label in known else []
        if model.of_languages:
            same += synonyms(str(label), list(map(str, known)))
        if same:
            spelling = "" if same[0] == label else f", as {same[0]!r}"
            raise ValueError(f"the model already has {label!r}{spelling}; choose another tag")
        known.append(label)


def _subtags(tag: Any) -> str:
    return f"{tag}-".lower().replace("_", "-")


def _listed(labels: list[Any]) -> str:
    return ", ".join(map(repr, labels))


def _unknown(name: Any, model: "Model") -> ValueError:
    """Describe a name that selects nothing, and what may have been meant."""
    if not model.of_languages:
        return _unknown_class(name, model.classes)
    from deciban.scoring.tags import suggestions

    titles = model.about.get("names", {})
    close = suggestions(str(name), list(map(str, model.labels)), titles)[:4]
    shown = ", ".join(f"{tag!r} ({titles[tag]})" if tag in titles else repr(tag) for tag in close)
    hint = f"did you mean {shown}?" if close else "`deciban info --classes` lists those that it has"
    return ValueError(f"the model has no language tag {name!r}; {hint}")


def _unknown_class(name: Any, labels: NDArray[Any]) -> ValueError:
    from difflib import get_close_matches

    spelled = {str(label): label for label in labels.tolist()}
    close = get_close_matches(str(name), spelled, 4, 0.5)
    shown = _listed([spelled[label] for label in close or list(spelled)[:8]])
    hint = f"did you mean {shown}?" if close else f"its {len(spelled)} classes include {shown}"
    return ValueError(f"the model has no class {name!r}; {hint}")
