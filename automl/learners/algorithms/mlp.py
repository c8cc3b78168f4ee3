"""A multilayer perceptron after the small recipe of RealMLP, with embeddings of its numbers."""

import math
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, Singles, blocks
from automl._core.settings import (
    Allowed,
    Count,
    NotNegative,
    OptionalCount,
    Positive,
    is_number,
    one_of,
    parameters,
    whole,
)
from automl._core.stored import stored
from automl.learners.algorithms.linear import standard_target
from automl.learners.checks import check_array, check_within
from automl.learners.core import FitResult, TrainingData
from automl.learners.neural import network
from automl.learners.neural.embeddings import N_KNOTS, WIDTH, embed, find_knots, places_among
from automl.learners.neural.layers import ACTIVATIONS, TILE_ROWS, apply_layer, padded
from automl.learners.neural.network import Examples, Network
from automl.learners.spec import Cost, LearnerSpec, Workload
from automl.tasks import Link, apply_link
from automl.validation.early_stopping import EarlyStopping

_SOFT_LIMIT = 3.0
_N_CYCLES = 4
# Below this share of the full rate a cycle has settled, and is worth validating.
_SETTLED = 0.35
_WORK_PER_CALL = 1e8  # weights times rows: about 10 ms
_FEWEST_STEPS_BETWEEN_LOOKS = 8  # at the validation rows
_LOSS_BY_LINK = {"logistic": network.LOGISTIC, "softmax": network.SOFTMAX}
_BELOW_ONE = Allowed("a share from 0 to below 1", lambda value: is_number(value) and 0 <= value < 1)


@parameters
class MLPSettings:
    loss: Annotated[str, one_of("squared_error", "absolute_error")] = "squared_error"  # for values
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
    def _layers(self) -> list[Singles]:
        return list(map(padded, self.weights, self.biases))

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
        scores = np.empty((len(inputs), len(self.biases[-1])))
        for rows in blocks(len(inputs), max(self.weights[0].shape)):
            scores[rows] = self._scores(_softly_clipped(inputs[rows]))
        return apply_link(self.link, scores * self.unit + self.centre)

    def _scores(self, inputs: Singles) -> Singles:
        n_rows, n_inputs = inputs.shape
        signals = np.zeros((n_rows + -n_rows % TILE_ROWS, len(self.weights[0])), np.float32)
        signals[:n_rows, :n_inputs] = inputs
        places = places_among(self.knots, self.embedded, inputs)
        embed(self.curves.ravel(), places, signals, n_inputs)
        for layer in self._layers[:-1]:
            signals = apply_layer(signals, layer, self.activation)
        return apply_layer(signals, self._layers[-1], None)[:n_rows, : len(self.biases[-1])]


def fit_mlp(training: TrainingData, settings: MLPSettings) -> FitResult:
    """Train in cycles of growing length. With validation rows, keep the best epoch."""
    rng, n_classes = np.random.default_rng(training.seed), training.n_classes
    inputs = np.empty((len(training.rows), training.inputs.shape[1]), np.float32)
    for some in blocks(*inputs.shape):
        inputs[some] = _softly_clipped(training.inputs[training.rows[some]])
    target, centre, unit = standard_target(training)
    weights = training.weights[training.rows] / training.weights[training.rows].mean()
    embedded, knots = find_knots(inputs, settings.n_knots)
    for_values = network.ABSOLUTE if settings.loss == "absolute_error" else network.SQUARED
    loss = _LOSS_BY_LINK.get(training.task.link, for_values)
    places = places_among(knots, embedded, inputs)
    examples = Examples(inputs, places, target.astype(np.float32), weights.astype(np.float32), loss)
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
    )

    def as_it_stands() -> Perceptron:
        layers = net.export()
        return Perceptron(embedded, knots, *layers, activation, centre, unit, training.task.link)

    held = training.validation_rows
    stopper = EarlyStopping[tuple[Perceptron, int]](training.weights[held], training.part_starts)
    for n_steps in _run_steps(net, examples, settings, training, rng):
        if len(held):
            model = as_it_stands()
            power = 1 if loss == network.ABSOLUTE else 2
            predictions = model.predict(training.inputs[held])
            losses = training.task.row_losses(predictions, training.target[held], power)
            stopper.consider((model, n_steps), losses)
    best, n_steps = stopper.best or (as_it_stands(), n_steps)
    others = tuple(model for model, _ in stopper.best_without_each_part)
    return FitResult(best, cross_fitted=others, best_settings={"max_steps": n_steps})


def _run_steps(
    net: Network,
    examples: Examples,
    settings: MLPSettings,
    training: TrainingData,
    rng: np.random.Generator,
) -> Iterator[int]:
    """Train, pausing where the network is worth validating, with the number of steps so far.

    If time is too short for all steps, the schedule is compressed, so that it still ends settled.
    """
    n_rows, n_steps = len(examples.inputs), settings.n_steps(len(examples.inputs))
    n_batches = -(-n_rows // settings.batch_size)
    size = -(-n_rows // n_batches)
    per_look = max(n_batches, _FEWEST_STEPS_BETWEEN_LOOKS, n_steps // 60)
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
        if training.stop.is_set():
            break
        affordable = training.stop.seconds_left * n_done / (time.perf_counter() - started)
        n_steps = int(min(settings.n_steps(n_rows), n_done + affordable))
        if n_done - last_look >= per_look and rates[-1] < _SETTLED and n_done < n_steps:
            last_look = n_done
            yield n_done
    yield n_done


def _rates(progress: Floats) -> Floats:
    """Cosine cycles from zero to zero, each twice as long as the one before."""
    rates: Floats = (1 - np.cos(2 * math.pi * np.log2(1 + (2**_N_CYCLES - 1) * progress))) / 2
    return rates


def _softly_clipped(matrix: Floats) -> Singles:
    """Leaves small values be, and bends outliers toward a limit."""
    values = matrix.clip(-1e15, 1e15).astype(np.float32, order="C")
    values /= np.sqrt(1 + np.square(values / np.float32(_SOFT_LIMIT)))
    return values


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
        losses=("squared_error", "absolute_error"),
        rank=1,
        warm_up={"n_epochs": 1, "width": 1},
    )
]
