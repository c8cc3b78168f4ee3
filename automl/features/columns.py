"""The numeric features that typed columns give without a look at the target."""

import numpy as np

from automl.arrays import Flags, Floats
from automl.data.schema import GAP, Table
from automl.features.binning import MAX_BINS

# Up to here, splits on one category at a time are enough to tell a column's levels apart.
FEW_LEVELS = 8
_DAY = 86_400
_A_THURSDAY = 3  # the first of January 1970, where Monday is 0


def numeric_features(table: Table) -> tuple[Floats, Flags]:
    """The (features, rows) matrix, and which of its features are unordered categories."""
    codes, n_levels = table.categories, table.n_levels[:, None]
    # A level without a bin of its own takes the path of a missing value.
    has_bin = (codes != GAP) & (codes <= np.minimum(n_levels, MAX_BINS))
    identities = np.where(has_bin, codes, np.nan)
    # Levels are numbered by frequency, so as a number a code says how rare its level is.
    # Splitting on it also tells gaps from rare values where no level is common.
    ranks = codes[(table.n_levels > FEW_LEVELS) | (table.n_levels == 0)]
    features = np.concatenate([identities, ranks, table.numbers, *map(_date_parts, table.dates)])
    return features, np.arange(len(features)) < len(identities)


def _date_parts(seconds: Floats) -> Floats:
    """The moment itself, and its place in the year, the month, the week and the day."""
    whole_days = np.floor(np.nan_to_num(seconds) / _DAY)
    days = whole_days.astype(np.int64).astype("datetime64[D]")
    parts = [
        seconds,
        (days - days.astype("datetime64[Y]")).astype(np.int64),
        (days - days.astype("datetime64[M]")).astype(np.int64),
        (whole_days + _A_THURSDAY) % 7,
        seconds - whole_days * _DAY,
    ]
    return np.where(np.isnan(seconds), np.nan, np.array(parts))
