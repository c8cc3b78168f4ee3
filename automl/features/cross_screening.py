"""Finding, among thousands of crosses, those that explain what a model of the columns misses.

A candidate costs one pass over a sample of the rows: its values are binned, and it scores what the
best range of bins would gain on the residuals.
"""

from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Floats, Integers, Singles
from automl._core.jit import inlined, kernel, routine
from automl.features.crosses import PRODUCT, RATIO, SUM, Crosses, combine

_CANDIDATE = np.dtype([("first", "i8"), ("second", "i8"), ("operation", "i8"), ("factor", "f4")])
_N_EDGES = 32
_N_BINS = _N_EDGES + 2  # the last is for missing values
_SHRINKAGE = 5.0  # in rows
_TWO_SIDED = 0.8  # a range with two ends gains more by chance
_SIMILAR_SPREADS = 2.0  # columns within this factor may well share a unit
_SAMPLE_ROWS, _ROWS_FOR_SPREADS = 2500, 400
_N_PICKED, _SHORTLIST = 24, 200
_ALWAYS_CROSSED, _MOST_THIRD_COLUMNS = 6, 32
_COARSE_BINS = 32


def screen_crosses(
    matrix: Floats, chosen: Integers, gradients: Floats, hessians: Floats, rng: np.random.Generator
) -> Crosses:
    """`chosen` are columns, the most useful first. The derivatives are (rows, outputs)."""
    sizes = np.abs(gradients).sum(axis=1)
    sizes = sizes / (sizes.mean() or 1.0) + 0.4
    # Rows with large residuals are likelier to be in the sample, and to come early in it.
    chances = np.minimum(sizes / sizes.sum() * _SAMPLE_ROWS, 1)
    rows = np.flatnonzero(rng.random(len(matrix)) < chances)
    rows = rows[np.argsort(rng.random(len(rows)) / sizes[rows])]
    derivatives = np.stack([gradients[rows].T, hessians[rows].T], axis=2) / chances[rows, None]
    with np.errstate(all="ignore"):
        screen = _Screen(matrix[np.ix_(rows, chosen)].T, derivatives)
        n_columns = len(chosen)
        screen.add(screen.best(list(combinations(range(n_columns), 2))))
        strongest = list(combinations(range(min(n_columns, _ALWAYS_CROSSED)), 2))
        screen.add(np.setdiff1d(screen.candidates(strongest), screen.found))
        parents = range(n_columns, n_columns + min(len(screen.found), 2 * _N_PICKED))
        screen.add(screen.best(list(product(parents, range(n_columns)[:_MOST_THIRD_COLUMNS]))))
    found = screen.found
    names = np.append(chosen, -1 - np.arange(len(found)))
    sources = names[np.column_stack([found["first"], found["second"]])]
    return Crosses.fit(sources, found["operation"], found["factor"], matrix, _COARSE_BINS)


class _Screen:
    def __init__(self, values: Floats, derivatives: Floats) -> None:
        self.found: AnyArray = np.empty(0, _CANDIDATE)
        self._values = np.ascontiguousarray(values, np.float32)  # the columns, then those found
        self._derivatives = np.ascontiguousarray(derivatives, np.float32)

    def add(self, crosses: AnyArray) -> None:
        made = [
            combine(self._values[first], self._values[second], operation, factor)
            for first, second, operation, factor in crosses
        ]
        self._values, self.found = np.vstack([self._values, *made]), np.append(self.found, crosses)

    def candidates(self, pairs: list[tuple[int, int]]) -> AnyArray:
        some = np.nan_to_num(self._values[:, :_ROWS_FOR_SPREADS], posinf=0, neginf=0)
        spreads = np.ptp(np.quantile(some.astype(float), [0.1, 0.9], axis=1), axis=0)
        first, second = np.array(pairs).T
        ratios = (spreads[first] / spreads[second]).astype(np.float32)
        is_unlike = np.isfinite(logs := np.log(ratios)) & (abs(logs) > np.log(_SIMILAR_SPREADS))
        ways = [(SUM, 1), (SUM, -1), (PRODUCT, 1), (RATIO, 1), (SUM, ratios), (SUM, -ratios)]
        table = np.empty((len(ways), len(pairs)), _CANDIDATE)
        table["first"], table["second"] = first, second
        for own, (operation, factor) in zip(table, ways, strict=True):
            own["operation"], own["factor"] = operation, factor
        return np.append(table[:-2], table[-2:, is_unlike])

    def best(self, pairs: list[tuple[int, int]]) -> AnyArray:
        """One by one, each on the residuals that those before it leave."""
        candidates, left = self.candidates(pairs), self._derivatives.copy()
        gains = range_gains(self._values, candidates, left)
        shortlist = np.argsort(-gains, kind="stable")[:_SHORTLIST]
        candidates, gains = candidates[shortlist], gains[shortlist]
        picked = np.empty(min(_N_PICKED, len(candidates)), np.intp)
        _pick(self._values, candidates, left, _Scratch.of(self._values), gains, picked)
        return candidates[picked]


class _Scratch(NamedTuple):
    crossed: Singles
    edges: Singles
    codes: AnyArray
    sums: Singles

    @staticmethod
    def of(values: Singles) -> "_Scratch":
        crossed, edges = np.empty(values.shape[1], np.float32), np.empty(_N_EDGES, np.float32)
        sums = np.empty((_N_BINS, 2), np.float32)
        return _Scratch(crossed, edges, np.empty(len(crossed), np.uint8), sums)


def range_gains(values: Singles, candidates: AnyArray, derivatives: Singles) -> Floats:
    """`derivatives` are (outputs, rows, 2)."""
    gains = np.empty(len(candidates))
    _score_all(values, candidates, derivatives, _Scratch.of(values), gains)
    return gains


@kernel
def _score_all(
    values: Singles, candidates: AnyArray, derivatives: Singles, scratch: _Scratch, gains: Floats
) -> None:
    for at in range(len(candidates)):
        gains[at] = _score(values, candidates[at], derivatives, scratch, np.bool_(False))


@kernel
def _pick(
    values: Singles,
    candidates: AnyArray,
    derivatives: Singles,
    scratch: _Scratch,
    gains: Floats,
    picked: Integers,
) -> None:
    """Gains mostly fall as others are taken out, so only the leader's is renewed."""
    n_picked, renewed = 0, -1
    while n_picked < len(picked):
        leader = 0
        for at in range(len(gains)):
            leader = at if gains[at] > gains[leader] else leader
        still_leads = leader == renewed
        gains[leader] = _score(values, candidates[leader], derivatives, scratch, still_leads)
        renewed = leader
        if still_leads:
            picked[n_picked], gains[leader] = leader, -np.inf
            n_picked += 1


@routine
def _score(
    values: Singles, candidate: Any, derivatives: Singles, scratch: _Scratch, take_out: Any
) -> float:
    """With `take_out`, the best range's step is taken on the derivatives."""
    first, second = values[candidate["first"]], values[candidate["second"]]
    operation, factor, crossed = candidate["operation"], candidate["factor"], scratch.crossed
    for row in range(len(crossed)):
        crossed[row] = combine(first[row], second[row], operation, factor)
    _assign_bins(crossed, scratch.edges, scratch.codes)
    gain = 0.0
    for output in range(len(derivatives)):
        gain += _best_range(scratch.codes, derivatives[output], take_out, scratch.sums)
    return gain


@inlined
def _assign_bins(crossed: Singles, edges: Singles, codes: AnyArray) -> None:
    """The first rows' values are the edges. Counting those below a value needs no sort."""
    for at in range(_N_EDGES):
        edges[at] = crossed[at % len(crossed)]
    edges[-2], edges[-1] = -1e-30, 0  # so that two equal columns show as such
    lanes = simd.load(edges, 0, _N_EDGES)
    for row in range(len(crossed)):
        value = crossed[row]
        n_below = simd.count_bits(simd.as_bits(value > lanes))
        codes[row] = _N_BINS - 1 if np.isnan(value) else n_below


@inlined
def _best_range(codes: AnyArray, derivatives: Singles, take_out: bool, sums: Singles) -> float:
    for code in range(_N_BINS):
        sums[code, 0] = sums[code, 1] = 0
    for row in range(len(codes)):
        sums[codes[row], 0] += derivatives[row, 0]
        sums[codes[row], 1] += derivatives[row, 1]
    gradient = hessian = best = step_inside = step_outside = 0.0
    for code in range(_N_BINS):
        gradient, hessian = gradient + sums[code, 0], hessian + sums[code, 1]
    penalty, lowest, highest = _SHRINKAGE * hessian / len(codes), 0, 0
    for low in range(_N_BINS - 1):
        own_gradient = own_hessian = 0.0
        for high in range(low, _N_BINS - 1):
            own_gradient, own_hessian = own_gradient + sums[high, 0], own_hessian + sums[high, 1]
            inside = own_gradient / (own_hessian + penalty)
            outside = (gradient - own_gradient) / (hessian - own_hessian + penalty)
            gain = inside * own_gradient + outside * (gradient - own_gradient)
            gain *= _TWO_SIDED if low > 0 and high < _N_EDGES else 1.0
            if gain > best:
                best, lowest, highest, step_inside, step_outside = gain, low, high, inside, outside
    for row in range(len(codes) if take_out else 0):
        step = step_inside if lowest <= codes[row] <= highest else step_outside
        derivatives[row, 0] -= step * derivatives[row, 1]
    return best
