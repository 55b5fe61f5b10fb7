"""How much better texts will fit the final tables than those that lack their fold."""

import numpy as np

from deciban.arrays import Floats
from deciban.tables.table import FIT, tally_texts
from deciban.training.counting.passages import as_texts
from deciban.training.held_out.fold_counts import FoldCounts
from deciban.training.held_out.sample import Sample

_GROWTH_PASSAGES = 200


def growth_of_fit(folds: FoldCounts, sample: Sample, fold: int) -> Floats:
    """Return how well a fold fits its classes without its counts, and would with as many again.

    Text fits a class better the more of the class has been counted. The gain is about the same for
    each doubling, so it is measured by taking out more, and carried forward.
    """
    rows = np.flatnonzero(sample.folds == fold)
    rows = rows[:: 1 + len(rows) // _GROWTH_PASSAGES]
    passages = [sample.passages[row] for row in rows]
    texts, is_wanted = as_texts(passages, folds.recipe.tokenizer), folds.tokens_in(passages)
    if sample.n_folds > 2:
        is_removed = sample.folds == (fold + sample.n_folds // 2) % sample.n_folds
    else:
        is_removed = (sample.folds == 1 - fold) & (np.arange(len(sample.folds)) % 2 == 0)
    tables = (folds.table(folds.without([fold], more), is_wanted) for more in (is_removed, None))
    before, now = (
        tally_texts(each, texts).sums[np.arange(len(rows)), FIT, sample.labels[rows]].sum()
        for each in tables
    )
    total = folds.size
    rest = total - folds.size_of(sample.folds == fold)
    least = rest - folds.size_of(is_removed)
    steps = np.log(total / rest) / np.log(rest / least) if rest > least > 0 else 0
    return np.array([now, now + min(steps, 1) * max(now - before, 0)])
