"""Group the columns into panels, each with its own words and spelling."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from corpora.languages.columns import Column
from corpora.languages.sources import Floats
from deciban.tables.packed.rows import MAX_COLUMNS
from deciban.training.lexicon import Budget, WordLists

FIRST_BUDGET = Budget(58_000_000)
# The other panels share these bytes. More gains them nothing on held-out text.
# They are seldom read, so no row is widened for speed.
LATER_BYTES = 20_000_000
# Rarer words make no difference to how alike two columns are.
RAREST_COMPARED = 2e-5
# The likeness credited to a column that is like no other.
LEAST_LIKENESS = 0.2
# A tail language with one source has this much of its claim on the first panel.
UNCHECKED_CLAIM = 0.4
# The only language in a script needs little more than its alphabet.
SOLE_USER_NEED = 0.03


@dataclass(frozen=True)
class Panel:
    """Some columns, their bytes, and their lists without and with the held-out text."""

    columns: list[Column]
    budget: Budget
    trial: WordLists
    final: WordLists


def likeness(frequencies: sparse.csc_array) -> Floats:
    """Return the Bhattacharyya coefficient of each two columns."""
    roots = frequencies.sqrt()
    roots.data[roots.data < RAREST_COMPARED**0.5] = 0
    roots.eliminate_zeros()
    products = (roots.T @ roots).toarray()
    norms = np.sqrt(products.diagonal())
    return products / np.outer(norms, norms)


def arrange(columns: Sequence[Column], alike: Floats, width: int = MAX_COLUMNS) -> list[list[int]]:
    """Return the columns of each panel.

    The first has those that are most asked for, and most easily taken for a commoner one: a text
    in a column unlike any there leaves "none of these" plausible, and so finds its own panel.
    The rest go by script and then by likeness, so that they share their rows.
    """
    priors = np.array([column.prior for column in columns])
    nearest = (alike * (priors > priors[:, None])).max(axis=1)
    is_unchecked = [each.is_tail and each.tier != "several sources" for each in columns]
    claims = priors * (LEAST_LIKENESS + nearest) * np.where(is_unchecked, UNCHECKED_CLAIM, 1)
    ranking = np.argsort(-claims, kind="stable")
    first, rest = ranking[:width], np.sort(ranking[width:])
    first = first[np.argsort(-priors[first], kind="stable")]
    if len(rest) > 1:
        distances = squareform(1 - alike[np.ix_(rest, rest)], checks=False)
        rest = rest[hierarchy.leaves_list(hierarchy.linkage(distances.clip(0), "average"))]
    order = sorted(rest, key=lambda each: (columns[each].script == "Latn", columns[each].script))
    later = np.array_split(order, -(-len(order) // width)) if order else []
    return [panel.tolist() for panel in (first, *later)]


def divide(
    columns: Sequence[Column], panels: Sequence[Sequence[int]], trial: WordLists, final: WordLists
) -> list[Panel]:
    """Give each panel its budget, and its own lists over just the words that they use."""
    users = Counter(column.script for column in columns)
    later = Budget(LATER_BYTES // max(len(panels) - 1, 1), busy_word_share=0, busy_gram_share=0)
    divided = []
    for number, members in enumerate(panels):
        own = [columns[member] for member in members]
        # Pruning favours the widely written languages, but less than the prior does.
        importance = np.array([column.prior for column in own]) ** (0.25 if number else 0.5)
        importance /= importance.mean()
        needs = importance * [1 if users[each.script] > 1 else SOLE_USER_NEED for each in own]
        lists = (_compacted(each[members], importance, needs) for each in (trial, final))
        divided.append(Panel(own, later if number else FIRST_BUDGET, *lists))
    return divided


def _compacted(lists: WordLists, importance: Floats, needs: Floats) -> WordLists:
    old = lists.frequencies
    is_used = np.zeros(old.shape[0], bool)
    is_used[np.concatenate([old.indices, *lists.spelling_words])] = True
    used, new_ids = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32) - 1
    parts = old.data, new_ids[old.indices], old.indptr.astype(np.int32)
    frequencies = sparse.csc_array(parts, (len(used), len(lists)))
    vocabulary = lists.vocabulary[used]
    vocabulary.shrink()
    words = [new_ids[ids] for ids in lists.spelling_words]
    return WordLists(vocabulary, frequencies, words, lists.unseen, importance, needs)
