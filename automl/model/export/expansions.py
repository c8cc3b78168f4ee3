"""What each kernel of a prediction does, in the plain array steps that ONNX has."""

from typing import Any

import numpy as np

from automl._core.arrays import AnyArray, Floats, Integers, Singles
from automl._core.errors import InputError
from automl._core.tracing import example_of
from automl.features.binning import MISSING, Binner, edges_by_feature
from automl.features.crosses import Crosses, combine
from automl.features.levels import ODD_MULTIPLIER
from automl.features.target_statistics import TargetStatistics
from automl.learners.additive.cycles import N_CELLS, SIDE
from automl.learners.algorithms.additive import AdditiveModel
from automl.learners.algorithms.gaussian_process import KernelMachine
from automl.learners.algorithms.knn import Neighbourhood
from automl.learners.algorithms.mlp import Perceptron
from automl.learners.external import ExternalModel
from automl.learners.gaussian.covariance import correlations
from automl.learners.neural.embeddings import N_KNOTS, NEARLY_ONE, WIDTH, places_among
from automl.learners.predictors import TreeMedian
from automl.learners.trees.traversal import leaf_sums
from automl.model.export import trees
from automl.model.export.graph import MACHINE_LEARNING, Operator


def gather(table: AnyArray, places: Any) -> Any:
    """`table[places]`."""
    like = np.zeros(places.shape + table.shape[1:], table.dtype)
    return Operator("Gather", {})(table, places.astype(np.int64), like=like)


def _count_below(tables: list[Any], values: Any) -> Any:
    """For each column of the values, how many items of its own ascending table are below it."""
    size = 2 ** max(map(len, tables)).bit_length()
    padded = [np.pad(each, (0, size - len(each)), constant_values=np.inf) for each in tables]
    starts = places = size * np.arange(len(tables))
    flat, step = np.concatenate(padded), size
    while step := step // 2:
        probes = flat[places + step - 1] if places is starts else gather(flat, places + (step - 1))
        places = np.where(probes < values, places + step, places)
    return (values > np.inf).astype(np.int64) if size == 1 else places - starts


def _codes_of(binner: Binner, matrix: Any) -> Any:
    values = matrix.astype(np.float64)
    codes = 1 + _count_below(edges_by_feature(binner.edges, binner.n_codes), values)
    has_no_bin = binner.is_category & ((values < 1) | (values >= binner.n_codes))
    return np.where(np.isnan(values) | has_no_bin, MISSING, codes).T


def _crosses(crosses: Crosses, matrix: Any) -> Any:
    crossed: list[Any] = []
    for (first, second), *rule in zip(
        crosses.sources, crosses.operations, crosses.factors, strict=True
    ):
        left = crossed[-1 - first].astype(np.float64) if first < 0 else matrix[:, [first]]
        crossed.append(combine(left, _without_signed_zero(matrix[:, [second]]), *rule))
        crossed[-1] = crossed[-1].astype(np.float32)
    return np.hstack(crossed)


def _without_signed_zero(values: Any) -> Any:
    """A runtime would optimise away the adding of zero."""
    return np.where(values == 0, np.abs(values), values)


def _target_statistics(statistics: TargetStatistics, matrix: Any) -> Any:
    def mixed(bits: Any) -> Any:
        def folded(bits: Any) -> Any:
            shift = Operator("BitShift", {"direction": "RIGHT"})
            return bits ^ shift(bits, np.array(32, np.uint64), like=bits)

        product = folded(bits).astype(np.int64) * ODD_MULTIPLIER.astype(np.int64)
        return folded(product.astype(np.uint64))

    first, second = (_bits_of(matrix[:, columns]) for columns in statistics.sources.T)
    numbers = (first ^ first) ^ np.arange(1, len(statistics.sources) + 1, dtype=np.uint64)
    keys = mixed(mixed(mixed(mixed(mixed(numbers) ^ first)) ^ second)).astype(np.int64)
    table = {
        "keys_int64s": statistics.keys.view(np.int64),
        "values_int64s": np.arange(len(statistics.keys)),
        "default_int64": len(statistics.keys),
    }
    levels = Operator("LabelEncoder", table, MACHINE_LEARNING)(keys, like=keys)
    return gather(statistics.values, levels).reshape(1, len(statistics.binner.n_codes))


def _bits_of(values: Any) -> Any:
    """Those of each double, and 1 for NaN. Before opset 26, no operator reinterprets them."""
    limits, powers = np.finfo(np.float64), np.ldexp(1.0, np.arange(-1022, 1024))
    sizes = np.where(np.isnan(values), 1.0, np.abs(values)).clip(limits.tiny, limits.max)
    nearest = np.rint(np.log(sizes) / np.log(2)).clip(max=1023) + 1022
    exponents = nearest - (sizes < gather(powers, nearest))
    digits = (sizes / gather(powers, exponents) * 2.0**52).astype(np.int64)
    bits = exponents.astype(np.int64) * 2**52 + digits + (np.abs(values) > limits.max)
    bits = np.where(values < 0, bits + np.iinfo(np.int64).min, bits)
    return np.where(np.isnan(values), 1, np.where(values == 0, 0, bits)).astype(np.uint64)


def _interpolate(places: Any, knots: Floats, heights: Floats) -> Any:
    places = places.clip(knots[0], knots[-1])
    before = _count_below([knots[1:]], places[:, None])[:, 0]
    slopes = np.append(np.diff(heights) / np.diff(knots), 0)
    return gather(heights, before) + gather(slopes, before) * (places - gather(knots, before))


def _places_among(knots: Singles, embedded: Integers, matrix: Any) -> Any:
    if not len(embedded):
        return np.empty((1, 0), np.float32)
    values, starts = matrix[:, embedded], N_KNOTS * np.arange(len(knots))
    # Each knot is lowered by the least step, so that those equal to a value count as below it.
    inner = np.nextafter(knots[:, 1:-1], np.float32(-np.inf))
    knot = _count_below(list(np.where(np.isinf(knots[:, 1:-1]), np.inf, inner)), values)
    below, above = (gather(knots.ravel(), knot + (starts + step)) for step in (0, 1))
    way = (values - below) / (above - below)
    return (knot + np.where(way > 0, way.astype(np.float64).clip(max=NEARLY_ONE), 0)).astype(
        np.float32
    )


def _perceptron(network: Perceptron, signals: Any) -> Any:
    if n_embedded := len(network.embedded):
        places = places_among(network.knots, network.embedded, signals)
        knots, curves = np.floor(places), network.curves.reshape(-1, WIDTH)
        starts = N_KNOTS * np.arange(n_embedded)
        below, above = (gather(curves, knots + (starts + step)) for step in (0, 1))
        embeddings = below + (above - below) * (places - knots)[:, :, None]
        signals = np.hstack([signals, embeddings.reshape(1, n_embedded * WIDTH)])
    activate = Operator(network.activation.title(), {})
    for depth, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
        signals = (activate(signals, like=signals) if depth else signals) @ weights + biases
    return signals


def _kernel_sums(machine: KernelMachine, points: Any) -> Any:
    inducing = machine.inducing_points.astype(np.float64)
    kernels, _ = correlations(machine.covariance.kernel, points, inducing)
    return kernels @ machine.coefficients[: len(inducing)]


def _additive_scores(model: AdditiveModel, codes: Any) -> Any:
    cells = codes = codes.T
    if len(model.pairs):
        places = model.places.ravel().astype(np.int64)
        first, second = (gather(places, codes[:, at] + N_CELLS * at) for at in model.pairs.T)
        cells = np.hstack([codes, SIDE * first + second])
    effects = model.effects.reshape(len(model.base), -1).T
    return gather(effects, cells + N_CELLS * np.arange(cells.shape[1])).sum(axis=1) + model.base


def _medians(model: TreeMedian, codes: Any) -> Any:
    values, count = (
        leaf_sums(model.trees, codes, model.trees.n_trees),
        np.array([model.trees.n_trees]),
    )
    ordered, order = (
        Operator("TopK", {"largest": 0}, n_outputs=2, output=at)(values, count, like=like)
        for at, like in enumerate([values, example_of(values).astype(np.int64)])
    )
    weights = gather(model.weights, order)
    so_far = Operator("CumSum", {})(weights, np.array(1), like=weights)
    middle = (so_far < so_far[:, [-1]] / 2).sum(axis=1, keepdims=True)
    return Operator("GatherElements", {"axis": 1})(ordered, middle, like=np.zeros((1, 1)))


def _refuse(model: Neighbourhood | ExternalModel, _: Any) -> Any:
    what = "a registered learner, which is code"
    if isinstance(model, Neighbourhood):
        what = "kNN, which holds the training rows"
    raise InputError(
        f"This model cannot be exported to ONNX: it uses {what}. Export model.distill(X), or "
        "select another model."
    )


EXPANSIONS: dict[Any, Any] = {
    np.isfinite: lambda values: np.abs(values) < np.inf,
    np.square: lambda values: values * values,
    np.interp: _interpolate,
    places_among: _places_among,
    leaf_sums: trees.leaf_sums,
    Binner.codes_of: _codes_of,
    Crosses.values_of: _crosses,
    TargetStatistics.values_of: _target_statistics,
    Perceptron.scores: _perceptron,
    KernelMachine.kernel_sums: _kernel_sums,
    AdditiveModel.scores: _additive_scores,
    TreeMedian.medians: _medians,
    Neighbourhood.predict: _refuse,
    ExternalModel.predict: _refuse,
}
