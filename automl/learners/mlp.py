"""A multilayer perceptron after the small recipe of RealMLP."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from automl.arrays import Floats, Integers, Singles, blocks
from automl.learners.core import Fitted, Training, take
from automl.learners.linear import n_scores, plain_loss, standard_target
from automl.learners.network import ACTIVATIONS, Network, forward
from automl.learners.predictors import Link, apply_link, link_for
from automl.settings import Count, OptionalCount, Positive, one_of, parameters

_SOFT_LIMIT = 3.0
_N_CYCLES = 4
# Below this share of the full rate a cycle has settled, and is worth judging.
_SETTLED = 0.35


@parameters
class MLPSettings:
    reads_bins: ClassVar[bool] = False
    n_layers: Count = 3  # hidden ones
    width: Count = 128
    # "auto" is SELU for classes and Mish for values.
    activation: Annotated[str, one_of("auto", *ACTIVATIONS)] = "auto"
    learning_rate: Positive = 0.05
    batch_size: Count = 256
    n_epochs: Count = 60
    max_steps: OptionalCount = None  # a large table then gets fewer epochs


@dataclass(frozen=True, eq=False)
class Perceptron:
    weights: tuple[Singles, ...]
    biases: tuple[Singles, ...]
    activation: str
    centre: float
    unit: float
    link: Link

    def predict(self, inputs: Floats) -> Floats:
        # In double precision, how BLAS splits up a batch leaves no trace in a row's prediction.
        scores = np.empty((len(inputs), len(self.biases[-1])))
        for rows in blocks(len(inputs), len(self.biases[0])):
            scores[rows] = forward(
                _softly_clipped(inputs[rows]), self.weights, self.biases, self.activation
            )
        return apply_link(self.link, scores * self.unit + self.centre)


def fit_mlp(training: Training, settings: MLPSettings) -> Fitted:
    """Train in cycles of growing length. With validation rows, keep the best epoch."""
    rng, n_classes = np.random.default_rng(training.seed), training.n_classes
    inputs = _softly_clipped(take(training.inputs, training.rows)).astype(np.float32, order="C")
    target, centre, unit = standard_target(training)
    weights = training.weights[training.rows] / training.weights[training.rows].mean()
    activation = settings.activation
    if activation == "auto":
        activation = "selu" if n_classes else "mish"
    widths = [inputs.shape[1], *[settings.width] * settings.n_layers, n_scores(n_classes)]
    network = Network(widths, activation, rng)

    def learn_from(batch: Integers, rate: float) -> None:
        loss = plain_loss(target[batch], n_classes, weights[batch])
        heft = weights[batch].mean()
        gradients = network.gradients(
            inputs[batch],
            lambda scores: heft * loss.evaluate(scores.T.astype(np.float64, order="C"))[1].T,
        )
        network.step(gradients, settings.learning_rate * rate)

    held = training.validation_rows
    held_inputs = _softly_clipped(training.inputs[held]).astype(np.float32)
    held_loss = plain_loss(
        (training.target[held] - centre) / unit, n_classes, training.weights[held]
    )
    n_batches = -(-len(inputs) // settings.batch_size)
    n_steps = min(settings.n_epochs * n_batches, settings.max_steps or math.inf)
    best_loss, best_layers = math.inf, None
    for step in range(int(n_steps)):
        if step % n_batches == 0:
            batches = np.array_split(rng.permutation(len(inputs)), n_batches)
        rate = _rate((step + 0.5) / n_steps)
        learn_from(batches[step % n_batches], rate)
        is_last = step + 1 == n_steps or training.stop.is_set()
        if len(held) and (is_last or ((step + 1) % n_batches == 0 and rate < _SETTLED)):
            layers = network.layers()
            loss, _ = held_loss.evaluate(
                forward(held_inputs, *layers, activation).T.astype(np.float64, order="C")
            )
            if loss < best_loss:
                best_loss, best_layers = loss, layers
        if is_last:
            break
    layers = best_layers or network.layers()
    return Fitted(Perceptron(*layers, activation, centre, unit, link_for(n_classes)))


def _rate(progress: float) -> float:
    """Cosine cycles from zero to zero, each twice as long as the one before."""
    return (1 - math.cos(2 * math.pi * math.log2(1 + (2**_N_CYCLES - 1) * progress))) / 2


def _softly_clipped(matrix: Floats) -> Floats:
    """Leaves small values be, and bends outliers toward a limit."""
    matrix = matrix.clip(-1e100, 1e100)
    return matrix / np.sqrt(1 + (matrix / _SOFT_LIMIT) ** 2)
