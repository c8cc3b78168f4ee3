"""The steps between the shared features and one learner. All are fitted on its training rows."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, all_rows
from automl._core.settings import SHARE, Share, Switch, one_of, parameters, whole
from automl._core.stored import stored
from automl.features.binning import MAX_BINS, Binner
from automl.features.dense import Filler, Projection, Scaler, Scaling, Selection
from automl.features.imbalance import Rebalancing, rebalance
from automl.features.matrix import Columns
from automl.features.shared import Encoded, Encoder, Features
from automl.features.target_transform import TargetTransform, Transform
from automl.validation.structure import Structure
from automl.validation.targets import Targets

Step: TypeAlias = Filler | Scaler | Selection | Projection | Binner
BinCount: TypeAlias = Annotated[int | None, whole(2).or_else(one_of(None))]
OptionalScaling: TypeAlias = Annotated[Scaling | None, one_of(*get_args(Scaling), None)]


@parameters
class FeatureSettings:
    """The hyperparameters that every algorithm has: what is done to its inputs."""

    target_statistics: Switch = False
    category_pairs: Switch = False  # target statistics for pairs too
    integer_codes: Switch = False  # whole numbers that often repeat also count as categories there
    crosses: Switch = False
    target_transform: Annotated[Transform | None, one_of(*get_args(Transform), None)] = None
    detrend: Switch = True  # for a regression under time order
    max_bins: BinCount = MAX_BINS  # for the tree methods; None makes their splits exact
    clip_to_range: Switch = False  # of the training rows, so that a wild value does no harm
    scaling: OptionalScaling = None
    drop_collinear: Annotated[float | None, SHARE.or_else(one_of(None))] = None  # above this R²
    pca: Annotated[float | None, SHARE.or_else(whole(1)).or_else(one_of(None))] = None
    imbalance: Annotated[Rebalancing | None, one_of(*get_args(Rebalancing), None)] = None
    imbalance_ratio: Share = 1.0  # the least size of a class, relative to the largest


@stored("Preparation")
class Preparation:
    encoders: tuple[Encoder, ...]
    steps: tuple[Step, ...]  # none: the learner reads the shared bins

    def transform(self, features: Features) -> Any:
        encoded = tuple(map(features.encode, self.encoders))
        if not self.steps:
            return features.bins(encoded)
        inputs: Any = features.values(encoded).matrix
        for step in self.steps:
            inputs = step.transform(inputs)
        return inputs

    def directions(self, columns: Columns) -> Integers | None:
        """Those of the learner's features. Nothing is derived from a constrained column."""
        if columns.directions is None:
            return None
        n_encoded = sum(len(each.binner.n_codes) for each in self.encoders)
        directions = np.pad(columns.directions, (0, n_encoded))
        for step in self.steps:
            assert not isinstance(step, Selection | Projection)
            if isinstance(step, Filler):
                directions = np.pad(directions[step.numbers], (0, len(step.indicated)))
        return directions


class Prepared(NamedTuple):
    """A table for one fit. Rows that were made up follow the real ones."""

    inputs: Any
    target: Floats
    weights: Floats
    rows: Rows
    structure: Structure
    class_growth: Floats | None = None  # see `Rebalanced`
    target_transform: TargetTransform | None = None


def prepare(
    features: Features,
    encoded: tuple[Encoded, ...],
    targets: Targets,
    rows: Rows,
    settings: FeatureSettings,
    *,
    as_bins: bool,
    fold_seed: int,
    others: Rows | None = None,
) -> tuple[Preparation, Prepared]:
    """Fit the steps on `rows`. Given `others`, the table holds only the former, then the latter."""
    subset, encoders = None, tuple(each.encoder for each in encoded)
    if others is not None:
        subset, rows = np.concatenate([rows, others]), all_rows(len(rows))
        targets = targets.take(subset)
    table = Prepared(None, targets.values, targets.weights, rows, targets.structure)
    if settings.target_transform and targets.task.is_regression:
        transform = TargetTransform.fit(targets.values[rows], settings.target_transform)
        table = table._replace(target=transform.apply(targets.values), target_transform=transform)
    is_smote = settings.imbalance == "smote" and targets.task.is_classification
    is_dense = not as_bins or is_smote or settings.pca or settings.drop_collinear
    if not is_dense and features.binner and settings.max_bins == MAX_BINS:
        table = table._replace(inputs=features.bins(encoded, subset))
        return Preparation(encoders, ()), _rebalanced(table, targets, settings, fold_seed)

    steps: list[Step] = []
    n_levels: Integers
    if is_dense:
        steps, matrix = _dense_steps(lambda: features.values(encoded, subset), rows, settings)
        n_levels = np.zeros(matrix.shape[1], np.int64)
    else:
        matrix, n_levels, *_ = features.values(encoded, subset)
    table = _rebalanced(table._replace(inputs=matrix), targets, settings, fold_seed)
    if as_bins:
        steps.append(binner := Binner.fit(_some(matrix, rows), settings.max_bins, n_levels))
        table = table._replace(inputs=binner.transform(table.inputs))
    return Preparation(encoders, tuple(steps)), table


def _some(matrix: Floats, rows: Rows) -> Floats:
    is_head = rows[-1] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return matrix[: len(rows)] if is_head else matrix[rows]


def _dense_steps(
    make_columns: Callable[[], Columns], rows: Rows, settings: FeatureSettings
) -> tuple[list[Step], Floats]:
    """The columns are made here, so that each matrix is freed once the next one exists."""
    matrix, n_levels, *_ = make_columns()
    steps: list[Step] = []

    def apply(step: Filler | Scaler | Selection | Projection) -> Floats:
        steps.append(step)
        return step.transform(matrix)

    filler = Filler.fit(
        Columns(_some(matrix, rows), n_levels), clip_to_range=settings.clip_to_range
    )
    matrix = apply(filler)
    if settings.scaling:
        scaler = Scaler.fit(_some(matrix, rows), settings.scaling)
        scaler.spreads[len(filler.numbers) :] = 1  # scaled, a rare level would dwarf all else
        matrix = apply(scaler)
    if settings.drop_collinear:
        matrix = apply(Selection.without_collinear(_some(matrix, rows), settings.drop_collinear))
    if settings.pca:
        matrix = apply(Projection.fit(_some(matrix, rows), settings.pca))
    return steps, matrix


def _rebalanced(
    table: Prepared, targets: Targets, settings: FeatureSettings, seed: int
) -> Prepared:
    if not settings.imbalance or targets.task.is_regression:
        return table
    rows, labels = table.rows, targets.labels
    even = rebalance(
        labels[rows],
        targets.weights[rows],
        len(targets.classes),
        settings.imbalance,
        settings.imbalance_ratio,
        np.random.default_rng(seed),
        table.inputs[rows] if settings.imbalance == "smote" else None,
    )
    # Validation rows are weighted alike, or early stopping would go by other class shares.
    weights = targets.weights * even.growth[labels]
    weights[rows] = even.weights
    sources = rows[even.new_sources]
    new_rows = all_rows(len(labels) + len(sources))[len(labels) :]
    return Prepared(
        np.vstack([table.inputs, even.new_rows]) if len(sources) else table.inputs,
        np.append(targets.values, targets.values[sources]),
        np.append(weights, targets.weights[sources]),
        np.append(rows[even.weights > 0], new_rows),
        targets.structure.take(np.append(all_rows(len(labels)), sources)),
        even.growth,
    )
