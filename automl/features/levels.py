"""Numbering the distinct values of a column, or of a pair of columns, through a hash table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automl._core.arrays import AnyArray, Floats, Integers
from automl._core.jit import inlined, kernel

_EMPTY = -1
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_HALF = np.uint64(32)


def level_keys(matrix: Floats, sources: Integers) -> AnyArray:
    """(sources, rows): 64 well-mixed bits that stand for the source and its two values."""
    keys = np.empty((len(sources), len(matrix)), np.uint64)
    for first in range(0, len(sources), step := max(2**18 // max(len(matrix), 1), 1)):
        values = np.ascontiguousarray(matrix.T[sources[first : first + step]], np.float64)
        _mix_pairs(values, first, keys[first : first + step])
    return keys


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
        _find(self, keys.ravel(), found.ravel())
        return found


@kernel
def _mix_pairs(values: Floats, first_source: int, keys: AnyArray) -> None:
    for source in range(len(keys)):
        for row in range(keys.shape[1]):
            key = np.uint64(first_source + source + 1)
            for side in range(2):
                value = values[source, side, row] + 0.0  # which makes -0 the same as 0
                bits = np.uint64(1) if np.isnan(value) else np.float64(value).view(np.uint64)
                key = _mixed(_mixed(key) ^ bits)
            keys[source, row] = _mixed(key)


@inlined
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> _HALF) * _ODD_MULTIPLIER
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
def _find(table: LevelTable, keys: AnyArray, found: Integers) -> None:
    for i in range(len(keys)):
        found[i] = table.slots[_slot_for(table, keys[i])]
