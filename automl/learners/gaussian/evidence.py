"""Learning the covariance by Adam on the marginal likelihood of random batches of rows.

Every scale is a level that its kind shares, times a factor of its own that a prior holds near 1.
Classes enter by Laplace's approximation: each row as a noisy observation of its log odds.
"""

from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers, Singles
from automl._core.deadline import StopSignal
from automl.learners.gaussian.covariance import (
    N_WAVES,
    Basis,
    Covariance,
    correlations,
    inverse_root,
)
from automl.learners.gaussian.kernel_sums import Kernel
from automl.tasks import Task, apply_link

_RATE, _MOMENTUM, _SQUARES_MOMENTUM = 0.3, 0.7, 0.85
_WEAK_GRADIENT = 0.3  # in nats; below it, Adam's steps shrink with the gradient
_LEAST_NOISE, _LEAST_BEND = 1e-3, 3e-3
_JITTER = 1e-4  # of the variance
_SPREAD_OF_LOG_ODDS = 4.0  # at the start, where a standardised value has 1
_LEVEL_VARIANCES = np.array([1, 1, 1, 1, 9])


class Prior(NamedTuple):
    kernel: Kernel
    scale_spread: float  # the standard deviation of the logarithm of a feature's own factor
    warping: float  # that of a warp's coefficients
    amplitude: float  # makes up for how Laplace's approximation underrates the variance


class Learned(NamedTuple):
    covariance: Covariance
    variance: float  # of the kernel
    noise: float  # the variance of an observation of unit weight
    bend: float  # the curvature of a typical row's loss


class Parameters(NamedTuple):
    levels: Floats  # logarithms: of inverse lengths, slopes, heights, the kernel and the noise
    inverse_lengths: Floats  # these three are the logarithms of the factors
    slopes: Floats
    heights: Floats
    warps: Floats  # in standard deviations


class Evidence:
    def __init__(
        self, basis: Basis, curved: Integers, task: Task, answers: Floats, weights: Floats
    ) -> None:
        """`answers` are (rows, scores): standardised values, or indicators of the classes."""
        self._basis, self._curved, self._task = basis, curved, task
        self._answers, self._weights = answers, weights.clip(1e-6, 100)
        self._has_noise = task.link == "identity"
        self._units = 1 / basis.values.std(axis=0).clip(min=0.5)  # an indicator's is 2
        self.offsets = task.baseline_scores(np.average(answers, axis=0, weights=weights))
        self._scores, self._bend, self._jitter = np.zeros(answers.shape), 1.0, _JITTER
        n_features, size = len(self._units), 1 if self._has_noise else _SPREAD_OF_LOG_ODDS
        lengths, slopes, heights = np.array([n_features, n_features, len(curved) or 1]) ** -0.5
        levels = np.log([0.7 * lengths, 0.4 * size * slopes, 0.25 * size * heights, size / 2, 0.6])
        shapes = (n_features,), (n_features,), (len(curved),), (len(curved), N_WAVES)
        self.start = Parameters(levels, *map(np.zeros, shapes))

    def maximise(
        self, prior: Prior, n_steps: int, size: int, rng: np.random.Generator, stop: StopSignal
    ) -> Learned:
        at, n_rows = Parameters(*map(np.copy, self.start)), len(self._answers)
        means, squares = ([np.zeros_like(each) for each in at] for _ in range(2))
        variances: tuple[Any, ...] = _LEVEL_VARIANCES, *[prior.scale_spread**2] * 3, 1
        # A batch stands for more rows than it has, but its lengths suit fewer.
        trust = max(n_rows / size, 1) ** 0.5
        for step in range(1, n_steps + 1):
            gradients = self.gradients(at, prior, rng.permutation(n_rows)[:size])
            rate = _RATE * min(1, 2.5 * (1 - (step - 0.5) / n_steps)) / (1 - _MOMENTUM**step)
            for kind, (own, mean, square) in enumerate(zip(at, means, squares, strict=True)):
                gradient = trust * gradients[kind] - (own - self.start[kind]) / variances[kind]
                mean += (1 - _MOMENTUM) * (gradient - mean)
                square += (1 - _SQUARES_MOMENTUM) * (gradient**2 - square)
                typical = np.sqrt(square / (1 - _SQUARES_MOMENTUM**step))
                own += rate * mean / (typical + _WEAK_GRADIENT)
            if stop.is_set():
                break
        learned = self.learned(at, prior)
        return learned if self._has_noise else learned._replace(noise=1 / prior.amplitude)

    def learned(self, at: Parameters, prior: Prior) -> Learned:
        lengths, slopes, heights, size, noise = np.exp(at.levels).tolist()
        scales = (
            prior.warping * at.warps / self._units[self._curved, None],
            lengths * np.exp(at.inverse_lengths) * self._units,
            slopes * np.exp(at.slopes) * self._units,
            heights * np.exp(at.heights),
        )
        covariance = Covariance(prior.kernel, self._curved, *map(_as_singles, scales))
        noise = noise**2 + _LEAST_NOISE if self._has_noise else 1.0
        return Learned(covariance, size**2, noise, self._bend)

    def gradients(self, at: Parameters, prior: Prior, rows: Integers) -> Parameters:
        """Of the log marginal likelihood of these rows. It also moves their log odds on."""
        (covariance, variance, noise, _), basis = self.learned(at, prior), self._basis.take(rows)
        points, effects = covariance.points(basis), covariance.main_effects(basis)
        kernel, falls = correlations(prior.kernel, points, points)
        observed, precisions, n_independent = self._observations(rows)
        matrix = effects @ effects.T + 1 + variance * kernel
        root, noises = self._factorise(matrix, noise / precisions)
        inverse = root.T @ root
        duals = inverse @ _as_singles(observed)
        self._scores[rows] = observed - duals * noises[:, None]

        pulls = duals @ duals.T - n_independent * inverse  # twice the gradient by the covariance
        by_effect = ((pulls @ effects) * effects).sum(axis=0)
        by_slope, by_wave = np.split(by_effect, [points.shape[1]])
        by_size = variance * np.vdot(pulls, kernel)
        by_noise = self._has_noise * (noise - _LEAST_NOISE) * (pulls.diagonal() / precisions).sum()
        pulls *= falls
        by_point = variance * (pulls @ points - pulls.sum(axis=1, keepdims=True) * points)
        by_length, by_height = (by_point * points).sum(axis=0), by_wave.reshape(-1, N_WAVES).sum(1)
        by_value = (by_point * covariance.inverse_lengths / self._units)[:, self._curved]
        by_warp = prior.warping * np.einsum("rf,rfw->fw", by_value, basis.waves)
        by_level = np.array([by_length.sum(), by_slope.sum(), by_height.sum(), by_size, by_noise])
        return Parameters(by_level, by_length, by_slope, by_height, by_warp)

    def _factorise(self, matrix: Singles, noises: Floats) -> tuple[Singles, Floats]:
        """With more noise than that if single precision needs it, as for an exact target."""
        while True:
            jittered = noises + self._jitter * matrix.diagonal()
            try:
                return inverse_root(matrix + np.diag(_as_singles(jittered))), jittered
            except ArithmeticError:
                if (jitter := 5 * self._jitter) > 1:
                    raise
                self._jitter = jitter

    def _observations(self, rows: Integers) -> tuple[Floats, Floats, float]:
        """Their values and precisions, and for how many independent ones a row's values count."""
        if self._has_noise:
            return self._answers[rows] - self.offsets, self._weights[rows], 1.0
        scores, n_scores = self._scores[rows], self._task.n_scores
        chances = apply_link(self._task.link, scores + self.offsets)
        # All classes share one curvature, so that one factorisation serves them. Most of a row's
        # doubt lies between two or three of them.
        n_independent = 1.0 if n_scores == 1 else 1.5
        bends = self._task.curvatures(chances)[:, -n_scores:].sum(1) / n_independent + _LEAST_BEND
        self._bend = float(bends.mean()) * n_independent / max(n_scores - 1, 1)
        steps = (self._answers[rows] - chances[:, -n_scores:]) / bends[:, None]
        return scores + steps, bends * self._weights[rows], n_independent


def _as_singles(values: Floats) -> Singles:
    return values.astype(np.float32)
