"""The algorithms that the search can choose from: the `SPECS` of each module in algorithms/."""

from importlib import import_module
from pkgutil import iter_modules

from automl.learners import algorithms
from automl.learners.spec import LearnerSpec

_MODULES = iter_modules(algorithms.__path__, f"{algorithms.__name__}.")
_FOUND: list[LearnerSpec] = [spec for each in _MODULES for spec in import_module(each.name).SPECS]
ALGORITHMS = {spec.name: spec for spec in sorted(_FOUND, key=lambda spec: spec.rank)}
BUILT_IN = frozenset(ALGORITHMS)  # registering adds to those
