"""What scikit-learn users pass as X: texts, token lists or a matrix of counts."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import check_array

from deciban.text import Texts


def is_count_matrix(X: Any) -> bool:
    """Tell a matrix of token counts, sparse or not, from a column of texts."""
    if issparse(X):
        return True
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "iuf" and X.shape[1] > 1


def read_texts(X: Any) -> Texts:
    """Wrap texts or token lists. A row of counts becomes a list of its column numbers.

    >>> [len(text.split("\\uffff")) for text in read_texts(np.array([[2, 0, 1], [0, 1, 0]]))]
    [3, 1]
    """
    if not is_count_matrix(X):
        return Texts.of(X)
    counts = csr_array(check_array(X, accept_sparse="csr", ensure_min_samples=0))
    is_count = (counts.data >= 0) & (counts.data == np.round(counts.data))
    if not is_count.all():
        raise ValueError(
            f"X holds {counts.data[~is_count][0]}, which is not a count; pass the texts "
            "themselves, or CountVectorizer's matrix without tf-idf or scaling"
        )
    used, places = np.unique(counts.indices, return_inverse=True)
    names, times = used.astype(str).astype(object)[places], counts.data.astype(np.int64)
    rows, bounds = [], counts.indptr.tolist()
    # In column order, a snippet of a row would hold one stretch of the alphabet.
    random = np.random.default_rng(0)
    for own in map(slice, bounds, bounds[1:]):
        rows.append(random.permutation(np.repeat(names[own], times[own])).tolist())
    return Texts.of(rows)
