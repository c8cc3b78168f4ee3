"""The steps between the shared features and one learner. All are fitted on its training rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args

import numpy as np

from automl.arrays import Floats, Integers, Rows, all_rows
from automl.features.binning import MAX_BINS, Binner
from automl.features.columns import Columns
from automl.features.dense import Filler, Projection, Scaler, Scaling, Selection
from automl.features.imbalance import Rebalancing, rebalance
from automl.features.shared import Encoded, Encoder, Features
from automl.features.target_transform import TargetTransform, Transform
from automl.metrics import Truth
from automl.settings import SHARE, Share, Switch, one_of, parameters, whole
from automl.structure import Structure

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


@dataclass(frozen=True, eq=False)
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

    def by_column(self, amounts: Floats, n_columns: int) -> Floats:
        """Share out an amount per prepared feature among the columns that it was made from."""
        for step in reversed(self.steps):
            if isinstance(step, Filler):
                amounts = np.bincount(np.append(step.numbers, step.indicated), amounts).astype(
                    np.float64
                )
        own, derived = np.pad(amounts, (0, n_columns))[:n_columns], amounts[n_columns:]
        for encoder in self.encoders:
            made, derived = np.split(derived, [len(encoder.binner.n_codes)])
            if (sources := getattr(encoder, "sources", None)) is not None:
                np.add.at(own, sources, made.reshape(len(sources), -1).sum(axis=1)[:, None] / 2)
        return own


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
    truth: Truth,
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
        truth = truth.take(subset)
    table = Prepared(None, truth.values, truth.weights, rows, truth.structure)
    if settings.target_transform and not len(truth.classes):
        transform = TargetTransform.fit(truth.values[rows], settings.target_transform)
        table = table._replace(target=transform.apply(truth.values), target_transform=transform)
    is_smote = settings.imbalance == "smote" and len(truth.classes) > 0
    is_dense = not as_bins or is_smote or settings.pca or settings.drop_collinear
    if not is_dense and features.binner and settings.max_bins == MAX_BINS:
        table = table._replace(inputs=features.bins(encoded, subset))
        return Preparation(encoders, ()), _rebalanced(table, truth, settings, fold_seed)

    steps: list[Step] = []
    n_levels: Integers
    if is_dense:
        steps, matrix = _dense_steps(lambda: features.values(encoded, subset), rows, settings)
        n_levels = np.zeros(matrix.shape[1], np.int64)
    else:
        matrix, n_levels, *_ = features.values(encoded, subset)
    table = _rebalanced(table._replace(inputs=matrix), truth, settings, fold_seed)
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


def _rebalanced(table: Prepared, truth: Truth, settings: FeatureSettings, seed: int) -> Prepared:
    if not settings.imbalance or not len(truth.classes):
        return table
    rows, labels = table.rows, truth.labels
    even = rebalance(
        labels[rows],
        truth.weights[rows],
        len(truth.classes),
        settings.imbalance,
        settings.imbalance_ratio,
        np.random.default_rng(seed),
        table.inputs[rows] if settings.imbalance == "smote" else None,
    )
    # Validation rows are weighted alike, or early stopping would judge by other class shares.
    weights = truth.weights * even.growth[labels]
    weights[rows] = even.weights
    sources = rows[even.new_sources]
    new_rows = all_rows(len(labels) + len(sources))[len(labels) :]
    return Prepared(
        np.vstack([table.inputs, even.new_rows]) if len(sources) else table.inputs,
        np.append(truth.values, truth.values[sources]),
        np.append(weights, truth.weights[sources]),
        np.append(rows[even.weights > 0], new_rows),
        truth.structure.take(np.append(all_rows(len(labels)), sources)),
        even.growth,
    )
