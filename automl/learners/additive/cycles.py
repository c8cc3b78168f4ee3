"""Cyclic boosting: each term in turn takes a small Newton step on its own table of effects.

A term is one feature's codes, or a pair's cells in a grid of `SIDE` by `SIDE`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automl._core.arrays import Codes, Floats, Integers, Singles
from automl._core.jit import inlined, kernel, routine, vectorised
from automl.learners.trees import losses
from automl.learners.trees.losses import SOFTMAX, Objective
from automl.learners.trees.sampling import RandomState, random_below

NUMBER, CATEGORY, PAIR = range(3)
SIDE, N_CELLS = 16, 256
_N_RAMPS, _N_CORNERS = 6, 12
_MOST_STEP = 3.0


class Terms(NamedTuple):
    codes: Codes  # (terms, rows): the training rows, then those that stop it
    kinds: Integers
    n_codes: Integers
    directions: Integers


class Steps(NamedTuple):
    learning_rate: float
    l2: float
    caution: float  # a step is halved if it gains this many times what chance would
    sharpness: float  # the share of turns in which a number may also take its best single jump


class Scratch(NamedTuple):
    gradients: Singles
    hessians: Singles
    totals: Singles
    sums: Floats  # (2, cells): of the gradients and of the hessians
    step: Floats
    random: RandomState

    @staticmethod
    def allocate(n_training_rows: int, n_rows: int, random: RandomState) -> Scratch:
        gradients, hessians = np.empty((2, n_training_rows), np.float32)
        by_cell = np.empty((2, N_CELLS)), np.empty(N_CELLS)
        return Scratch(gradients, hessians, np.empty(n_rows, np.float32), *by_cell, random)


@kernel
def cycle(
    objective: Objective,
    terms: Terms,
    steps: Steps,
    scratch: Scratch,
    effects: Floats,
    n_rounds: int,
) -> float:
    """Adds to the (outputs, terms, cells) effects. Returns the loss of the rows that stop it."""
    gradients, hessians = scratch.gradients, scratch.hessians
    for _ in range(n_rounds):
        for output in range(len(effects)):
            if objective.loss == SOFTMAX:
                losses.update_probabilities(
                    objective.scores, objective.probabilities, scratch.totals
                )
            losses.differentiate(objective, output, np.inf, objective.weights, gradients, hessians)
            chance = steps.caution * _dispersion(gradients, hessians)
            for term in range(len(terms.codes)):
                _add_up(terms.codes[term], gradients, hessians, scratch.sums)
                gain = _choose_step(terms, term, steps, scratch)
                if gain > 0:
                    size = steps.learning_rate * gain / (gain + chance)
                    _take_step(
                        terms.codes[term],
                        size,
                        scratch,
                        objective.scores[output],
                        effects[output, term],
                    )
    if objective.loss == SOFTMAX:
        losses.update_probabilities(objective.scores, objective.probabilities, scratch.totals)
    return losses.total_loss(objective, len(gradients), len(objective.target))


@kernel
def measure_pairs(
    cells: Codes,
    pairs: Integers,
    gradients: Singles,
    hessians: Singles,
    l2: float,
    scratch: Scratch,
    codes: Codes,
    gains: Floats,
) -> None:
    """What each pair's best corner gains. `cells` are (features, rows) places along a side."""
    for at in range(len(pairs)):
        first, second = cells[pairs[at, 0]], cells[pairs[at, 1]]
        for row in range(len(codes)):
            codes[row] = SIDE * first[row] + second[row]
        _add_up(codes, gradients, hessians, scratch.sums)
        _accumulate(scratch.sums)
        for corner in range(N_CELLS):
            gains[at] = max(gains[at], _corner_gain(scratch.sums, corner, l2))


@vectorised
def _dispersion(gradients: Singles, hessians: Singles) -> float:
    """What one free parameter gains on noise."""
    squares = total = 0.0
    for row in range(len(gradients)):
        squares, total = squares + gradients[row] * gradients[row], total + hessians[row]
    return squares / (total + 1e-30)


@routine
def _add_up(codes: Codes, gradients: Singles, hessians: Singles, sums: Floats) -> None:
    for cell in range(N_CELLS):
        sums[0, cell] = sums[1, cell] = 0.0
    for row in range(len(gradients)):
        sums[0, codes[row]] += gradients[row]
        sums[1, codes[row]] += hessians[row]


@inlined
def _take_step(
    codes: Codes, size: float, scratch: Scratch, scores: Floats, effects: Floats
) -> None:
    """Until the next round, the gradients follow to first order."""
    step, gradients, hessians = scratch.step, scratch.gradients, scratch.hessians
    for cell in range(N_CELLS):
        step[cell] = size * min(max(step[cell], -_MOST_STEP), _MOST_STEP)
        effects[cell] += step[cell]
    for row in range(len(gradients)):
        scores[row] += step[codes[row]]
        gradients[row] += hessians[row] * np.float32(step[codes[row]])
    for row in range(len(gradients), len(codes)):
        scores[row] += step[codes[row]]


@inlined
def _choose_step(terms: Terms, term: int, steps: Steps, scratch: Scratch) -> float:
    """Writes a full step, and returns its gain per parameter."""
    for cell in range(N_CELLS):
        scratch.step[cell] = 0.0
    if terms.kinds[term] == PAIR:
        return _step_by_corner(steps.l2, scratch)
    if terms.kinds[term] == CATEGORY:
        return _step_by_level(terms.n_codes[term], steps.l2, scratch)
    of_missing = _step_by_level(1, steps.l2, scratch)
    return max(
        of_missing, _step_by_ramp(terms.n_codes[term], terms.directions[term], steps, scratch)
    )


@routine
def _step_by_level(n_levels: int, l2: float, scratch: Scratch) -> float:
    gain = 0.0
    for level in range(n_levels):
        scratch.step[level] = -scratch.sums[0, level] / (scratch.sums[1, level] + l2)
        gain -= scratch.step[level] * scratch.sums[0, level]
    return gain / max(n_levels - 1, 1)


@routine
def _step_by_ramp(n_codes: int, direction: int, steps: Steps, scratch: Scratch) -> float:
    """The best of a few random ramps, whose sum is a smooth curve."""
    gradients, hessians = scratch.sums[0, 1:n_codes], scratch.sums[1, 1:n_codes]
    n_bins = len(gradients)
    if n_bins < 2:
        return 0.0
    is_sharp = random_below(scratch.random, 1000) < 1000 * steps.sharpness
    best, best_start, best_width = (0.0, 0.0, 0.0, 0.0), 0, 1
    for attempt in range(min(_N_RAMPS, n_bins - 1)):
        width = 1 + random_below(scratch.random, n_bins - 1) // (1 + attempt % 3) ** 2
        start = random_below(scratch.random, n_bins - 2 + width) - width + 1
        if attempt == 0 and is_sharp:
            start, width = _best_jump(gradients, hessians, steps.l2), 1
        found = _fit_ramp(gradients, hessians, start, width, steps.l2)
        if found[0] > best[0] and found[1] * direction >= 0:
            best, best_start, best_width = found, start, width
    gain, slope, centre, level = best
    for at in range(n_bins):
        scratch.step[1 + at] = level + slope * (_ramp(at, best_start, 1 / best_width) - centre)
    return gain


@inlined
def _ramp(at: int, start: int, steepness: float) -> float:
    return min(max((at - start) * steepness, 0.0), 1.0)


@vectorised
def _fit_ramp(
    gradients: Floats, hessians: Floats, start: int, width: int, l2: float
) -> tuple[float, float, float, float]:
    """Its gain and slope, its mean, and the step of the level."""
    gradient = hessian = pull = first = second = 0.0
    for at in range(len(gradients)):
        height = _ramp(at, start, 1 / width)
        gradient, hessian, pull = (
            gradient + gradients[at],
            hessian + hessians[at],
            pull + gradients[at] * height,
        )
        first, second = first + hessians[at] * height, second + hessians[at] * height * height
    centre = first / (hessian + 1e-30)
    slope = (centre * gradient - pull) / (max(second - centre * first, 0.0) + l2)
    return slope * (centre * gradient - pull), slope, centre, -gradient / (hessian + l2)


@routine
def _best_jump(gradients: Floats, hessians: Floats, l2: float) -> int:
    """The last bin before it."""
    gradient = hessian = left_gradient = left_hessian = best_gain = 0.0
    for at in range(len(gradients)):
        gradient, hessian = gradient + gradients[at], hessian + hessians[at]
    best = 0
    for at in range(len(gradients) - 1):
        left_gradient, left_hessian = left_gradient + gradients[at], left_hessian + hessians[at]
        gain = left_gradient**2 / (left_hessian + l2)
        gain += (gradient - left_gradient) ** 2 / (hessian - left_hessian + l2)
        if gain > best_gain:
            best, best_gain = at, gain
    return best


@routine
def _accumulate(sums: Floats) -> None:
    """Each cell of the grid gets the sums of all cells up to it in both directions."""
    for field in range(len(sums)):
        own = sums[field]
        for cell in range(N_CELLS):
            own[cell] += own[cell - 1] if cell % SIDE else 0.0
        for cell in range(SIDE, N_CELLS):
            own[cell] += own[cell - SIDE]


@inlined
def _quadrants(sums: Floats, corner: int) -> tuple[float, float, float, float]:
    low, by_first, by_second = (
        sums[corner],
        sums[corner | (SIDE - 1)],
        sums[corner | (N_CELLS - SIDE)],
    )
    return low, by_first - low, by_second - low, sums[N_CELLS - 1] - by_first - by_second + low


@inlined
def _corner_gain(sums: Floats, corner: int, l2: float) -> float:
    gradients, hessians, gain = _quadrants(sums[0], corner), _quadrants(sums[1], corner), 0.0
    for each in range(4):
        gain += gradients[each] ** 2 / (abs(hessians[each]) + l2)
    return gain


@routine
def _step_by_corner(l2: float, scratch: Scratch) -> float:
    """The four quadrants around the best of a few random corners."""
    _accumulate(scratch.sums)
    best, best_gain = 0, 0.0
    for _ in range(_N_CORNERS):
        corner = random_below(scratch.random, N_CELLS)
        gain = _corner_gain(scratch.sums, corner, l2)
        if gain > best_gain:
            best, best_gain = corner, gain
    gradients, hessians = _quadrants(scratch.sums[0], best), _quadrants(scratch.sums[1], best)
    for cell in range(N_CELLS):
        each = 2 * (cell // SIDE > best // SIDE) + (cell % SIDE > best % SIDE)
        scratch.step[cell] = -gradients[each] / (abs(hessians[each]) + l2)
    return best_gain / 3
