"""Gradient boosting: Friedman's first-order GBDT and the second-order histogram booster.

They share one loop. GBDT fits each tree to the gradients by least squares; the histogram booster
also weighs them by the hessians, and has penalties and more ways to grow and to sample.
"""

from dataclasses import fields
from numbers import Integral
from typing import Annotated, Any

import numpy as np

from automl._core.arrays import Floats, softmax
from automl._core.errors import InputError
from automl._core.settings import (
    PROPORTION,
    SHARE,
    Count,
    FeatureCount,
    LeafCount,
    NotNegative,
    OptionalCount,
    Positive,
    Share,
    Switch,
    count_features,
    one_of,
    parameters,
)
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.predictors import TreeSum
from automl.learners.spec import Cost, LearnerSpec
from automl.learners.trees import losses
from automl.learners.trees.booster_cost import booster_bytes, booster_nanoseconds, stride
from automl.learners.trees.bundling import Bundled, bundle
from automl.learners.trees.gains import MAX_SET_SIZE
from automl.learners.trees.grower import DEPTHWISE, LEAFWISE, SYMMETRIC, Grower, Shape
from automl.learners.trees.histograms import CATEGORY
from automl.learners.trees.losses import Objective
from automl.learners.trees.nodes import Trees
from automl.learners.trees.rounds import RoundSettings, Scratch, boost
from automl.learners.trees.sampling import random_state
from automl.learners.trees.symmetric import MAX_SYMMETRIC_DEPTH
from automl.learners.trees.thread_pool import helping
from automl.learners.value_losses import LOSSES, LossSettings, ValueLoss
from automl.validation.early_stopping import EarlyStopping

# Histogram updates between two looks at the stop signal: about 10 ms.
_WORK_PER_STEP = 1e7
# Smaller fits have too few nodes that are worth sharing.
CELLS_WORTH_A_HELPER = 400_000
_GROWTHS = {"leafwise": LEAFWISE, "depthwise": DEPTHWISE, "symmetric": SYMMETRIC}
_VALUE_LOSSES = (*LOSSES, "huber")
_MAX_STEPS = {losses.TWEEDIE: 2.0, losses.LOGISTIC: 10.0, losses.SOFTMAX: 10.0}


@parameters
class GBDTSettings(LossSettings):
    loss: Annotated[str, one_of("log_loss", *_VALUE_LOSSES)] = "squared_error"
    n_estimators: Count = 100
    learning_rate: Positive = 0.1
    max_depth: OptionalCount = 3
    max_leaf_nodes: LeafCount = None
    min_samples_leaf: Count = 1
    subsample: Share = 1.0  # of the rows, per tree
    max_features: FeatureCount = None  # per tree
    # Rounds without a better validation loss before it stops. None makes that follow the rate.
    n_iter_no_change: OptionalCount = 50

    @property
    def patience(self) -> int:
        return self.n_iter_no_change or int(min(max(2.5 / self.learning_rate, 20), 150))


@parameters
class HistBoosterSettings(GBDTSettings):
    growth: Annotated[str, one_of(*_GROWTHS)] = "leafwise"
    max_depth: OptionalCount = None
    max_leaf_nodes: LeafCount = 31
    min_samples_leaf: Count = 20
    min_child_weight: NotNegative = 1e-3  # the least sum of hessians, in rows of mean weight
    l1_regularization: NotNegative = 0.0
    l2_regularization: NotNegative = 0.0
    leaf_penalty: NotNegative = 0.0  # the least fall in loss that pays for one more leaf
    max_features_per_node: FeatureCount = None  # out of the tree's
    random_thresholds: Switch = False
    # One-side sampling keeps this share of rows by gradient, and `other_rate` of all at random.
    top_rate: Annotated[float | None, SHARE.or_else(one_of(None))] = None
    other_rate: Share = 0.1
    max_conflict_rate: Annotated[float | None, PROPORTION.or_else(one_of(None))] = 0.0
    category_sets: Switch = True
    vector_leaves: Switch = False


def fit_gbdt(
    training: TrainingData, settings: GBDTSettings, *, vector_leaves: bool = False
) -> FitResult:
    shared: dict[str, Any] = {
        each.name: getattr(settings, each.name) for each in fields(GBDTSettings)
    }
    plain = HistBoosterSettings(
        **shared, min_child_weight=0, category_sets=False, vector_leaves=vector_leaves
    )
    return fit_hist_booster(training, plain, second_order=False)


def fit_hist_booster(
    training: TrainingData, settings: HistBoosterSettings, *, second_order: bool = True
) -> FitResult:
    # A compact copy of the rows costs less than one tree and makes every pass over them dense.
    rows = np.concatenate([training.rows, training.validation_rows])
    objective, base, unit = start_objective(
        training, settings, take(training.target, rows), take(training.weights, rows)
    )
    # A bundle would count as one column, and has no direction.
    is_unbundled = isinstance(settings.max_features, Integral) or training.directions is not None
    table = bundle(
        take(training.inputs, rows), None if is_unbundled else settings.max_conflict_rate
    )
    del rows

    n_rows = len(training.rows)
    round_settings = _round_settings(settings, objective, n_rows, second_order)
    shape = _shape(settings, table, n_rows)
    n_helpers = min(
        training.n_threads - 1, n_rows * shape.features_per_tree // CELLS_WORTH_A_HELPER
    )
    grower = Grower.allocate(
        table,
        n_rows,
        shape,
        n_helpers,
        random_state(np.random.default_rng(training.seed)),
        training.directions,
    )
    with helping(grower.pool, grower.layout, grower.samples):
        trees, gains, counts = _run_rounds(training, settings, objective, grower, round_settings)

    table.restore(trees.nodes, training.inputs.n_codes)
    link = ValueLoss.of(settings, training.task).link
    best, *others = (TreeSum(trees.head(count), base, 1 / unit, link) for count in counts)
    features = best.trees.nodes["feature"]
    importances = np.bincount(features, gains[: len(features)], training.inputs.n_features)
    n_rounds = counts[0] * trees.values.shape[1] // len(base)
    best_settings = {"n_estimators": n_rounds}
    return FitResult(best, importances.astype(float), None, n_rounds, tuple(others), best_settings)


def start_objective(
    training: TrainingData, settings: Any, target: Floats, weights: Floats
) -> tuple[Objective, Floats, float]:
    """The objective before any tree, the best constant scores, and the unit that trees work in."""
    known, known_weights = target[: len(training.rows)], weights[: len(training.rows)]
    value_loss = ValueLoss.of(settings, training.task)
    if training.task.is_classification:
        loss = losses.LOGISTIC if training.task.is_binary else losses.SOFTMAX
        shares = np.bincount(known.astype(np.intp), known_weights, training.n_classes)
        # A class that these rows lack is still possible, at less than one row's worth.
        base = np.log(np.where(shares > 0, shares / shares.sum(), 0.1 / len(known)))
        start = base = base[1:] - base[0] if loss == losses.LOGISTIC else base
        unit = 1.0
    else:
        loss, start = losses.TWEEDIE if value_loss.power else losses.SQUARED, np.zeros(1)
        standard, centre, unit = value_loss.standardise(training, target)
        if value_loss.quantile or settings.loss == "huber":
            loss, share = (
                losses.QUANTILE if value_loss.quantile else losses.HUBER,
                value_loss.quantile or 0.5,
            )
            centre = float(np.quantile(known, share, weights=known_weights, method="inverted_cdf"))
            standard = (target - centre) / unit
        target, base = standard, np.array([centre])

    def for_every_row(values: Floats) -> Floats:
        return np.repeat(values[:, None], len(target), axis=1)

    probabilities = for_every_row(softmax(start) if loss == losses.SOFTMAX else start[:0])
    objective = Objective(
        loss,
        value_loss.quantile or float(getattr(settings, "quantile", 0.5)),
        target,
        weights,
        for_every_row(start),
        probabilities.astype(np.float32),
        value_loss.power or 1.0,
    )
    return objective, base, unit


def _round_settings(
    settings: HistBoosterSettings, objective: Objective, n_rows: int, second_order: bool
) -> RoundSettings:
    share, n_large = settings.subsample, 0
    if settings.top_rate:
        if share < 1 or objective.loss in (losses.QUANTILE, losses.HUBER):
            raise InputError(
                "One-side sampling (top_rate) cannot be combined with subsample, "
                "or with the absolute, quantile and Huber losses."
            )
        share = min(settings.top_rate + settings.other_rate, 1)
        n_large = max(int(settings.top_rate * n_rows), 1)
    rows_per_tree = max(round(share * n_rows), 1)
    return RoundSettings(
        second_order=second_order,
        learning_rate=float(settings.learning_rate),
        rows_per_tree=rows_per_tree,
        large_rows_per_tree=n_large,
        min_rows=int(min(settings.min_samples_leaf, rows_per_tree)),
        min_hessian=float(settings.min_child_weight * objective.weights[:n_rows].mean()),
        l1=float(settings.l1_regularization),
        l2=float(settings.l2_regularization),
        min_gain=float(settings.leaf_penalty),
        max_step=_MAX_STEPS.get(objective.loss, np.inf),
    )


def _shape(settings: HistBoosterSettings, table: Bundled, n_rows: int) -> Shape:
    max_depth = int(settings.max_depth or n_rows)
    max_leaves = min(max(n_rows // settings.min_samples_leaf, 2), 2 ** min(max_depth, 32))
    max_leaves = int(min(settings.max_leaf_nodes or max_leaves, max_leaves))
    if settings.growth == "symmetric":
        max_depth = min(
            int(settings.max_depth or np.ceil(np.log2(max_leaves))), MAX_SYMMETRIC_DEPTH
        )
        max_leaves = 2**max_depth
    per_tree = count_features(settings.max_features, len(table.codes))
    return Shape(
        growth=_GROWTHS[settings.growth],
        max_leaves=max_leaves,
        max_depth=max_depth,
        features_per_tree=per_tree,
        features_per_node=count_features(settings.max_features_per_node, per_tree),
        random_thresholds=bool(settings.random_thresholds),
        category_sets=bool(settings.category_sets and CATEGORY in table.kinds),
    )


def _run_rounds(
    training: TrainingData,
    settings: HistBoosterSettings,
    objective: Objective,
    grower: Grower,
    round_settings: RoundSettings,
) -> tuple[Trees, Floats, list[int]]:
    """Boost in short steps. Also returns the nodes' gains, and how many trees each part keeps."""
    shape, n_outputs = grower.shape, len(objective.scores)
    width = n_outputs if settings.vector_leaves else 1
    per_round = n_outputs // width
    work_per_tree = (
        len(training.rows) * (3 * shape.features_per_tree + 5 * width) + grower.histograms.size
    )
    step = min(max(int(_WORK_PER_STEP / (per_round * work_per_tree)), 1), settings.n_estimators)
    room = Trees.with_room_for(
        grower.codes,
        trees=step * per_round,
        nodes=shape.max_leaves * (MAX_SET_SIZE if shape.category_sets else 1),
        leaves=shape.max_leaves,
        width=width,
    )._replace(is_symmetric=shape.growth == SYMMETRIC)
    scratch = Scratch.allocate(objective, grower, round_settings)
    node_gains = np.empty(len(room.nodes))

    is_validated = len(training.validation_rows) > 0
    stopper = EarlyStopping[int](training.weights[training.validation_rows], training.part_starts)
    part_starts = len(training.rows) + stopper.part_starts
    parts: list[Trees] = []
    gains, n_rounds, last_round = [], 0, settings.n_estimators
    while n_rounds < last_round and not (parts and training.stop.is_set()):
        if is_validated and not parts:
            last_round = min(1 + settings.patience, last_round)
        part_losses = np.empty((min(step, last_round - n_rounds), len(part_starts) - 1))
        boost(
            objective, grower, round_settings, scratch, room, node_gains, part_starts, part_losses
        )
        parts.append(room.head(len(part_losses) * per_round))
        gains.append(node_gains[: len(parts[-1].nodes)].copy())
        n_rounds += len(part_losses)
        if is_validated:
            stopper.consider_all(range(n_rounds - len(part_losses) + 1, n_rounds + 1), part_losses)
            last_round = min((stopper.best or 1) + settings.patience, settings.n_estimators)
    rounds = [stopper.best or n_rounds, *stopper.best_without_each_part]
    return Trees.join(parts), np.concatenate(gains), [each * per_round for each in rounds]


_COST = Cost(booster_nanoseconds, booster_bytes, typical=1.0, useful_share=0.5, stride=stride)
_BOOSTER: dict[str, Any] = {"cost": _COST, "losses": _VALUE_LOSSES, "stops_early": True}
_BOOSTER["effort"] = {"learning_rate": -1.0}
SPECS = [
    LearnerSpec(
        "hist_booster",
        HistBoosterSettings,
        fit_hist_booster,
        monotone_settings={"growth": "leafwise"},
        rank=0,
        warm_up={"n_estimators": 1},
        **_BOOSTER,
    ),
    LearnerSpec("gbdt", GBDTSettings, fit_gbdt, monotone_settings={}, rank=4, **_BOOSTER),
]
