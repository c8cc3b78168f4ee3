"""Piecewise-linear embeddings of numbers (Gorishniy, Rubachev and Babenko).

An input gets a few learned curves through knots at its quantiles, which lets a network respond to
it as sharply as a tree. What is learned is the increment from knot to knot, so a step of training
moves the curves smoothly. Curves are (inputs, knots, WIDTH), laid out flat.
"""

from typing import Any

import numpy as np

from automl._core import simd
from automl._core.arrays import Floats, Integers, Singles
from automl._core.jit import inlined, kernel, routine
from automl._core.tracing import Traced, operation

N_KNOTS = 32
WIDTH = 4
NEARLY_ONE = 0.9999  # of the way to the next knot, so that a place never rounds up to it
_SOFT_LIMIT, _LARGEST = np.float32(3), 1e15
_MOST_EMBEDDED = 64
_ROWS_FOR_KNOTS = 5000


def softly_clipped(matrix: Floats) -> Singles:
    """Leaves small values be, and bends outliers toward a limit."""
    if isinstance(matrix, Traced):
        return _bent(matrix.clip(-_LARGEST, _LARGEST).astype(np.float32))
    values = np.empty(matrix.shape, np.float32)
    _clip_softly(np.require(matrix, np.float64, ["C", "W"]).ravel(), values.ravel())
    return values


@kernel
def _clip_softly(cells: Floats, values: Singles) -> None:
    for i in range(len(cells)):
        values[i] = _bent(np.float32(min(max(cells[i], -_LARGEST), _LARGEST)))


@inlined
def _bent(value: Any) -> Any:
    return value / np.sqrt(np.float32(1) + (value / _SOFT_LIMIT) * (value / _SOFT_LIMIT))


def find_knots(matrix: Singles, n_knots: int) -> tuple[Integers, Singles]:
    """The inputs with more than two values, and their knots, padded with infinity."""
    columns = np.array(matrix[:: len(matrix) // _ROWS_FOR_KNOTS + 1].T, order="C")
    is_inside = (columns > columns.min(1, keepdims=True)) & (
        columns < columns.max(1, keepdims=True)
    )
    chosen = np.flatnonzero(is_inside.any(axis=1))[: _MOST_EMBEDDED if n_knots else 0]
    knots = np.full((len(chosen), N_KNOTS), np.inf, np.float32)
    for own, column in zip(knots, columns[chosen], strict=True):
        values, counts = np.unique(column, return_counts=True)
        if len(values) > n_knots:  # a common value takes one knot, not many
            mass = np.minimum(counts, len(column) // n_knots).cumsum()
            steps = np.linspace(mass[0], mass[-1], n_knots)
            values = np.unique(values[np.searchsorted(mass, steps)])
        own[: len(values)] = values
    return chosen, knots


@operation
def places_among(knots: Singles, embedded: Integers, matrix: Singles) -> Singles:
    """(rows, embedded inputs): the number of the knot below, plus the way to the next."""
    places = np.empty((len(matrix), len(embedded)), np.float32)
    _place(knots, embedded, matrix, places)
    return places


@kernel
def _place(knots: Singles, embedded: Integers, matrix: Singles, places: Singles) -> None:
    for row in range(len(matrix)):
        for j in range(len(embedded)):
            value = matrix[row, embedded[j]]
            n_below = simd.count_bits(simd.as_bits(value >= simd.load(knots, j, N_KNOTS)))
            knot = min(max(n_below - 1, 0), N_KNOTS - 2)
            way = (value - knots[j, knot]) / (knots[j, knot + 1] - knots[j, knot])
            places[row, j] = knot + (min(way, NEARLY_ONE) if way > 0 else 0.0)


@inlined
def look_up(curves: Singles, places: Singles, embeddings: Singles) -> None:
    for j in range(len(places)):
        knot = int(places[j])
        at = (j * N_KNOTS + knot) * WIDTH
        below, above = simd.load(curves, at, WIDTH), simd.load(curves, at + WIDTH, WIDTH)
        simd.store(embeddings, j * WIDTH, below + (above - below) * (places[j] - knot))


@inlined
def share_out(slopes: Singles, places: Singles, gradients: Singles) -> None:
    """The gradient of `look_up`, added to that of the curves."""
    for j in range(len(places)):
        knot = int(places[j])
        at, whole = (j * N_KNOTS + knot) * WIDTH, simd.load(slopes, j * WIDTH, WIDTH)
        upper = whole * (places[j] - knot)
        simd.store(gradients, at, simd.load(gradients, at, WIDTH) + whole - upper)
        simd.store(gradients, at + WIDTH, simd.load(gradients, at + WIDTH, WIDTH) + upper)


@routine
def add_up(increments: Singles, curves: Singles) -> None:
    for first in range(0, len(curves), N_KNOTS * WIDTH):
        total = simd.repeat(np.float32(0), WIDTH)
        for at in range(first, first + N_KNOTS * WIDTH, WIDTH):
            total = total + simd.load(increments, at, WIDTH)
            simd.store(curves, at, total)


@routine
def add_up_backward(gradients: Singles) -> None:
    """From the gradient of the curves to that of their increments, in place."""
    for first in range(0, len(gradients), N_KNOTS * WIDTH):
        total = simd.repeat(np.float32(0), WIDTH)
        for at in range(first + (N_KNOTS - 1) * WIDTH, first - 1, -WIDTH):
            total = total + simd.load(gradients, at, WIDTH)
            simd.store(gradients, at, total)
