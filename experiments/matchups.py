"""Each of our learners beside its peers, with the settings that make them do the same work."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline

from automl import learners

BOOSTING = {"n_estimators": 100, "learning_rate": 0.1}
N_TREES = 50  # for the methods whose peer is scikit-learn, which sorts in every node


@dataclass(frozen=True)
class Setting:
    task: str
    n_rows: int
    n_features: int
    n_threads: int
    seed: int = 0

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    def make(self, module: Any, name: str, **params: Any) -> Any:
        module = import_module(module) if isinstance(module, str) else module
        return getattr(module, name + ("Regressor" if self.is_regression else "Classifier"))(
            **params
        )

    def ours(self, name: str, **params: Any) -> Any:
        return self.make(learners, name, n_jobs=self.n_threads, random_state=self.seed, **params)


@dataclass(frozen=True)
class Matchup:
    contenders: Callable[[Setting], dict[str, Any]]  # ours under "automl"
    inputs: str = "raw"  # or "filled" where a peer takes no gaps, or "scaled"
    seconds: float = 0.25  # per table; more where the error depends on the seed


def booster_at_defaults(setting: Setting) -> dict[str, Any]:
    """Both at their defaults: 31 leaves of at least 20 rows, 255 bins, no penalty."""
    return {
        "automl": setting.ours("HistBooster", **BOOSTING),
        "lightgbm": setting.make(
            "lightgbm", "LGBM", **BOOSTING, n_jobs=setting.n_threads, verbose=-1
        ),
    }


def booster(setting: Setting) -> dict[str, Any]:
    """XGBoost cannot count a leaf's rows, so all three limit its hessians instead."""
    shared = BOOSTING | {"min_child_weight": 1}
    theirs = shared | {"reg_lambda": 1, "max_bin": 255, "n_jobs": setting.n_threads}
    return {
        "automl": setting.ours("HistBooster", **shared, min_samples_leaf=1, l2_regularization=1),
        "lightgbm": setting.make("lightgbm", "LGBM", **theirs, min_child_samples=1, verbose=-1),
        "xgboost": setting.make(
            "xgboost", "XGB", **theirs, grow_policy="lossguide", max_leaves=31, max_depth=0
        ),
    }


def symmetric(setting: Setting) -> dict[str, Any]:
    """Plain Newton boosting of depth 6. CatBoost has one tree for all classes, and so do we."""
    return {
        "automl": setting.ours(
            "HistBooster",
            **BOOSTING,
            growth="symmetric",
            max_depth=6,
            min_samples_leaf=1,
            l2_regularization=3,
            vector_leaves=True,
        ),
        "catboost": setting.make(
            "catboost",
            "CatBoost",
            **BOOSTING,
            depth=6,
            l2_leaf_reg=3,
            boosting_type="Plain",
            bootstrap_type="No",
            random_strength=0,
            leaf_estimation_iterations=1,
            boost_from_average=None if setting.task == "multiclass" else True,
            thread_count=setting.n_threads,
            verbose=0,
            allow_writing_files=False,
        ),
    }


def _against_scikit_learn(ours: str, theirs: str, setting: Setting, **extra: Any) -> dict[str, Any]:
    peer = setting.make(ensemble, theirs, n_estimators=N_TREES, random_state=setting.seed, **extra)
    return {"automl": setting.ours(ours, n_estimators=N_TREES), "scikit-learn": peer}


def random_forest(setting: Setting) -> dict[str, Any]:
    return _against_scikit_learn("RandomForest", "RandomForest", setting, n_jobs=setting.n_threads)


def extra_trees(setting: Setting) -> dict[str, Any]:
    return _against_scikit_learn("ExtraTrees", "ExtraTrees", setting, n_jobs=setting.n_threads)


def gbdt(setting: Setting) -> dict[str, Any]:
    return _against_scikit_learn("GBDT", "GradientBoosting", setting)


def adaboost(setting: Setting) -> dict[str, Any]:
    """Trees of depth 3. Votes become probabilities as in scikit-learn, so that errors compare."""
    pair = _against_scikit_learn(
        "AdaBoost", "AdaBoost", setting, estimator=setting.make(tree, "DecisionTree", max_depth=3)
    )
    pair["automl"].set_params(max_depth=3)
    return pair


def linear(setting: Setting) -> dict[str, Any]:
    peer = (
        linear_model.Ridge()
        if setting.is_regression
        else linear_model.LogisticRegression(max_iter=200)
    )
    return {
        "automl": setting.ours("Linear", alpha=1 / setting.n_rows, scaling=None),
        "scikit-learn": peer,
    }


def knn(setting: Setting) -> dict[str, Any]:
    """Fitting is only storing, so the time to look at is that of predicting."""
    peer = setting.make(neighbors, "KNeighbors", n_neighbors=15)
    return {
        "automl": setting.ours("KNeighbors", n_neighbors=15, scaling=None),
        "scikit-learn": peer,
    }


def _calibrated_svm(setting: Setting) -> Any:
    """With one split, the cheapest way in which scikit-learn gives a linear SVM probabilities."""
    if setting.is_regression:
        return svm.LinearSVR(loss="squared_epsilon_insensitive", dual=False)
    rows = list(range(setting.n_rows))
    return CalibratedClassifierCV(svm.LinearSVC(), cv=[(rows, rows)], method="temperature")


def linear_svm(setting: Setting) -> dict[str, Any]:
    ours = setting.ours("SVM", kernel="linear", epsilon=0, scaling=None)
    return {"automl": ours, "scikit-learn": _calibrated_svm(setting)}


def rbf_svm(setting: Setting) -> dict[str, Any]:
    """Both on 300 random features; an exact SVC would be slower still."""
    shared = {"n_components": 300, "gamma": 0.5 / setting.n_features}
    peer = make_pipeline(RBFSampler(**shared, random_state=setting.seed), _calibrated_svm(setting))
    return {"automl": setting.ours("SVM", **shared, epsilon=0, scaling=None), "scikit-learn": peer}


def mlp(setting: Setting) -> dict[str, Any]:
    """Three layers of 128, batches of 256, 15 epochs; each with its own activation and schedule."""
    peer = setting.make(
        neural_network,
        "MLP",
        hidden_layer_sizes=[128] * 3,
        batch_size=256,
        max_iter=15,
        n_iter_no_change=15,
        random_state=setting.seed,
    )
    return {"automl": setting.ours("MLP", n_epochs=15, scaling=None), "scikit-learn": peer}


MATCHUPS = {
    "booster_at_defaults": Matchup(booster_at_defaults),
    "booster": Matchup(booster),
    "symmetric": Matchup(symmetric),
    "random_forest": Matchup(random_forest, seconds=3),
    "extra_trees": Matchup(extra_trees, seconds=3),
    "adaboost": Matchup(adaboost, "filled", seconds=1),
    "gbdt": Matchup(gbdt, "filled"),
    "linear": Matchup(linear, "scaled"),
    "knn": Matchup(knn, "scaled"),
    "linear_svm": Matchup(linear_svm, "scaled"),
    "rbf_svm": Matchup(rbf_svm, "scaled", seconds=1.5),
    "mlp": Matchup(mlp, "scaled"),
}
