"""Class labels: storing them, and finding those that a user names."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.text.compiled import Flags

# Tags that other detectors use, and what they are called here.
_OTHER_TAGS = {
    "no": ["nb", "nn"],
    "iw": ["he"],
    "in": ["id"],
    "ji": ["yi"],
    "jw": ["jv"],
    "mo": ["ro"],
    "sh": ["bs", "hr", "sr"],
    "tl": ["fil"],
    "fil": ["tl"],
}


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


def named_by(
    name: Any, labels: NDArray[Any], are_tags: bool, titles: Mapping[str, str] | None = None
) -> Flags:
    """Mark the labels that a name selects. A language tag also selects its longer forms.

    `titles` has the languages' names by tag, to suggest "de" to someone who asks for "German".
    """
    known = labels.tolist()
    if are_tags and isinstance(name, str):
        prefix = name.lower().replace("_", "-") + "-"
        found = [f"{label}-".lower().startswith(prefix) for label in known]
    else:
        found = [label == name for label in known]
    if not any(found):
        raise unknown_label(name, labels, are_tags, titles)
    return np.array(found)


def column_of(name: Any, labels: NDArray[Any]) -> int:
    """Return the place of one label."""
    try:
        return labels.tolist().index(name)
    except ValueError:
        raise unknown_label(name, labels, are_tags=False) from None


def unknown_label(
    name: Any, labels: NDArray[Any], are_tags: bool, titles: Mapping[str, str] | None = None
) -> ValueError:
    """Describe a name that selects nothing, and what may have been meant."""
    from difflib import get_close_matches

    spelled = {str(label): label for label in labels.tolist()}
    wanted = str(name).replace("_", "-").partition("-")[0].lower() if are_tags else str(name)
    meant = [wanted]
    if are_tags:
        meant += _OTHER_TAGS.get(wanted, [])
        meant += [tag for tag, title in (titles or {}).items() if wanted in title.lower().split()]
    close = [tag for tag in meant if tag in spelled] or get_close_matches(wanted, spelled, 4, 0.5)
    shown = ", ".join(repr(spelled[label]) for label in close or list(spelled)[:8])
    hint = f"did you mean {shown}?" if close else f"its {len(spelled)} classes include {shown}"
    return ValueError(
        f"the model has no {'language tag' if are_tags else 'class'} {name!r}; {hint}"
    )
