"""Slow, obvious versions of the kernels."""

import numpy as np
import pandas as pd
from scipy.special import comb


def leaf_of(nodes, row_codes, is_symmetric=False):
    if is_symmetric:
        turns = [not node["low"] <= row_codes[node["feature"]] <= node["high"] for node in nodes]
        return sum(turn << level for level, turn in enumerate(reversed(turns)))
    at = 0 if len(nodes) else ~0
    while at >= 0:
        node = nodes[at]
        at = node["children"][0 if node["low"] <= row_codes[node["feature"]] <= node["high"] else 1]
    return ~at


def leaves_of(trees, tree, codes):
    nodes = trees.nodes[trees.node_starts[tree] : trees.node_starts[tree + 1]]
    return np.array([leaf_of(nodes, row, trees.is_symmetric) for row in codes.T])


def leaf_sums(trees, codes, n_outputs):
    sums, width = np.zeros((codes.shape[1], n_outputs)), trees.values.shape[1]
    for tree in range(trees.n_trees):
        first = tree * width % n_outputs
        values = trees.values[trees.leaf_starts[tree] + leaves_of(trees, tree, codes)]
        sums[:, first : first + width] += values
    return sums


def all_splits(bins, rows):
    """For every way to split the rows in two, which of them go left."""
    for codes, is_category in zip(bins.codes[:, rows], bins.is_category, strict=True):
        for code in np.unique(codes):
            if is_category:
                yield codes == code
            else:
                yield codes <= code
                yield (codes <= code) & (codes > 0)


def best_split(bins, rows, score, min_rows):
    """The highest (gain, left rows, right rows), where `score` rates a set of rows."""
    splits = [
        (score(rows[left]) + score(rows[~left]) - score(rows), rows[left], rows[~left])
        for left in all_splits(bins, rows)
        if min(left.sum(), (~left).sum()) >= min_rows
    ]
    return max(splits, key=lambda split: split[0], default=(-np.inf, rows, rows[:0]))


def grow(bins, rows, score, *, min_rows, max_leaves=np.inf, max_depth=np.inf):
    """The rows of each leaf, after splitting the most promising leaf again and again."""
    leaves = [(rows, 0)]
    while len(leaves) < max_leaves:
        splits = [
            best_split(bins, rows, score, min_rows if depth < max_depth else np.inf)
            for rows, depth in leaves
        ]
        best = max(range(len(leaves)), key=lambda leaf: splits[leaf][0])
        gain, left, right = splits[best]
        if gain <= 1e-12:
            break
        _, depth = leaves.pop(best)
        leaves += [(left, depth + 1), (right, depth + 1)]
    return [rows for rows, _ in leaves]


def awkward_table(rng, n_rows):
    """Columns with gaps, ties, categories, a constant and nothing at all."""
    X = np.column_stack(
        [
            rng.normal(size=n_rows).round(1),
            np.where(rng.random(n_rows) < 0.3, np.nan, rng.integers(12, size=n_rows)),
            np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(1, 6, size=n_rows)),
            rng.random(n_rows) < 0.1,
            np.ones(n_rows),
            np.full(n_rows, np.nan),
        ]
    )
    signal = X[:, 0] + np.isnan(X[:, 1]) + (X[:, 1] > 6) + (X[:, 2] == 2) + rng.normal(size=n_rows)
    return X, signal, np.arange(X.shape[1]) == 2


def shapley_by_enumeration(predict, row, background):
    """For a frame of one row. `predict` gives one number for each row of a frame."""
    n_columns, n_rows = row.shape[1], len(background)
    subsets = np.arange(2**n_columns)
    is_in = (subsets[:, None] >> np.arange(n_columns)) & 1 == 1
    both = pd.concat([background, row], ignore_index=True)
    sources = np.where(
        np.repeat(is_in, n_rows, axis=0), n_rows, np.tile(np.arange(n_rows), len(subsets))[:, None]
    )
    mixed = pd.DataFrame(
        {name: both[name].array.take(sources[:, at]) for at, name in enumerate(both)}
    )
    worth = predict(mixed).reshape(len(subsets), n_rows).mean(axis=1)
    values = []
    for at in range(n_columns):
        without = subsets[~is_in[:, at]]
        weights = 1 / (n_columns * comb(n_columns - 1, is_in[without].sum(axis=1)))
        values.append(weights @ (worth[without + 2**at] - worth[without]))
    return np.array(values)
