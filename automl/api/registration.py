"""Adding a user's own learner to the search."""

from collections.abc import Mapping
from typing import Any

from automl._core.errors import InputError
from automl.ensemble.selection import KINDS
from automl.learners.external import external_spec
from automl.learners.registry import ALGORITHMS, BUILT_IN

_RESERVED = frozenset([*BUILT_IN, *KINDS])


def register(
    name: str,
    *,
    classifier: Any = None,
    regressor: Any = None,
    space: Mapping[str, Any] | None = None,
) -> None:
    """Let every later search in this process try a scikit-learn estimator of your own.

    It gets a finite numeric matrix. It cannot be stopped while it fits, and a model that uses it
    can be pickled but not saved. Registering a name again replaces the learner.

    Args:
        name: Its name in `algorithms`, in `search_space` and on the leaderboard.
        classifier: An estimator, or its class, for classes.
        regressor: An estimator, or its class, for values.
        space: Its hyperparameters, in the shape of one algorithm's entry in `search_space`.
    """
    from automl.search.space.search_space import read_dimensions  # which imports Optuna

    if not isinstance(name, str) or not name.isidentifier() or name in _RESERVED:
        raise InputError(
            f"Cannot register {name!r}: the name must be an identifier that is not built in."
        )
    given = [("classification", classifier), ("regression", regressor)]
    given = [(task, each) for task, each in given if each is not None]
    estimators = {task: each() if isinstance(each, type) else each for task, each in given}
    if not estimators:
        raise InputError(f"Cannot register {name!r} without a classifier or a regressor.")
    methods = "fit", "predict", "get_params", "set_params"
    for each in estimators.values():
        if not all(hasattr(each, method) for method in methods):
            raise InputError(f"Cannot register {name!r}: {each!r} is no scikit-learn estimator.")

    spec = external_spec(name, estimators, dict(space or {}))
    read_dimensions(name, spec, {})  # so that a mistake shows here, and not in a later fit
    ALGORITHMS[name] = spec
