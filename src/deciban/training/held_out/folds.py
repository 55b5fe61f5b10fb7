"""Folds in which held-out text is as unlike the counted text as new text will be."""

import numpy as np

from deciban.arrays import Flags, Int64s

#: The fold of a text that is always counted, because its class has no other.
NEVER_HELD_OUT = -1


def groups_per_class(labels: Int64s, groups: Int64s, n_classes: int) -> Int64s:
    """Count the groups in which each class has text."""
    pairs = np.unique(groups * n_classes + labels)
    return np.bincount(pairs % n_classes, minlength=n_classes)


def assign_folds(
    labels: Int64s, groups: Int64s, n_folds: int, is_backed: Flags | None = None
) -> Int64s:
    """Give each text a fold, keeping groups whole and cutting each class into contiguous blocks.

    Neighbours in a collection often share a topic or a thread, so a shuffle would leak. A class
    that would lie in one fold is never held out, as nothing of it would be left to count.

    Parameters
    ----------
    labels, groups : ndarray of shape (n_texts,)
        Numbers from 0. A group may have texts of several classes.
    is_backed : ndarray of shape (n_classes,), optional
        The classes that have other counted texts, and so can always be held out.

    Examples
    --------
    >>> labels, groups = np.array([0, 0, 0, 0, 1, 1, 2]), np.array([0, 0, 1, 1, 2, 3, 4])
    >>> assign_folds(labels, groups, 2).tolist()
    [0, 0, 1, 1, 0, 1, -1]
    """
    fold_of = np.full(groups.max() + 1, NEVER_HELD_OUT, np.int64)
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    # Small classes choose first, since a shared group's fold matters most to them.
    for turn, rows in enumerate(sorted(by_class, key=len)):
        members, first = np.unique(groups[rows], return_index=True)
        members = members[np.argsort(first)]
        free = members[fold_of[members] == NEVER_HELD_OUT]
        blocks = np.arange(len(free)) * n_folds // max(len(free), 1)
        if len(free) < n_folds:
            taken = np.bincount(fold_of[np.setdiff1d(members, free)], minlength=n_folds)
            preferred = np.roll(np.arange(n_folds), -turn * len(free))
            blocks = preferred[np.argsort(taken[preferred], kind="stable")][: len(free)]
        fold_of[free] = blocks
    folds = fold_of[groups]
    spread: Flags = groups_per_class(labels, folds, len(by_class)) > 1
    if is_backed is not None:
        spread |= is_backed[: len(spread)]
    return np.where(spread[labels], folds, NEVER_HELD_OUT)
