"""Numbering the distinct values of a column, or of a pair of columns, through a hash table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automl._core.arrays import AnyArray, Floats, Integers, Singles, blocks
from automl._core.jit import inlined, kernel

_EMPTY = -1
ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_HALF = np.uint64(32)


def level_keys(matrix: Floats, sources: Integers) -> AnyArray:
    """(sources, rows): 64 well-mixed bits that stand for the source and its two values."""
    keys = np.empty((len(sources), len(matrix)), np.uint64)
    for some in blocks(len(sources), len(matrix)):
        _mix_pairs(pairs_of(matrix, sources[some]), some.start, keys[some])
    return keys


def pairs_of(matrix: Floats, sources: Integers) -> Floats:
    """(sources, 2, rows). `take` is quicker for one row, but would first copy a whole table."""
    pairs = matrix.T.take(sources, 0) if len(matrix) == 1 else matrix.T[sources]
    return np.ascontiguousarray(pairs, np.float64)


class LevelTable(NamedTuple):
    keys: AnyArray  # distinct, in the order that they came
    slots: Integers  # positions among the keys; at most half are in use

    @staticmethod
    def of(keys: AnyArray) -> LevelTable:
        slots = np.full(2 ** (2 * len(keys)).bit_length(), _EMPTY, np.int32)
        table = LevelTable(np.empty(len(keys), np.uint64), slots)
        return table._replace(keys=table.keys[: _insert(table, np.array(keys, np.uint64))].copy())

    def find(self, keys: AnyArray) -> Integers:
        """Each key's position, or -1."""
        found = np.empty(keys.shape, np.int64)
        _find(*self, keys.ravel(), found.ravel())
        return found

    def look_up(self, pairs: Floats, values: Singles) -> Singles:
        """(rows, sources x values): those of each pair's key, or the last if it has none."""
        found = np.empty((pairs.shape[2], len(pairs) * values.shape[1]), np.float32)
        _look_up(*self, pairs, values, found)
        return found


@kernel
def _mix_pairs(values: Floats, first_source: int, keys: AnyArray) -> None:
    for source in range(len(keys)):
        for row in range(keys.shape[1]):
            keys[source, row] = _key_of(values[source], row, first_source + source)


@inlined
def _key_of(pair: Floats, row: int, source: int) -> np.uint64:
    key = np.uint64(source + 1)
    for side in range(2):
        value = pair[side, row] + 0.0  # which makes -0 the same as 0
        bits = np.uint64(1) if np.isnan(value) else np.float64(value).view(np.uint64)
        key = _mixed(_mixed(key) ^ bits)
    return _mixed(key)


@inlined
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> _HALF) * ODD_MULTIPLIER
    return bits ^ bits >> _HALF


@inlined
def _slot_for(table: LevelTable, key: np.uint64) -> np.uint64:
    last = np.uint64(len(table.slots) - 1)
    slot = key & last
    while table.slots[slot] != _EMPTY and table.keys[table.slots[slot]] != key:
        slot = (slot + np.uint64(1)) & last
    return slot


@kernel
def _insert(table: LevelTable, keys: AnyArray) -> int:
    n_distinct = 0
    for key in keys:
        slot = _slot_for(table, key)
        if table.slots[slot] == _EMPTY:
            table.slots[slot], table.keys[n_distinct] = n_distinct, key
            n_distinct += 1
    return n_distinct


@kernel
def _find(known: AnyArray, slots: Integers, keys: AnyArray, found: Integers) -> None:
    table = LevelTable(known, slots)
    for i in range(len(keys)):
        found[i] = table.slots[_slot_for(table, keys[i])]


@kernel
def _look_up(
    known: AnyArray, slots: Integers, pairs: Floats, values: Singles, found: Singles
) -> None:
    table, width = LevelTable(known, slots), values.shape[1]
    for source in range(len(pairs)):
        for row in range(len(found)):
            level = values[slots[_slot_for(table, _key_of(pairs[source], row, source))]]
            for k in range(width):
                found[row, source * width + k] = level[k]
