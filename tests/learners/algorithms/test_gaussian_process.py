import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF, Matern

from automl.learners import GaussianProcessClassifier, GaussianProcessRegressor, LinearClassifier
from automl.learners.gaussian.covariance import Basis, correlations, inverse_root
from automl.learners.gaussian.evidence import Evidence, Parameters, Prior
from automl.learners.gaussian.kernel_sums import KernelSums
from automl.learners.neural.embeddings import find_knots
from automl.tasks import task_with

TEXTBOOK = {"matern": Matern(nu=1.5), "rbf": RBF(), "laplace": Matern(nu=0.5)}
SMALL = {"n_steps": 20, "batch_size": 150, "random_state": 0}


def waves(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return X, np.sin(1.5 * X[:, 0] + X[:, 1]) + 0.05 * rng.normal(size=n_rows)


@pytest.mark.parametrize("kernel", TEXTBOOK)
def test_kernels_are_scikit_learns(kernel):
    these, others = np.random.default_rng(0).normal(size=(2, 20, 3))
    expected = TEXTBOOK[kernel](these, others)
    np.testing.assert_allclose(correlations(kernel, these, others)[0], expected, atol=1e-9)


def test_the_inverse_root_is_that_of_choleskys_factor():
    points = np.random.default_rng(0).normal(size=(150, 4))
    matrix = RBF()(points) + 0.01 * np.eye(150)
    expected = np.linalg.inv(np.linalg.cholesky(matrix))
    np.testing.assert_allclose(inverse_root(matrix), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", ["matern", "rbf"])
def test_gradients_are_those_of_the_marginal_likelihood(kernel):
    rng, (X, y) = np.random.default_rng(0), waves(30)
    values, weights = np.float32(np.column_stack([X[:, :2], X[:, 2] > 0])), rng.random(30) + 0.5
    curved, knots = find_knots(values, 8)
    basis, prior = Basis.of(values, curved, knots), Prior(kernel, 1.0, 0.3, 1.0)
    evidence = Evidence(basis, curved, task_with(0), y[:, None], weights)
    at = Parameters(*(each + rng.normal(0, 0.3, each.shape) for each in evidence.start))

    def likelihood(kind, index, change):
        moved = Parameters(*map(np.copy, at))
        moved[kind][index] += change
        covariance, variance, noise, _ = evidence.learned(moved, prior)
        effects = covariance.main_effects(basis).astype(float)
        matrix = effects @ effects.T + 1 + variance * TEXTBOOK[kernel](covariance.points(basis))
        return multivariate_normal(cov=matrix + np.diag(noise / weights)).logpdf(
            y - evidence.offsets
        )

    for kind, gradients in enumerate(evidence.gradients(at, prior, np.arange(30))):
        for index, gradient in np.ndenumerate(gradients):
            slope = (likelihood(kind, index, 0.01) - likelihood(kind, index, -0.01)) / 0.02
            assert gradient == pytest.approx(slope, rel=0.02, abs=0.01)


def test_it_learns_which_columns_matter_and_follows_a_smooth_function():
    model = GaussianProcessRegressor(**SMALL).fit(*waves(300))
    scales = model.pipeline_.predictor.covariance.inverse_lengths
    assert scales[:2].min() > 3 * scales[2:].max()
    assert model.score(*waves(500, seed=1)) > 0.93


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_its_classes_have_curved_borders(cuts):
    (X, y), (X_new, y_new) = waves(300), waves(500, seed=1)
    curved, straight = (
        each.fit(X, np.digitize(y, cuts)).score(X_new, np.digitize(y_new, cuts))
        for each in (GaussianProcessClassifier(**SMALL), LinearClassifier())
    )
    assert 1 - curved < (1 - straight) / 2


def test_rows_count_by_their_weights():
    X, y = waves(200)
    weights = np.repeat([1, 1e-4], 200)
    model = GaussianProcessRegressor(**SMALL).fit(np.tile(X, (2, 1)), np.append(y, -y), weights)
    assert model.score(X, y) > 0.8


def test_no_inducing_point_is_a_row_and_no_prediction_depends_on_its_batch():
    X, y = waves(100)
    model = GaussianProcessRegressor(**SMALL, scaling=None).fit(X, y)
    machine = model.pipeline_.predictor
    seen = np.float32(X / np.sqrt(1 + X**2 / 9))
    rows = machine.covariance.points(Basis.of(seen, machine.covariance.curved, machine.knots))
    assert len(machine.inducing_points) == 50
    assert cdist(rows, machine.inducing_points).min() > 1e-3
    np.testing.assert_allclose(model.predict(X[7:8]), model.predict(X)[7:8], atol=1e-10)


@pytest.mark.parametrize("kernel", ["matern", "rbf", "laplace"])
def test_an_exact_target_of_repeated_rows_is_fitted(kernel, monkeypatch):
    monkeypatch.setattr("automl.learners.gaussian.evidence._JITTER", 1e-12)
    monkeypatch.setattr("automl.learners.gaussian.evidence._LEAST_NOISE", 0)
    X = np.random.default_rng(0).integers(4, size=(600, 3)).astype(float)
    y = X[:, 0] * X[:, 1] + 5 * X[:, 2]
    model = GaussianProcessRegressor(kernel=kernel, n_steps=60, batch_size=200, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.999


def test_the_lines_that_matter_are_the_last_to_go(monkeypatch):
    monkeypatch.setattr("automl.learners.algorithms.gaussian_process._FEWEST_LINES", 3)
    monkeypatch.setattr("automl._core.deadline.Deadline.seconds_left", 1e-9)
    X = np.random.default_rng(0).normal(size=(600, 40))
    y = X[:, 7] - X[:, 30]
    model = GaussianProcessRegressor(n_inducing=2, random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95
    assert np.count_nonzero(model.pipeline_.predictor.coefficients[2:42]) == 3


@pytest.mark.parametrize("kernel", ["matern", "rbf", "laplace"])
@pytest.mark.parametrize("n_rows", [0, 1, 7, 50])
def test_kernel_sums_are_the_product_of_the_whole_matrix(kernel, n_rows):
    rng = np.random.default_rng(0)
    rows, points, coefficients = (rng.normal(size=(n, 3)) ** 3 for n in (n_rows, 21, 21))
    expected = correlations(kernel, rows, points)[0] @ coefficients
    sums = KernelSums.of(kernel, points, coefficients).at(rows)
    np.testing.assert_allclose(sums, expected, atol=1e-10)
