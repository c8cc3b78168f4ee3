"""An additive model: a curve per feature and a few pairs, by bagged cyclic boosting.

It is after the explainable boosting machine (Lou, Caruana and Gehrke). Each bag stops on the rows
that it leaves out, and the bags' effects are averaged.
"""

from dataclasses import replace
from itertools import combinations
from typing import Annotated

import numpy as np

from automl._core.arrays import Codes, Floats, Integers, blocks
from automl._core.deadline import Deadline
from automl._core.errors import InputError
from automl._core.settings import (
    Count,
    CountFromTwo,
    NotNegative,
    Positive,
    Proportion,
    parameters,
    whole,
)
from automl._core.stored import stored
from automl._core.tracing import operation
from automl.features.binning import Bins
from automl.learners.additive import cycles
from automl.learners.additive.cycles import N_CELLS, SIDE, Scratch, Steps, Terms
from automl.learners.algorithms.boosting import start_objective
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.spec import Cost, LearnerSpec, Workload
from automl.learners.trees.sampling import random_state
from automl.learners.value_losses import MEAN_LOSSES, MeanLossSettings, ValueLoss
from automl.tasks import Link, apply_link
from automl.validation.structure import Fold, Structure

_FEATURES_TO_PAIR, _ROWS_TO_CHOOSE_PAIRS = 30, 30_000
_ROUNDS_PER_LOOK, _LOOKS_OF_PATIENCE, _LEAST_GAIN = 5, 5, 2e-5
_SHARE_FOR_CURVES = 0.6  # of the time


@parameters
class AdditiveSettings(MeanLossSettings):
    n_pairs: Annotated[int, whole(0)] = 10
    n_bags: CountFromTwo = 6
    max_rounds: Count = 3000
    learning_rate: Positive = 0.12
    l2_regularization: Positive = 25.0
    caution: NotNegative = 10.0  # a step is halved if it gains this many times what chance would
    sharpness: Proportion = 0.7  # the share of steps that may be a jump, and not a ramp


@stored("AdditiveModel")
class AdditiveModel:
    base: Floats  # per score
    effects: Floats  # (scores, features and then pairs, cells); each has a mean of 0
    pairs: Integers  # (pairs, 2) features
    places: Codes  # (features, codes) along a side of a pair's grid
    link: Link

    def check_arrays(self, inputs: Bins) -> None:
        """NumPy checks every index."""

    def cells(self, codes: Codes) -> Codes:
        """(terms, rows)."""
        return np.vstack([codes, _pair_cells(self.pairs, self.places, codes)])

    @operation
    def scores(self, codes: Codes) -> Floats:
        scores, terms = np.empty((codes.shape[1], len(self.base))), np.arange(self.effects.shape[1])
        for rows in blocks(len(scores), self.effects[..., 0].size):
            by_term = self.effects[:, terms[:, None], self.cells(codes[:, rows])]
            scores[rows] = by_term.cumsum(axis=1)[:, -1].T  # in the same order for one row as many
        return np.asarray(scores + self.base)

    def predict(self, inputs: Bins) -> Floats:
        return apply_link(self.link, self.scores(inputs.codes))


def fit_additive(training: TrainingData, settings: AdditiveSettings) -> FitResult:
    bins, rng = take(training.inputs, training.rows), np.random.default_rng(training.seed)
    if bins.n_codes.max() > N_CELLS:
        raise InputError(f"The additive model takes at most {N_CELLS - 1} bins.")
    target, weights = (each[training.rows] for each in (training.target, training.weights))
    rows, strata = np.arange(bins.n_rows, dtype=np.uint32), training.task.strata(target)
    groups = Structure(training.structure.take(training.rows).groups)
    bags = groups.deal(rows, strata, settings.n_bags, rng) or Structure().deal(
        rows, strata, settings.n_bags, rng
    )
    own = replace(training, inputs=bins, target=target, weights=weights / weights.mean())
    free = np.zeros(bins.n_features, np.int64)
    directions = free if training.directions is None else training.directions
    curves = Terms(
        bins.codes,
        np.where(bins.is_category, cycles.CATEGORY, cycles.NUMBER),
        bins.n_codes,
        directions,
    )
    boosters = [_Bag(own, bag, settings, rng) for bag in bags or [Fold(rows, rows)]]

    def boosted(terms: Terms, share: float) -> Floats:
        stop = training.stop.share(share)
        by_bag = [
            each.boost(terms, stop.share(1 / (len(boosters) - at)))
            for at, each in enumerate(boosters)
        ]
        return np.asarray(np.mean(by_bag, axis=0))

    effects = boosted(curves, _SHARE_FOR_CURVES)
    base, link = (
        np.mean([each.base for each in boosters], axis=0),
        ValueLoss.of(settings, own.task).link,
    )
    places = _places(bins, effects)
    model = AdditiveModel(base, effects, np.empty((0, 2), np.int64), places, link)
    if settings.n_pairs and not training.stop.is_set():
        pairs = _choose_pairs(model, own, directions, settings, rng)
        kinds, sizes = np.full(len(pairs), cycles.PAIR), np.full(len(pairs), N_CELLS)
        if len(pairs):
            surfaces = Terms(_pair_cells(pairs, places, bins.codes), kinds, sizes, 0 * kinds)
            model = replace(model, effects=np.hstack([effects, boosted(surfaces, 1)]), pairs=pairs)
    return _centred(model, own)


class _Bag:
    """Its scores carry on from the curves to the pairs."""

    def __init__(
        self,
        training: TrainingData,
        fold: Fold,
        settings: AdditiveSettings,
        rng: np.random.Generator,
    ) -> None:
        self._rows, self._settings = np.concatenate(fold), settings
        table = training.target[self._rows], training.weights[self._rows]
        started = start_objective(replace(training, rows=fold.training), settings, *table)
        self._objective, self.base, self._unit = started
        self._scratch = Scratch.allocate(len(fold.training), len(self._rows), random_state(rng))

    def boost(self, terms: Terms, stop: Deadline) -> Floats:
        settings, objective = self._settings, self._objective
        terms = terms._replace(codes=terms.codes.take(self._rows, axis=1))
        rates = (
            settings.learning_rate,
            settings.l2_regularization,
            settings.caution,
            settings.sharpness,
        )
        effects = np.zeros((len(objective.scores), len(terms.codes), N_CELLS))
        arguments = objective, terms, Steps(*map(float, rates)), self._scratch, effects
        least, best, n_looks_since = (
            cycles.cycle(*arguments, 0),
            (0 * effects, objective.scores.copy()),
            0,
        )
        for n_done in range(0, settings.max_rounds, _ROUNDS_PER_LOOK):
            loss = cycles.cycle(*arguments, min(_ROUNDS_PER_LOOK, settings.max_rounds - n_done))
            n_looks_since = 0 if loss < least - _LEAST_GAIN * abs(least) else n_looks_since + 1
            if loss < least:
                least, best = loss, (effects.copy(), objective.scores.copy())
            if n_looks_since >= _LOOKS_OF_PATIENCE or stop.is_set():
                break
        objective.scores[:] = best[1]
        return np.asarray(best[0] * self._unit)


def _pair_cells(pairs: Integers, places: Codes, codes: Codes) -> Codes:
    first, second = (places[each[:, None], codes[each]] for each in pairs.T)
    return np.asarray(SIDE * first + second, np.uint8)


def _places(bins: Bins, effects: Floats) -> Codes:
    """Missing values have the first. Categories are in the order of their effects."""
    places = np.zeros((bins.n_features, N_CELLS), np.uint8)
    for feature, own in enumerate(places):
        codes = np.arange(1, bins.n_codes[feature])
        if bins.is_category[feature]:
            codes = codes[np.argsort(effects[-1, feature, codes], kind="stable")]
        own[codes] = 1 + np.arange(len(codes)) * (SIDE - 1) // max(len(codes), 1)
    return places


def _choose_pairs(
    model: AdditiveModel,
    training: TrainingData,
    directions: Integers,
    settings: AdditiveSettings,
    rng: np.random.Generator,
) -> Integers:
    """Those whose best corner explains most of what the curves leave. None is constrained."""
    rows = rng.permutation(training.inputs.n_rows)[:_ROWS_TO_CHOOSE_PAIRS]
    codes, task, weights = training.inputs.codes[:, rows], training.task, training.weights[rows]
    sizes = _sizes(model, codes, weights)
    features = [each for each in np.argsort(-sizes, kind="stable") if not directions[each]][
        :_FEATURES_TO_PAIR
    ]
    candidates = np.array(list(combinations(sorted(features), 2)), np.int64).reshape(-1, 2)
    predictions = apply_link(model.link, model.scores(codes))
    residuals, curvatures = (
        predictions - task.as_predictions(training.target[rows]),
        task.curvatures(predictions),
    )
    if power := ValueLoss.of(settings, task).power:
        ratios = predictions / predictions.mean()
        residuals, curvatures = residuals * ratios ** (1 - power), ratios ** (2 - power)
    residuals /= np.abs(residuals).max() or 1.0
    cells = np.take_along_axis(model.places, codes, axis=1)
    scratch, total = Scratch.allocate(0, 0, random_state(rng)), np.zeros(len(candidates))
    for output in range(-task.n_scores, 0):
        gradients, hessians = (
            (weights * each[:, output]).astype(np.float32) for each in (residuals, curvatures)
        )
        gains, l2 = np.zeros(len(candidates)), float(settings.l2_regularization)
        cycles.measure_pairs(
            np.ascontiguousarray(cells),
            candidates,
            gradients,
            hessians,
            l2,
            scratch,
            np.empty(len(rows), np.uint8),
            gains,
        )
        total += gains
    return np.asarray(candidates[np.argsort(-total, kind="stable")[: settings.n_pairs]])


def _shares(cells: Codes, weights: Floats) -> Floats:
    return np.array([np.bincount(each, weights, N_CELLS) for each in cells]) / float(weights.sum())


def _sizes(model: AdditiveModel, codes: Codes, weights: Floats) -> Floats:
    """Each term's mean absolute effect."""
    shares = _shares(model.cells(codes), weights)
    centred = model.effects - (model.effects * shares).sum(axis=2, keepdims=True)
    return np.asarray((np.abs(centred) * shares).sum(axis=(0, 2)))


def _centred(model: AdditiveModel, training: TrainingData) -> FitResult:
    """A missing value has no effect where no training row had one."""
    codes, n_features = training.inputs.codes, training.inputs.n_features
    shares = _shares(model.cells(codes), training.weights)
    means = (model.effects * shares).sum(axis=2)
    effects = model.effects - means[..., None]
    effects[:, :n_features, 0] *= shares[:n_features, 0] > 0
    sizes = _sizes(model, codes, training.weights)
    importances = sizes[:n_features] + np.bincount(
        model.pairs.ravel(), np.repeat(sizes[n_features:] / 2, 2), n_features
    )
    return FitResult(
        replace(model, base=model.base + means.sum(axis=1), effects=effects), importances
    )


def _nanoseconds(work: Workload) -> float:
    settings = work.settings
    n_rounds = min(settings.max_rounds, 25 + 3 * work.n_rows**0.3 / settings.learning_rate)
    per_term = 2.5 * work.n_rows + 2500
    return float(
        settings.n_bags * n_rounds * work.n_scores * (work.n_features + settings.n_pairs) * per_term
    )


SPECS = [
    LearnerSpec(
        "additive",
        AdditiveSettings,
        fit_additive,
        cost=Cost(_nanoseconds, useful_share=0.2),
        losses=MEAN_LOSSES,
        effort={"learning_rate": -1.0},
        n_useful_copies=1,
        only_when_named=True,
        monotone_settings={},
        rank=13,
        warm_up={"max_rounds": 1, "n_bags": 2},
    )
]
