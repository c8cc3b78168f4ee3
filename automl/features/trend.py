"""The part of a time-ordered target that moves with time, which no learner can extrapolate.

It is a level over time, plus linear terms for the numbers that drift, such as a lag of the target.
A learner is trained on what is left.
"""

import numpy as np
from scipy import sparse

from automl._core.arrays import Floats, Integers, Rows
from automl._core.stored import stored
from automl.features.matrix import Columns
from automl.features.smoothing import smooth_series

_FEWEST_MOMENTS, _MOST_POINTS = 3, 400
_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 600_000, 40_000, 2000
_MOST_COLUMNS = 24
_SHARE_TO_LEARN_FROM, _CLEARLY_BETTER = 0.6, 0.5
_N_BINS, _N_KNOTS, _N_ERAS = 24, 40, 12
# In rows' worth of squared error. A bend of the level costs far more than the effect of a number's
# bin, so that what repeats every year goes to the calendar.
_BEND_PENALTY, _BIN_PENALTY, _CATEGORY_PENALTY, _SLOPE_PENALTY = 1.0, 0.002, 0.3, 1.0


@stored("Trend")
class Trend:
    clock: int | None  # the column that holds the time; without one, the last level holds
    times: Floats
    levels: Floats
    slope: float  # after the last time
    columns: Integers  # the numbers that drift
    centres: Floats
    coefficients: Floats
    # Under a log link, a learner predicts the target's ratio to the trend, kept above this.
    floor: float | None = None

    def remove(self, target: Floats, values: Floats) -> Floats:
        """`values` are the trend's own, as `predict` gives them."""
        return target - values if self.floor is None else target / values.clip(min=self.floor)

    def restore(self, rest: Floats, values: Floats) -> Floats:
        return rest + values if self.floor is None else rest * values.clip(min=self.floor)

    def predict(self, matrix: Floats, times: Floats | None = None) -> Floats:
        """(rows, 1). A row without a time is taken to be the latest."""
        if times is None:
            times = np.full(len(matrix), np.nan) if self.clock is None else matrix[:, self.clock]
        times = np.where(np.isfinite(times), times, self.times[-1])
        levels = np.interp(times, self.times, self.levels)
        growth = self.slope * (times - self.times[-1]).clip(min=0)
        terms = _finite(matrix[:, self.columns] - self.centres) * self.coefficients
        trend: Floats = levels + growth + terms.sum(axis=1)
        return trend[:, None]


def fit_trend(
    columns: Columns, target: Floats, weights: Floats, order: Integers, rows: Rows
) -> tuple[Trend, Floats] | None:
    """Learn from `rows`. Also returns its values for the whole table. None if there is no trend."""
    all_times = (
        order.astype(np.float64) if columns.clock is None else columns.matrix[:, columns.clock]
    )
    size = int(np.clip(_MOST_CELLS // columns.matrix.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    some = rows if len(rows) <= size else np.random.default_rng(0).choice(rows, size, replace=False)
    matrix, times, weights = columns.matrix[some], all_times[some], weights[some]
    moments, moment_of = np.unique(times, return_inverse=True)
    if len(moments) < _FEWEST_MOMENTS:
        return None
    centre = np.average(target[some], weights=weights)
    values, places = target[some] - centre, moment_of / (len(moments) - 1)

    drifting, codes = _choose_columns(columns._replace(matrix=matrix), values, places)
    centres = np.nan_to_num(np.ma.masked_invalid(matrix[:, drifting]).mean(axis=0).filled(0))
    numbers = _finite(matrix[:, drifting] - centres)
    n_knots = _N_KNOTS
    if len(drifting) and _explains_the_level(numbers, codes, times, values, weights, places):
        n_knots = 1
    coefficients, effects = _additive_model(numbers, codes, times, values, weights, n_knots)

    point_of = moment_of * min(len(moments), _MOST_POINTS) // len(moments)
    point_weights = np.bincount(point_of, weights).astype(np.float64)
    point_times, point_values = (
        np.bincount(point_of, weights * each) / point_weights
        for each in (times - moments[-1], values - effects - numbers @ coefficients)
    )
    smoothed = smooth_series(point_times, point_values, point_weights)
    if smoothed is None and not len(drifting):
        return None
    levels, slope = smoothed or (np.zeros(len(point_times)), 0.0)
    knots = point_times + moments[-1], levels + centre
    trend = Trend(columns.clock, *knots, slope, drifting, centres, coefficients)
    if columns.clock is None:  # only the rows that it learned from have a known time
        all_times = np.where(order <= order[rows].max(), all_times, np.nan)
    return trend, trend.predict(columns.matrix, all_times)


def _finite(values: Floats) -> Floats:
    return np.where(np.abs(values) < 1e100, values, 0.0)


def _choose_columns(
    columns: Columns, values: Floats, places: Floats
) -> tuple[Integers, list[tuple[Integers, float]]]:
    """The numbers that drift, and the codes and penalties of the columns that matter most."""
    eras = (places * (_N_ERAS - 1e-9)).astype(np.intp)
    powers = np.vander(places, 3)
    detrended = values - powers @ np.linalg.lstsq(powers, values)[0]
    drifting, coded, is_constrained = {}, [], columns.is_constrained
    for at, cells in enumerate(columns.matrix.T):
        if columns.n_levels[at]:
            codes, penalty = cells.astype(np.intp), _CATEGORY_PENALTY
        elif at == columns.clock or at < columns.first_number or not np.isfinite(cells).any():
            continue
        else:
            codes, penalty = _even_bins(cells), _BIN_PENALTY
            if (
                at in columns.date_parts
            ):  # with under two cycles, a season is no different from time
                if codes.std() and abs(np.corrcoef(codes, places)[0, 1]) > 0.8:
                    continue
            elif is_constrained[at]:
                pass
            elif len(np.unique(codes)) > 4 and _share_explained(codes - codes.mean(), eras) > 0.5:
                drifting[at] = _share_explained(values, codes)
                continue
        # In standard deviations above what as many bins explain of noise.
        n_bins = max(len(np.unique(codes)) - 1, 1)
        significance = _share_explained(detrended, codes) * len(values) / np.sqrt(2 * n_bins)
        coded.append((significance, codes, penalty))
    coded.sort(key=lambda each: -each[0])
    strongest = sorted(drifting, key=lambda at: -drifting[at])[:_MOST_COLUMNS]
    chosen = [(codes, penalty) for significance, codes, penalty in coded if significance > 2]
    return np.array(strongest, np.int64), chosen[:_MOST_COLUMNS]


def _even_bins(cells: Floats) -> Integers:
    """Of equal width, so that hours, months and quarters each keep to one. Bin 0 is for NaN."""
    is_known = np.isfinite(cells)
    low, high = np.quantile(cells[is_known] / 2, [0.005, 0.995])
    shares = (np.where(is_known, cells / 2, low).clip(low, high) - low) / (high - low or 1.0)
    return np.where(is_known, 1 + np.rint(shares * (_N_BINS - 1)), 0).astype(np.intp)


def _share_explained(centred: Floats, codes: Integers) -> float:
    """Of the variance, by a mean per code, beyond what that explains by chance."""
    counts = np.bincount(codes)
    between = np.square(np.bincount(codes, centred)) @ (1 / counts.clip(min=1))
    return float(between / (centred @ centred or 1.0) - (np.count_nonzero(counts) - 1) / len(codes))


def _explains_the_level(
    numbers: Floats,
    codes: list[tuple[Integers, float]],
    times: Floats,
    values: Floats,
    weights: Floats,
    places: Floats,
) -> bool:
    """Whether the drifting numbers foretell later rows better without a level beside them.

    A lag does, and a level would take part of its coefficient. A series that only happens to
    drift along with the target does not.
    """
    is_early, errors = places < _SHARE_TO_LEARN_FROM, []
    if len(np.unique(times[is_early])) < _FEWEST_MOMENTS:
        return False
    early_weights = weights * is_early
    is_recent = is_early & (places >= 0.9 * places[is_early].max())
    for n_knots in (_N_KNOTS, 1):
        coefficients, effects = _additive_model(
            numbers, codes, times, values, early_weights, n_knots
        )
        rest = values - effects - numbers @ coefficients
        level = rest[is_recent if n_knots > 1 else is_early].mean()
        errors.append(np.average(np.square(rest - level), weights=weights * ~is_early))
    return bool(errors[1] < _CLEARLY_BETTER * errors[0])


def _additive_model(
    numbers: Floats,
    codes: list[tuple[Integers, float]],
    times: Floats,
    values: Floats,
    weights: Floats,
    n_knots: int,
) -> tuple[Floats, Floats]:
    """The numbers' coefficients and the codes' effects on each row, beside a flexible level.

    Fitted alone, a level would take up the season and every change in the mix of the rows.
    """
    from scipy.sparse.linalg import cg  # a slow import, which predicting does not need

    if not codes and not numbers.size:
        return np.zeros(0), np.zeros(len(values))
    hats, bends = _level_basis(times, np.unique(times[weights > 0]), n_knots)
    n_knots = hats.shape[1]
    # A number's penalty goes by its short-term moves, the only ones that tell it from the level.
    spreads = np.diff(numbers[np.argsort(times, kind="stable")], axis=0).std(axis=0)
    spreads = np.maximum(spreads, 0.05 * numbers.std(axis=0)) + 1e-300
    indicators = [_one_hot(each, np.ones(len(each)), each.max() + 1) for each, _ in codes]
    design = sparse.hstack([hats, numbers / spreads, *indicators], "csr")
    of_levels = (np.full(each.max() + 1, penalty) for each, penalty in codes)
    ridges = np.concatenate([np.full(len(spreads), _SLOPE_PENALTY), *of_levels])
    weighted = design.T * (weights / weights[weights > 0].mean())
    gram = weighted @ design
    gram += sparse.block_diag([_BEND_PENALTY * bends.T @ bends, sparse.diags_array(ridges)])
    unit = np.abs(values).max() or 1.0
    scaling = sparse.diags_array(1 / gram.diagonal())
    solution = unit * cg(gram, weighted @ values / unit, rtol=1e-7, maxiter=400, M=scaling)[0]
    first_code = n_knots + len(spreads)
    effects = design[:, first_code:] @ solution[first_code:]
    return solution[n_knots:first_code] / spreads, effects - np.average(effects, weights=weights)


def _level_basis(times: Floats, moments: Floats, n_knots: int) -> tuple[sparse.csr_array, Floats]:
    """A line through the knots, and the matrix that gives its bends. One knot is a constant."""
    if n_knots == 1:
        return sparse.csr_array(np.ones((len(times), 1))), np.zeros((1, 1))
    knots = np.quantile(moments, np.linspace(0, 1, n_knots := min(len(moments), n_knots)))
    before, along = np.divmod(np.interp(times, knots, np.arange(n_knots)) * (1 - 1e-12), 1)
    before = before.astype(np.intp)
    hats = _one_hot(before, 1 - along, n_knots) + _one_hot(before + 1, along, n_knots)
    steps = np.diff(np.eye(n_knots), axis=0) / (np.diff(knots) / np.diff(knots).mean())[:, None]
    return hats, np.diff(steps, axis=0)


def _one_hot(codes: Integers, values: Floats, width: int) -> sparse.csr_array:
    return sparse.csr_array((values, codes, np.arange(len(codes) + 1)), (len(codes), width))
