"""The classes that fitted learners are made of, and the checks that one from a file must pass.

Kernels trust their indices. So everything that a kernel will read is checked here first, by taking
a row through each step. NumPy checks the rest itself as the row passes.
"""

from typing import Any

import numpy as np

from automl.archive import require
from automl.arrays import AnyArray
from automl.features.binning import Binner, Bins
from automl.features.crosses import Crosses
from automl.features.dense import Filler, Projection, Scaler, Selection
from automl.features.neighbours import Points
from automl.features.preparation import Preparation
from automl.features.shared import Features
from automl.features.target_statistics import TargetStatistics
from automl.features.target_transform import TargetTransform
from automl.features.term_scores import TermScores
from automl.features.trend import Trend
from automl.learners.bagging import Bag, Ballot
from automl.learners.embeddings import N_KNOTS, WIDTH
from automl.learners.knn import Neighbourhood
from automl.learners.linear import LinearModel
from automl.learners.mlp import Perceptron
from automl.learners.pipeline import Pipeline
from automl.learners.predictors import TreeMedian, TreeSum
from automl.learners.svm import FourierModel
from automl.learners.trees.nodes import Trees, node_type
from automl.learners.trees.symmetric import MAX_SYMMETRIC_DEPTH

# Their names and fields are part of the file format.
PIPELINE_TYPES: tuple[type, ...] = (
    *(Pipeline, Preparation, TargetTransform, TargetStatistics, Crosses, TermScores, Trend),
    *(Binner, Filler, Scaler, Selection, Projection),
    *(TreeSum, TreeMedian, Trees, LinearModel, FourierModel, Perceptron),
    *(Neighbourhood, Points, Bag, Ballot),
)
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
        inputs = step.transform(inputs)
        require(
            isinstance(inputs, Bins) or (inputs.ndim, len(inputs)) == (2, 1), "a step adds rows"
        )
    check_predictor(pipeline.predictor, inputs)


def check_binner(binner: Binner, n_features: int) -> None:
    require(type(binner) is Binner, "no binner")
    _check_array(binner.n_codes, np.int64, n_features)
    _check_array(binner.is_category, np.bool_, n_features)
    _check_within(binner.n_codes, 2, 2**32)
    _check_array(binner.edges, np.float64, int((binner.n_codes - 2).sum()))


def _check_encoder(encoder: object) -> None:
    require(type(encoder) in (TargetStatistics, Crosses, TermScores), "an encoder is none")
    if isinstance(encoder, TargetStatistics | Crosses):
        _check_array(encoder.sources, np.int64, len(encoder.sources), 2)
    if isinstance(encoder, TargetStatistics):
        _check_array(encoder.keys, np.uint64, len(encoder.values) - 1)
    if isinstance(encoder, Crosses):
        _check_array(encoder.operations, np.int64, len(encoder.sources))
        _check_array(encoder.factors, np.float64, len(encoder.sources))


def check_predictor(predictor: object, inputs: Any) -> None:
    match predictor:
        case Bag(members):
            for member in members:
                check_predictor(member, inputs)
        case Ballot(voter):
            check_predictor(voter, inputs)
        case TreeSum(trees, base):
            _check_trees(trees, inputs, len(base))
        case TreeMedian(trees):
            _check_trees(trees, inputs, trees.n_trees)
        case Perceptron():
            _check_perceptron(predictor, inputs.shape[1])
        case Neighbourhood():
            _check_neighbourhood(predictor, inputs.shape[1])
        case _:
            is_linear = type(getattr(predictor, "model", predictor)) is LinearModel
            require(is_linear and type(predictor) in (LinearModel, FourierModel), "no predictor")


def _check_trees(trees: Trees, bins: Bins, n_outputs: int) -> None:
    require(type(trees) is Trees and type(trees.is_symmetric) is bool, "no trees")
    _check_array(trees.nodes, node_type(bins.codes.dtype), len(trees.nodes))
    _check_array(trees.values, np.float64, len(trees.values), trees.values.shape[1])
    require(n_outputs > 0 and n_outputs % trees.values.shape[1] == 0, "leaves have the wrong width")
    for starts, items in ((trees.node_starts, trees.nodes), (trees.leaf_starts, trees.values)):
        _check_array(starts, np.int64, trees.n_trees + 1)
        _check_within(starts, 0, len(items) + 1)
    n_nodes, n_leaves = np.diff(trees.node_starts), np.diff(trees.leaf_starts)
    require((n_nodes >= 0).all() and (n_leaves > 0).all(), "a tree has no leaf")
    _check_within(trees.nodes["feature"], 0, bins.n_features)
    if trees.is_symmetric:
        require(
            (n_nodes <= MAX_SYMMETRIC_DEPTH).all() and (n_leaves == 2**n_nodes).all(),
            "a tree lacks leaves",
        )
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


def _check_perceptron(model: Perceptron, n_inputs: int) -> None:
    n_embedded = len(model.embedded)
    _check_array(model.embedded, np.int64, n_embedded)
    _check_within(model.embedded, 0, n_inputs)
    _check_array(model.knots, np.float32, n_embedded, N_KNOTS)
    _check_array(model.curves, np.float32, n_embedded, N_KNOTS, WIDTH)
    fan_in = n_inputs + n_embedded * WIDTH
    for weights, biases in zip(model.weights, model.biases, strict=True):
        _check_array(weights, np.float32, fan_in, fan_in := len(biases))


def _check_neighbourhood(model: Neighbourhood, n_inputs: int) -> None:
    require(type(model.points) is Points and model.p in (1, 2), "no points")
    require(type(model.n_neighbors) is int and model.n_neighbors > 0, "no neighbours")
    require(type(model.n_classes) is int and 0 <= model.n_classes < 2**16, "too many classes")
    _check_within(model.target * bool(model.n_classes), 0, max(model.n_classes, 1))
    require(model.points.has_shape(len(model.target), n_inputs), "its points have the wrong shape")


def _check_array(array: AnyArray, dtype: Any, *shape: int) -> None:
    require(array.dtype == dtype and array.shape == shape, "an array has the wrong type or shape")


def _check_within(values: AnyArray, lowest: int, end: int) -> None:
    require(
        not values.size or lowest <= values.min() <= values.max() < end, "an index is out of range"
    )
