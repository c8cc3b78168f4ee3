"""A sparse matrix as a few dense columns and, if it is large, as terms for all of them."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from automl._core.errors import InputError
from automl.data.frames import Source

# A matrix within these is made dense whole. Of a larger one, only the commonest columns are.
_MOST_CELLS, _MOST_COLUMNS = 20_000_000, 2000
_FEWEST_COMMONEST, _MOST_COMMONEST = 20, 300


def densest_columns(matrix: csr_array) -> pd.DataFrame:
    n_rows, n_columns = matrix.shape
    affordable = max(_MOST_CELLS // n_rows, _FEWEST_COMMONEST)
    if n_columns <= min(affordable, _MOST_COLUMNS):
        return dense_columns(matrix, list(range(n_columns)))
    by_count = np.argsort(-np.bincount(matrix.indices, minlength=n_columns), kind="stable")
    return dense_columns(matrix, sorted(by_count[: min(affordable, _MOST_COMMONEST)].tolist()))


def dense_columns(matrix: csr_array, columns: list[int]) -> pd.DataFrame:
    return pd.DataFrame(matrix[:, columns].toarray(), columns=list(map(str, columns)), copy=False)


def as_sparse(source: Source, width: int) -> csr_array:
    if source.shape[1] != width:
        raise InputError(f"X has {source.shape[1]} columns, but the model was fitted on {width}.")
    if isinstance(source, pd.DataFrame):
        names = [str(position) for position in range(width)]
        ordered = source[names] if set(names) == set(source.columns) else source
        return csr_array(ordered.to_numpy(np.float64))
    return source


def as_terms(matrix: csr_array) -> csr_array:
    """Logarithms keep a few huge counts from ruling a linear model."""
    terms = matrix.astype(np.float64)
    terms.sum_duplicates()
    logs = np.sign(terms.data) * np.log1p(np.abs(terms.data))
    terms.data = np.nan_to_num(logs, posinf=710, neginf=-710).astype(np.float32)
    terms.eliminate_zeros()
    return terms
