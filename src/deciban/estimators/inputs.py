"""What scikit-learn users pass as X: texts, token lists or a matrix of counts."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import check_array

from deciban.tables.ngrams.count_rows import CountRows
from deciban.text import Texts


def is_count_matrix(X: Any) -> bool:
    """Tell a matrix of token counts, sparse or not, from a column of texts."""
    if issparse(X):
        return True
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "iuf" and X.shape[1] > 1


def read_texts(X: Any) -> Texts:
    """Wrap texts, token lists or rows of counts."""
    if not is_count_matrix(X):
        return Texts.of(X)
    counts = csr_array(
        check_array(X, accept_sparse="csr", ensure_min_samples=0), dtype=float, copy=True
    )
    counts.sum_duplicates()
    counts.eliminate_zeros()
    is_count = (counts.data >= 0) & (counts.data == np.round(counts.data))
    if not is_count.all():
        raise ValueError(
            f"X holds {counts.data[~is_count][0]}, which is not a count; pass the texts "
            "themselves, or CountVectorizer's matrix without tf-idf or scaling"
        )
    return CountRows.of_matrix(counts)
