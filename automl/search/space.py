"""The one conditional space: an algorithm, and then that algorithm's hyperparameters."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from optuna import Trial

from automl.errors import InputError, unknown_name
from automl.learners.registry import ALGORITHMS
from automl.learners.settings import allowed_values
from automl.search.config import Config, FeatureSettings
from automl.search.dimensions import FACTS, Dimension, read_dimension


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, dict[str, Dimension]]  # by algorithm, then by hyperparameter

    def suggest(self, trial: Trial, facts: Mapping[str, object]) -> Config:
        algorithm = trial.suggest_categorical("algorithm", list(self.dimensions))
        params: dict[str, Any] = {}
        for name, dimension in self.dimensions[algorithm].items():
            if dimension.applies({**facts, **params}):
                # Optuna wants one distribution per name, so each algorithm has its own names.
                params[name] = dimension.suggest(trial, f"{algorithm}.{name}")
        return Config(algorithm, params)

    def portfolio(self) -> list[dict[str, Any]]:
        """The opening configurations as Optuna parameters, moved into this space's ranges."""
        openers: list[dict[str, Any]] = []
        for config in _packaged("portfolio")["config"]:
            algorithm = config.pop("algorithm")
            if algorithm not in self.dimensions:
                continue
            opener = {"algorithm": algorithm}
            for name, value in config.items():
                for nearest in self.dimensions[algorithm][name].nearest(value):
                    opener[f"{algorithm}.{name}"] = nearest
            if opener not in openers:
                openers.append(opener)
        return openers


def load_space(algorithms: Iterable[str] | None = None, overrides: Any = None) -> Space:
    """The packaged space for these algorithms, with the user's entries in place of its own."""
    overrides = _read_overrides(overrides)
    names = [algorithms] if isinstance(algorithms, str) else algorithms
    names = list(ALGORITHMS if names is None else names)
    if not names:
        raise InputError("algorithms is empty. Name at least one, or leave it out for all.")
    for name in [*names, *overrides]:
        if name not in ALGORITHMS:
            raise unknown_name("algorithm", name, ALGORITHMS)
    # Overrides for an algorithm that is left out are checked all the same.
    read = {name: _read_algorithm(name, overrides.get(name, {})) for name in {*names, *overrides}}
    return Space({name: read[name] for name in ALGORITHMS if name in names})


def _read_algorithm(algorithm: str, overrides: Any) -> dict[str, Dimension]:
    if not isinstance(overrides, Mapping):
        raise InputError(f"search_space: {algorithm} must be a table of hyperparameters.")
    allowed = allowed_values(ALGORITHMS[algorithm].settings_type) | allowed_values(FeatureSettings)
    dimensions: dict[str, Dimension] = {}
    for name, entry in {**_packaged(algorithm), **overrides}.items():
        if name not in allowed:
            raise unknown_name(f"{algorithm} hyperparameter", name, allowed)
        conditions = FACTS | {earlier: allowed[earlier] for earlier in dimensions}
        dimensions[name] = read_dimension(f"{algorithm}.{name}", entry, allowed[name], conditions)
    return dimensions


def _packaged(name: str) -> dict[str, Any]:
    file = resources.files("automl.search_spaces") / f"{name}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))


def _read_overrides(given: Any) -> Mapping[str, Any]:
    if isinstance(given, str | os.PathLike):
        try:
            return tomllib.loads(Path(given).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as cause:
            raise InputError(f"Cannot read the search space {given}: {cause}") from None
    if not isinstance(given, Mapping | None):
        raise InputError("search_space must be the path of a TOML file, or a dict of that shape.")
    return given or {}
