"""The checks that a fitted learner from a file must pass.

Kernels trust their indices. So everything that a kernel will read is checked here first, by taking
a row through each step. NumPy checks the rest itself as the row passes.
"""

from typing import Any

import numpy as np

from automl._core.arrays import AnyArray
from automl._core.stored import require
from automl.features.binning import Binner, Bins
from automl.features.crosses import Crosses
from automl.features.dense import Filler, Projection, Scaler, Selection
from automl.features.preparation import Preparation
from automl.features.shared import Features
from automl.features.target_statistics import TargetStatistics
from automl.features.term_scores import TermScores
from automl.learners.pipeline import Pipeline
from automl.learners.trees.nodes import Trees, node_type
from automl.learners.trees.symmetric import MAX_SYMMETRIC_DEPTH

_NODES_AT_ONCE = 2**16


def check_pipeline(pipeline: Pipeline, features: Features) -> None:
    require(type(pipeline) is Pipeline and type(pipeline.preparation) is Preparation, "no pipeline")
    for encoder in pipeline.preparation.encoders:
        _check_encoder(encoder)
        check_binner(encoder.binner, features.encode(encoder).values.shape[1])
    encoded = tuple(map(features.encode, pipeline.preparation.encoders))
    inputs: Any = (
        features.values(encoded).matrix if pipeline.preparation.steps else features.bins(encoded)
    )
    for step in pipeline.preparation.steps:
        require(type(step) in (Binner, Filler, Scaler, Selection, Projection), "a step is none")
        if type(step) is Binner:
            check_binner(step, inputs.shape[1])
        if type(step) is Filler:
            _check_filler(step, inputs.shape[1])
        inputs = step.transform(inputs)
        require(
            isinstance(inputs, Bins) or (inputs.ndim, len(inputs)) == (2, 1), "a step adds rows"
        )
    check_predictor(pipeline.predictor, inputs)


def check_binner(binner: Binner, n_features: int) -> None:
    require(type(binner) is Binner, "no binner")
    check_array(binner.n_codes, np.int64, n_features)
    check_array(binner.is_category, np.bool_, n_features)
    check_within(binner.n_codes, 2, 2**32)
    check_array(binner.edges, np.float64, int((binner.n_codes - 2).sum()))


def _check_filler(filler: Filler, n_features: int) -> None:
    for columns in (filler.numbers, filler.indicated):
        check_array(columns, np.int64, len(columns))
        check_within(columns, 0, n_features)
    for each in (filler.fills, filler.lowest, filler.highest):
        check_array(each, np.float64, len(filler.numbers))
    check_array(filler.levels.astype(np.float64), np.float64, len(filler.indicated))


def _check_encoder(encoder: object) -> None:
    require(type(encoder) in (TargetStatistics, Crosses, TermScores), "an encoder is none")
    if isinstance(encoder, TargetStatistics | Crosses):
        check_array(encoder.sources, np.int64, len(encoder.sources), 2)
    if isinstance(encoder, TargetStatistics):
        check_array(encoder.values, np.float32, len(encoder.values), encoder.values.shape[1])
        check_array(encoder.keys, np.uint64, len(encoder.values) - 1)
    if isinstance(encoder, Crosses):
        check_array(encoder.operations, np.int64, len(encoder.sources))
        check_array(encoder.factors, np.float64, len(encoder.sources))
        are_earlier = -encoder.sources[:, 0] <= np.arange(len(encoder.sources))
        require(are_earlier.all(), "a cross is made of a later one")


def check_predictor(predictor: Any, inputs: Any) -> None:
    require(hasattr(predictor, "check_arrays"), "no predictor")
    predictor.check_arrays(inputs)


def check_trees(trees: Trees, bins: Bins, n_outputs: int) -> None:
    require(type(trees) is Trees and type(trees.is_symmetric) is bool, "no trees")
    check_array(trees.nodes, node_type(bins.codes.dtype), len(trees.nodes))
    check_array(trees.values, np.float64, len(trees.values), trees.values.shape[1])
    require(n_outputs > 0 and n_outputs % trees.values.shape[1] == 0, "leaves have the wrong width")
    for starts, items in ((trees.node_starts, trees.nodes), (trees.leaf_starts, trees.values)):
        check_array(starts, np.int64, trees.n_trees + 1)
        check_within(starts, 0, len(items) + 1)
    n_nodes, n_leaves = np.diff(trees.node_starts), np.diff(trees.leaf_starts)
    require((n_nodes >= 0).all() and (n_leaves > 0).all(), "a tree has no leaf")
    check_within(trees.nodes["feature"], 0, bins.n_features)
    if trees.is_symmetric:
        is_full = (n_nodes <= MAX_SYMMETRIC_DEPTH).all() and (n_leaves == 2**n_nodes).all()
        require(is_full, "a tree lacks leaves")
        return
    require((n_leaves <= n_nodes + 1).all(), "a tree has too many leaves")
    step = max(_NODES_AT_ONCE // int(n_nodes.max(initial=1) or 1), 1)
    for first in range(0, trees.n_trees, step):
        starts, sizes = trees.node_starts[first : first + step + 1], n_nodes[first : first + step]
        own = np.arange(starts[0], starts[-1]) - np.repeat(starts[:-1], sizes)
        lowest, end = np.repeat(-n_leaves[first : first + step], sizes), np.repeat(sizes, sizes)
        for children in trees.nodes["children"][starts[0] : starts[-1]].T:
            # A child is a later node, so that every walk ends, or a leaf.
            is_sound = (children >= lowest) & (children < end) & ((children < 0) | (children > own))
            require(is_sound.all(), "a node points outside its tree")


def check_array(array: AnyArray, dtype: Any, *shape: int) -> None:
    require(array.dtype == dtype and array.shape == shape, "an array has the wrong type or shape")


def check_within(values: AnyArray, lowest: int, end: int) -> None:
    require(
        not values.size or lowest <= values.min() <= values.max() < end, "an index is out of range"
    )
