"""A multilayer perceptron after the small recipe of RealMLP, with embeddings of its numbers."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, Singles, blocks, by_blocks
from automl._core.settings import (
    Allowed,
    Count,
    NotNegative,
    OptionalCount,
    Positive,
    Share,
    is_number,
    one_of,
    parameters,
    whole,
)
from automl._core.stored import stored
from automl._core.tracing import operation
from automl.learners.checks import check_array, check_within
from automl.learners.core import FitResult, TrainingData
from automl.learners.neural import network
from automl.learners.neural.embeddings import (
    N_KNOTS,
    WIDTH,
    find_knots,
    places_among,
    softly_clipped,
)
from automl.learners.neural.layers import ACTIVATIONS, forward, packed
from automl.learners.neural.monotone import constrained
from automl.learners.neural.network import Examples, Network
from automl.learners.spec import Cost, LearnerSpec, Workload
from automl.learners.value_losses import LOSSES, LossSettings, ValueLoss
from automl.tasks import Link, apply_link
from automl.validation.early_stopping import EarlyStopping

# These are shares of the schedule.
_WARM_UP, _COOL_DOWN, _AVERAGED, _PATIENCE = 0.04, 0.7, 0.04, 0.3
_N_LOOKS = 30  # at the validation rows
_WORK_PER_CALL = 1e8  # weights times rows: about 10 ms
_FEWEST_STEPS_BETWEEN_LOOKS = 6
_LOSS_BY_LINK = {"logistic": network.LOGISTIC, "softmax": network.SOFTMAX, "exp": network.TWEEDIE}
_BELOW_ONE = Allowed("a share from 0 to below 1", lambda value: is_number(value) and 0 <= value < 1)


@parameters
class MLPSettings(LossSettings):
    n_layers: Count = 3  # hidden ones
    width: Count = 128
    # "auto" is SELU for classes and Mish for values.
    activation: Annotated[str, one_of("auto", *ACTIVATIONS)] = "auto"
    n_knots: Annotated[int, whole(0, N_KNOTS)] = 0  # of each number's embedding; 0 for none
    embedding_rate: Positive = 0.05  # relative to the learning rate
    dropout: Annotated[float, _BELOW_ONE] = 0.0
    weight_decay: NotNegative = 0.0
    learning_rate: Positive = 0.05
    batch_size: Count = 256
    n_epochs: Count = 60
    max_steps: OptionalCount = None  # a large table then gets fewer epochs
    stop_at: Share = 1.0  # of the schedule

    def n_steps(self, n_rows: int) -> int:
        n_steps = self.n_epochs * -(-n_rows // self.batch_size)
        return int(min(n_steps, self.max_steps or n_steps))


@stored("Perceptron")
class Perceptron:
    embedded: Integers  # the inputs that have embeddings
    knots: Singles
    curves: Singles
    weights: tuple[Singles, ...]
    biases: tuple[Singles, ...]
    activation: str
    centre: float
    unit: float
    link: Link

    @cached_property
    def _network(self) -> tuple[Singles, Singles, Integers, int]:
        widths = [len(self.weights[0]), *map(len, self.biases)]
        layers, sizes = (
            packed(self.weights, self.biases),
            np.array([*widths, max(widths)], np.int64),
        )
        return self.curves.ravel(), layers, sizes, ACTIVATIONS.index(self.activation)

    def check_arrays(self, inputs: Floats) -> None:
        n_embedded = len(self.embedded)
        check_array(self.embedded, np.int64, n_embedded)
        check_within(self.embedded, 0, inputs.shape[1])
        check_array(self.knots, np.float32, n_embedded, N_KNOTS)
        check_array(self.curves, np.float32, n_embedded, N_KNOTS, WIDTH)
        fan_in = inputs.shape[1] + n_embedded * WIDTH
        for weights, biases in zip(self.weights, self.biases, strict=True):
            check_array(weights, np.float32, fan_in, fan_in := len(biases))

    def predict(self, inputs: Floats) -> Floats:
        def of_block(rows: Floats) -> Floats:
            return self.scores(softly_clipped(rows)).astype(np.float64)

        scores = by_blocks(of_block, inputs, len(self.weights[0]))
        return apply_link(self.link, scores * self.unit + self.centre)

    @operation
    def scores(self, inputs: Singles) -> Singles:
        return forward(inputs, places_among(self.knots, self.embedded, inputs), *self._network)


def fit_mlp(training: TrainingData, settings: MLPSettings) -> FitResult:
    """With validation rows, keep the best point of the schedule, and stop well after it."""
    rng, n_classes = np.random.default_rng(training.seed), training.n_classes
    inputs = np.empty((len(training.rows), training.inputs.shape[1]), np.float32)
    for some in blocks(*inputs.shape):
        inputs[some] = softly_clipped(training.inputs[training.rows[some]])
    loss = ValueLoss.of(settings, training.task)
    target, centre, unit = loss.standardise(training, training.target[training.rows])
    weights = training.weights[training.rows] / training.weights[training.rows].mean()
    embedded, knots = find_knots(inputs, settings.n_knots)
    code = _LOSS_BY_LINK.get(loss.link, network.QUANTILE if loss.quantile else network.SQUARED)
    places = places_among(knots, embedded, inputs)
    examples = Examples(
        inputs,
        places,
        target.astype(np.float32),
        weights.astype(np.float32),
        code,
        loss.power or loss.quantile or 0.0,
    )
    activation = settings.activation
    if activation == "auto":
        activation = "selu" if n_classes else "mish"
    net = Network.start(
        examples,
        [*[settings.width] * settings.n_layers, training.task.n_scores],
        rng,
        activation=activation,
        batch_size=min(settings.batch_size, len(inputs)),
        dropout=settings.dropout,
        weight_decay=settings.weight_decay,
        embedding_rate=settings.embedding_rate,
        memory=_AVERAGED * settings.n_steps(len(inputs)),
    )
    if training.directions is not None:
        net = constrained(net, training.directions, embedded)

    def as_it_stands() -> Perceptron:
        layers = net.export()
        return Perceptron(embedded, knots, *layers, activation, centre, unit, loss.link)

    held = training.validation_rows
    stopper = EarlyStopping[tuple[Perceptron, float]](training.weights[held], training.part_starts)
    for n_done, progress in _run_steps(net, examples, settings, training, rng):
        n_steps = round(n_done / progress)  # fewer than asked for, if time is short
        if len(held):
            model = as_it_stands()
            losses = loss.row_losses(model.predict(training.inputs[held]), training.target[held])
            stopper.consider((model, progress), losses)
        if stopper.best and progress > stopper.best[1] + _PATIENCE:
            break
    best, progress = stopper.best or (as_it_stands(), progress)
    best_settings = {"max_steps": n_steps, "stop_at": min(progress, 1.0)}
    others = tuple(model for model, _ in stopper.best_without_each_part)
    return FitResult(best, cross_fitted=others, best_settings=best_settings)


def _run_steps(
    net: Network,
    examples: Examples,
    settings: MLPSettings,
    training: TrainingData,
    rng: np.random.Generator,
) -> Iterator[tuple[int, float]]:
    """Train, pausing now and then with the steps and the share of the schedule so far.

    If time is too short for all steps, the schedule is compressed, so that it still ends settled.
    """
    n_rows, n_steps = len(examples.inputs), settings.n_steps(len(examples.inputs))
    n_batches = -(-n_rows // settings.batch_size)
    size = -(-n_rows // n_batches)
    per_look = max(_FEWEST_STEPS_BETWEEN_LOOKS, n_steps // _N_LOOKS)
    per_call = int(np.clip(_WORK_PER_CALL / (size * len(net.parameters)), 1, per_look))
    batches: Rows = np.empty((0, size), np.uint32)
    started, n_done, last_look, progress = time.perf_counter(), 0, 0, 0.0
    while n_done < n_steps:
        n_now = min(per_call, n_steps - n_done)
        while len(batches) < n_now:  # the last batch of an epoch is filled up from the first
            epoch = np.resize(rng.permutation(n_rows).astype(np.uint32), (n_batches, size))
            batches = np.vstack([batches, epoch])
        stride = (1 - progress) / (n_steps - n_done)
        rates = _rates(progress + stride * (np.arange(n_now) + 0.5))
        scaled = (settings.learning_rate * rates).astype(np.float32)
        network.train(net, examples, batches[:n_now], scaled, n_done)
        batches, n_done, progress = batches[n_now:], n_done + n_now, progress + stride * n_now
        if training.stop.is_set() or progress > settings.stop_at:
            break
        affordable = training.stop.seconds_left * n_done / (time.perf_counter() - started)
        n_steps = int(min(settings.n_steps(n_rows), n_done + affordable))
        if n_done - last_look >= per_look and n_done < n_steps:
            last_look = n_done
            yield n_done, progress
    yield n_done, progress


def _rates(progress: Floats) -> Floats:
    """Up quickly, level, and then in a line down to zero."""
    return np.minimum(np.minimum(progress / _WARM_UP, (1 - progress) / _COOL_DOWN), 1)


def _nanoseconds(work: Workload) -> float:
    settings = work.settings
    n_embedded = min(work.n_columns, 64) if settings.n_knots else 0
    n_inputs, n_units = work.n_features + WIDTH * n_embedded, settings.width * settings.n_layers
    n_weights = settings.width * (n_inputs + n_units - settings.width + work.n_scores)
    per_row = 0.085 * n_weights + 3 * n_units + 2 * n_inputs
    per_step = min(settings.batch_size, work.n_rows) * per_row + 1.2 * n_weights
    return float(settings.n_steps(int(work.n_rows)) * per_step)


SPECS = [
    LearnerSpec(
        "mlp",
        MLPSettings,
        fit_mlp,
        reads_bins=False,
        cost=Cost(_nanoseconds, typical=3.0, useful_share=0.15),
        losses=LOSSES,
        effort={"n_epochs": 1.0, "max_steps": 1.0},
        monotone_settings={"activation": "relu"},
        rank=1,
        warm_up={"n_epochs": 1, "width": 1},
    )
]
