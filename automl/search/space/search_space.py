"""The one conditional space: an algorithm, and then that algorithm's hyperparameters."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from optuna import Trial

from automl._core.errors import InputError, listed, unknown_name, warn
from automl._core.settings import allowed_values
from automl.features.preparation import FeatureSettings
from automl.learners.registry import ALGORITHMS
from automl.learners.spec import LearnerSpec
from automl.metrics.deviance import POWERS
from automl.search.space.config import Config
from automl.search.space.dimensions import FACTS, Choices, Dimension, Range, read_dimension

_MIX_FEATURES = {"pca", "drop_collinear"}
_TRANSFORMS: dict[object, str] = {"logarithmic_error": "log1p", "relative_error": "log"}


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, dict[str, Dimension]]  # by algorithm, then by hyperparameter
    named: tuple[str, ...] = ()  # the algorithms that the user listed
    changes: tuple[object, ...] = ()  # the entries that the user gave

    @property
    def may_split_exactly(self) -> bool:
        return any("max_bins" in dimensions for dimensions in self.dimensions.values())

    def for_table(self, facts: Mapping[str, object]) -> Space:
        """Without the registered learners that have no estimator for its task."""
        task = facts["task"]
        for name, dimensions in self.dimensions.items():
            if ALGORITHMS[name].losses:
                _check_losses(name, dimensions.get("loss"), facts)
        names = [name for name in self.dimensions if task in ALGORITHMS[name].families]
        able = {name: self.dimensions[name] for name in names}
        if not able:
            raise InputError(f"None of the algorithms {listed(self.dimensions)} does {task}.")
        return replace(self, dimensions=able)

    def for_constraints(self) -> Space:
        """Only the learners that can be monotone, with the settings that this takes."""
        able = [name for name, each in ALGORITHMS.items() if each.monotone_settings is not None]
        dimensions = {}
        for name in filter(able.__contains__, self.dimensions):
            own = dict(self.dimensions[name])
            fixed = dict.fromkeys(_MIX_FEATURES & own.keys()) | dict(
                ALGORITHMS[name].monotone_settings or {}
            )
            dimensions[name] = own | {
                key: Choices(when={}, values=(each,)) for key, each in fixed.items()
            }
        if not dimensions:
            raise InputError(
                f"{listed(self.dimensions)} cannot promise monotone. {listed(able)} can."
            )
        if unable := [name for name in self.named if name not in able]:
            warn(f"{listed(unable)} cannot promise monotone, and is left out.")
        return replace(self, dimensions=dimensions)

    def suggest(self, trial: Trial, facts: Mapping[str, object]) -> Config:
        algorithm = trial.suggest_categorical("algorithm", list(self.dimensions))
        params: dict[str, Any] = {}
        for name, dimension in self.dimensions[algorithm].items():
            if dimension.applies({**facts, **params}):
                # Optuna wants one distribution per name, so each algorithm has its own names.
                params[name] = dimension.suggest(trial, f"{algorithm}.{name}")
        return Config.of(algorithm, _suited_to_metric(algorithm, facts) | params)

    def admits(self, asked: Mapping[str, Any]) -> bool:
        """Whether a trial with these Optuna parameters can be one of this space."""
        if (own := self.dimensions.get(asked["algorithm"])) is None:
            return False
        values = {name.partition(".")[2]: value for name, value in asked.items() if "." in name}
        return all(
            name in own and own[name].nearest(value) == [value]
            for name, value in values.items()
            if value is not None and name != "crosses"  # a lone linear model has lost them
        )

    def range_of(self, algorithm: str, name: str) -> Range | None:
        dimension = self.dimensions.get(algorithm, {}).get(name)
        return dimension if isinstance(dimension, Range) else None

    def portfolio(
        self, task: str, n_rows: int, facts: Mapping[str, object] | None = None
    ) -> list[dict[str, Any]]:
        """The opening configurations as Optuna parameters, moved into this space's ranges."""
        learned = packaged("portfolio")
        order = learned["order"][task]["small" if n_rows < learned["large_from_rows"] else "large"]
        configs = [learned["config"][name] for name in order]
        firsts = {config["algorithm"]: config for config in reversed(configs)}
        openers = packaged("openers")
        # Algorithms that were asked for, or that the portfolio does not know, get an early turn.
        configs[1:1] = [
            (openers.get(name) if name in self.named else None)
            or firsts.get(name, {"algorithm": name})
            for name in self.dimensions
            if name in self.named or name not in firsts
        ]
        if facts and facts["has_few_rows_per_feature"]:
            configs.insert(1, openers["few_rows_per_feature"])
        initial_trials: list[dict[str, Any]] = []
        for config in configs:
            algorithm = config["algorithm"]
            initial = {"algorithm": algorithm}
            for name, dimension in self.dimensions.get(algorithm, {}).items():
                for nearest in dimension.nearest(config.get(name)):
                    initial[f"{algorithm}.{name}"] = nearest
            if algorithm in self.dimensions and initial not in initial_trials:
                initial_trials.append(initial)
        # The portfolio was learned on squared errors, without time order. So it takes turns at the
        # losses, and at doing without the trend, which misleads where a level returns to its mean.
        for turn, initial in enumerate(initial_trials):
            if (detrend := f"{initial['algorithm']}.detrend") in initial:
                initial[detrend] = turn % 3 != 2
            losses = self.dimensions[initial["algorithm"]].get("loss")
            if isinstance(losses, Choices) and len(losses.values) > 1:
                initial[f"{initial['algorithm']}.loss"] = losses.in_turn(turn)
        return initial_trials


def _check_losses(algorithm: str, losses: Dimension | None, facts: Mapping[str, object]) -> None:
    """The learner would ignore a loss of the other task, but the leaderboard would show it."""
    if not isinstance(losses, Choices) or not losses.may_apply(facts):
        return
    for loss in losses.values:
        if (task := "classification" if loss == "log_loss" else "regression") != facts["task"]:
            raise InputError(
                f"{algorithm}.loss {loss!r} is for {task}, but the task is {facts['task']}. "
                f'Leave it out, or add when = {{ task = "{task}" }}.'
            )


def _suited_to_metric(algorithm: str, facts: Mapping[str, object]) -> dict[str, Any]:
    """Unless the space says otherwise: the metric's own loss, or ratios on the logarithm."""
    if (power := facts.get("metric_power")) and "tweedie" in ALGORITHMS[algorithm].losses:
        named = [{"loss": name} for name, each in POWERS.items() if each == power]
        return named[0] if named else {"loss": "tweedie", "power": power}
    if facts.get("metric_loss") == "pinball" and "quantile" in ALGORITHMS[algorithm].losses:
        return {"loss": "quantile", "quantile": facts["metric_quantile"]}
    transform = _TRANSFORMS.get(facts.get("metric_loss"))
    is_suited = transform and not facts.get("has_negative_target")
    return {"target_transform": transform} if is_suited else {}


def load_space(algorithms: Iterable[str] | None = None, overrides: Any = None) -> Space:
    """The packaged space for these algorithms, with the user's entries in place of its own."""
    overrides = _read_overrides(overrides)
    is_named = algorithms is not None
    if algorithms is None:
        usual = [name for name, each in ALGORITHMS.items() if not each.only_when_named]
        algorithms = [name for name in ALGORITHMS if name in usual or name in overrides]
    names = [algorithms] if isinstance(algorithms, str) else list(algorithms)
    if not names:
        raise InputError("algorithms is empty. Name at least one, or leave it out for all.")
    read = {}
    for name in [*names, *overrides]:  # overrides for one that is left out are checked all the same
        if name not in ALGORITHMS:
            raise unknown_name("algorithm", name, ALGORITHMS)
        read[name] = read_dimensions(name, ALGORITHMS[name], overrides.get(name, {}))
        if names == ["linear"] and "crosses" not in overrides.get(name, {}):
            read[name].pop("crosses", None)  # they would take over the columns' own coefficients
    changes = tuple((name, key, read[name][key]) for name in overrides for key in overrides[name])
    return Space(
        {name: read[name] for name in ALGORITHMS if name in names}, tuple(names) * is_named, changes
    )


def read_dimensions(name: str, algorithm: LearnerSpec, overrides: Any) -> dict[str, Dimension]:
    if not isinstance(overrides, Mapping):
        raise InputError(f"search_space: {name} must be a table of hyperparameters.")
    allowed = {**allowed_values(FeatureSettings), **algorithm.allowed}
    declared = packaged(name) if algorithm.space is None else algorithm.space
    dimensions: dict[str, Dimension] = {}
    for key, entry in {**declared, **overrides}.items():
        if key not in allowed:
            raise unknown_name(f"{name} hyperparameter", key, allowed)
        conditions = FACTS | {earlier: allowed[earlier] for earlier in dimensions}
        dimensions[key] = read_dimension(f"{name}.{key}", entry, allowed[key], conditions)
    return dimensions


@cache
def packaged(name: str) -> Mapping[str, Any]:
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
