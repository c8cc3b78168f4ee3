"""Trees as ONNX's TreeEnsembleRegressor, which compares bin codes, so no threshold is rounded."""

from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import AnyArray, Floats, Integers
from automl.features.binning import MISSING
from automl.learners.trees.nodes import Trees
from automl.model.export.graph import MACHINE_LEARNING, Operator

_MODES = np.array([b"BRANCH_LEQ", b"BRANCH_EQ", b"BRANCH_GTE", b"LEAF"], object)
_AT_MOST, _EQUAL, _AT_LEAST, _LEAF = range(4)
# onnxruntime merges tests of whole numbers if their leaves agree, even only in the first value.
_OFF_WHOLE = 0.5


class _Branches(NamedTuple):
    """The inner nodes of all trees."""

    tree: Integers
    nodes: AnyArray
    children: Integers  # (nodes, 2), counted within the tree; a leaf's is negative, as in `Trees`


def leaf_sums(trees: Trees, codes: Any, n_outputs: int) -> Any:
    """The operator answers in single precision, so it gets the leaves centred and scaled."""
    width, n_leaves = trees.values.shape[1], np.diff(trees.leaf_starts)
    centres = np.add.reduceat(trees.values, trees.leaf_starts[:-1]) / n_leaves[:, None]
    values = trees.values - np.repeat(centres, n_leaves, axis=0)
    unit = 2.0 ** np.frexp(np.abs(values).max())[1]
    operator = Operator(
        "TreeEnsembleRegressor", _attributes(trees, values / unit, n_outputs), MACHINE_LEARNING
    )
    features = codes.T.astype(np.float64)
    sums = operator(
        np.where(features == MISSING, np.nan, features + _OFF_WHOLE),
        like=np.zeros((1, n_outputs), np.float32),
    )
    outputs = np.arange(centres.size) % n_outputs if width < n_outputs else None
    totals = (
        centres.sum(axis=0) if outputs is None else np.bincount(outputs, centres.ravel(), n_outputs)
    )
    return sums.astype(np.float64) * unit + totals


def _attributes(trees: Trees, values: Floats, n_outputs: int) -> dict[str, Any]:
    """A tree's inner nodes come first. Then each branch to a leaf gets a leaf of its own."""
    tree, nodes, children = _of_symmetric(trees) if trees.is_symmetric else _of_plain(trees)
    n_inner, is_leaf = np.bincount(tree, minlength=trees.n_trees), children < 0
    stumps = np.flatnonzero(n_inner == 0)
    leaf_tree = np.concatenate([tree[np.nonzero(is_leaf)[0]], stumps])
    leaves = trees.leaf_starts[leaf_tree] + np.concatenate([~children[is_leaf], 0 * stumps])

    all_trees = np.concatenate([tree, leaf_tree])
    order, numbers = np.argsort(all_trees, kind="stable"), np.empty(len(all_trees), np.int64)
    numbers[order] = _places_in_runs(np.bincount(all_trees))
    leaf_numbers = numbers[len(tree) :]
    children[is_leaf] = leaf_numbers[: is_leaf.sum()]

    def of_all(of_inner: AnyArray, of_leaves: int = 0) -> AnyArray:
        return np.append(of_inner, np.full(len(leaves), of_leaves))[order]

    # A range that is neither a single code nor starts at the bottom comes from a bundle, and then
    # ends at the top.
    low, high = nodes["low"].astype(np.int64), nodes["high"].astype(np.int64)
    modes = np.select([low <= 1, low == high], [_AT_MOST, _EQUAL], _AT_LEAST)
    width = values.shape[1]
    outputs = (leaf_tree[:, None] * width + np.arange(width)) % n_outputs
    return {
        "n_targets": n_outputs,
        "nodes_treeids": all_trees[order],
        "nodes_nodeids": numbers[order],
        "nodes_featureids": of_all(nodes["feature"]),
        "nodes_modes": _MODES[of_all(modes, _LEAF)],
        "nodes_values_as_tensor": of_all(np.where(low <= 1, high, low)) + _OFF_WHOLE,
        "nodes_missing_value_tracks_true": of_all(low == MISSING),
        "nodes_truenodeids": of_all(children[:, 0]),
        "nodes_falsenodeids": of_all(children[:, 1]),
        "target_treeids": np.repeat(leaf_tree, width),
        "target_nodeids": np.repeat(leaf_numbers, width),
        "target_ids": outputs.ravel(),
        "target_weights_as_tensor": values[leaves].ravel(),
    }


def _of_plain(trees: Trees) -> _Branches:
    tree = np.repeat(np.arange(trees.n_trees), np.diff(trees.node_starts))
    return _Branches(tree, trees.nodes, trees.nodes["children"].astype(np.int64))


def _of_symmetric(trees: Trees) -> _Branches:
    """Written out in full, level by level, as a heap is."""
    sizes = 2 ** np.diff(trees.node_starts) - 1
    tree, place = np.repeat(np.arange(trees.n_trees), sizes), _places_in_runs(sizes)
    level = np.frexp(place + 1)[1] - 1
    children, size = 2 * place[:, None] + np.arange(1, 3), sizes[tree, None]
    children = np.where(children < size, children, ~(children - size))
    return _Branches(tree, trees.nodes[trees.node_starts[tree] + level], children)


def _places_in_runs(sizes: Integers) -> Integers:
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
