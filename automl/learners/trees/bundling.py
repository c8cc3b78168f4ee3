"""Exclusive feature bundling: sparse features that are seldom active together share one column.

A feature is active in a row where it is above its lowest bin. In a bundle, code 0 means that no
member is active, and each member owns a run of codes for its active bins. Trees are grown on the
bundles and then translated back, so a stored model knows nothing of them.
"""

from typing import NamedTuple

import numpy as np

from automl._core.arrays import AnyArray, Codes, Floats, Integers
from automl.features.binning import MAX_BINS, Bins
from automl.learners.trees.histograms import BUNDLE, CATEGORY, NUMBER

_LOWEST = 1
_MOST_ACTIVE = 0.3  # the share of rows in which a feature may be active and still count as sparse
_GROUPS_TO_TRY = 32  # the newest, which keeps the search linear in the features
_N_CODES = MAX_BINS + 1


class Bundled(NamedTuple):
    """The columns that a booster trains on."""

    codes: Codes
    n_codes: Integers
    kinds: Integers
    # These are (columns, codes), with a single entry per column if nothing was bundled.
    member_ends: Integers
    features: Integers  # which feature a column's code belongs to
    shifts: Integers  # what to add to the code to get the feature's own

    def restore(self, nodes: AnyArray, n_codes: Integers) -> None:
        """Rewrite nodes to test the features that the columns were made of."""
        columns = nodes["feature"].astype(np.intp)
        in_bundle = self.kinds[columns] == BUNDLE
        codes = np.where(in_bundle, nodes["low"], 0)
        nodes["feature"] = features = self.features[columns, codes]
        nodes["low"] = nodes["low"] + self.shifts[columns, codes]
        nodes["high"] = np.where(in_bundle, n_codes[features] - 1, nodes["high"])


def bundle(bins: Bins, max_conflict_rate: float | None) -> Bundled:
    """Bundle greedily. In up to this share of the rows, a bundle may hide an active member."""
    kinds = np.where(bins.is_category, CATEGORY, NUMBER)
    groups = [] if max_conflict_rate is None else _find_groups(bins, max_conflict_rate)
    if not groups:
        zeros = np.zeros((bins.n_features, 1), np.int64)
        return Bundled(
            bins.codes, bins.n_codes, kinds, zeros, np.arange(bins.n_features)[:, None], zeros
        )

    alone = np.setdiff1d(np.arange(bins.n_features), np.concatenate(groups))
    n_columns = len(alone) + len(groups)
    table = Bundled(
        np.vstack([bins.codes[alone], np.zeros((len(groups), bins.n_rows), bins.codes.dtype)]),
        np.append(bins.n_codes[alone], np.ones(len(groups), np.int64)),
        np.append(kinds[alone], np.full(len(groups), BUNDLE)),
        *np.zeros((3, n_columns, _N_CODES), np.int64),
    )
    table.features[: len(alone), 0] = alone
    for column, members in enumerate(groups, start=len(alone)):
        for feature in members:
            first = int(table.n_codes[column])
            table.n_codes[column] = end = first + bins.n_codes[feature] - _LOWEST - 1
            shift = _LOWEST + 1 - first
            active = np.flatnonzero(bins.codes[feature] > _LOWEST)
            table.codes[column, active] = bins.codes[feature, active].astype(np.int64) - shift
            table.member_ends[column, first:end] = end - 1
            table.features[column, first:end], table.shifts[column, first:end] = feature, shift
    return table


def _find_groups(bins: Bins, max_conflict_rate: float) -> list[list[int]]:
    """Put each sparse feature, the busiest first, into the first group that has room for it."""
    candidates = np.flatnonzero(
        ~bins.is_category & (bins.n_codes > _LOWEST + 1) & (bins.n_codes <= _N_CODES // 2)
    )
    if len(candidates) < 2:
        return []
    codes = bins.codes[candidates]
    active = np.packbits(codes > _LOWEST, axis=1)
    active = np.pad(active, ((0, 0), (0, -active.shape[1] % 8))).view(np.uint64)
    n_active = np.bitwise_count(active).sum(axis=1, dtype=np.int64)
    is_sparse = (n_active <= _MOST_ACTIVE * bins.n_rows) & (codes.min(axis=1) >= _LOWEST)

    groups: list[list[int]] = []
    taken = np.zeros_like(active)
    free_codes = np.full(len(codes), _N_CODES - 1)
    allowance: Floats = np.full(len(codes), max_conflict_rate * bins.n_rows)
    for each in np.flatnonzero(is_sparse)[np.argsort(-n_active[is_sparse], kind="stable")]:
        n_codes = bins.n_codes[candidates[each]] - _LOWEST - 1
        tried = slice(max(len(groups) - _GROUPS_TO_TRY, 0), len(groups) + 1)  # the last is empty
        conflicts = np.bitwise_count(taken[tried] & active[each]).sum(axis=1)
        is_tolerable = conflicts <= np.minimum(allowance[tried], n_active[each] / 2)
        choice = int((is_tolerable & (free_codes[tried] >= n_codes)).argmax())
        group = tried.start + choice
        if group == len(groups):
            groups.append([])
        groups[group].append(int(candidates[each]))
        taken[group] |= active[each]
        free_codes[group] -= n_codes
        allowance[group] -= conflicts[choice]
    return [members for members in groups if len(members) > 1]
