"""Fitting a model's members on other rows, without a search."""

from typing import Any

from automl._core.deadline import Deadline
from automl._core.errors import InputError, collecting_warnings, listed
from automl.data.dataset import Roles, read_training_data
from automl.data.frames import as_source
from automl.ensemble.second_layer import in_second_layer
from automl.ensemble.selection import KINDS, SINGLE
from automl.learners.external import ExternalModel
from automl.learners.registry import ALGORITHMS
from automl.metrics.scorers import Metric, Scorer
from automl.model.fitted import FittedModel
from automl.report.progress import open_display
from automl.search.run_state import Run
from automl.search.space.config import Config
from automl.search.space.search_space import load_space
from automl.training.options import Options
from automl.training.stages import run


def configs_of(fitted: FittedModel, known: dict[str, Config]) -> dict[str, Config]:
    """Of the selected model's members. A loaded model has them from its leaderboard."""
    results = fitted.results
    entries = {entry.model: entry for entry in results.entries}
    members = results.members_of([results.selected])
    needed = {entries[name].algorithm for name in members if name not in known}
    if unknown := needed - set(ALGORITHMS):
        raise InputError(f"Register {listed(sorted(unknown))} first.")

    def stored_config(name: str) -> Config:
        params, predictor = entries[name].params, results.members[name].pipelines[0].predictor
        if isinstance(predictor, ExternalModel):  # the leaderboard has a tuple, say, only as text
            own = predictor.estimator.get_params()
            params = {key: own.get(key, value) for key, value in params.items()}
        return Config.of(entries[name].algorithm, params)

    return {name: known.get(name) or stored_config(name) for name in members}


def refit(
    fitted: FittedModel,
    configs: dict[str, Config],
    X: Any,
    given: dict[str, Any],
    metric: Metric | Scorer,
    *,
    verbose: bool,
) -> tuple[FittedModel, Run]:
    """`given` has what the caller passed. The rest is as in the first fit."""
    before, target, source = fitted.metadata, fitted.target, as_source(X)
    given = {name: value for name, value in given.items() if value is not None}
    # What was given as values, and not by a column's name, is remembered only as "".
    remembered = {name: value for name, value in before.given.items() if value != ""}
    if lacking := [name for name in before.given if name not in remembered | given]:
        raise InputError(
            f"The first fit was given {listed(lacking)}, which refit needs for the new rows too."
        )
    given = {"y": target.name} | remembered | given
    cv, selected = given.pop("cv", None), fitted.results.selected
    layers = [
        [each for name, each in configs.items() if in_second_layer(name) == is_upper]
        for is_upper in (False, True)
    ]
    options = Options(
        roles=Roles(**given),
        space=load_space(),
        metric=metric,
        column_types=before.column_types,
        cv=cv,
        max_trials=len(layers[0]),
        ensemble="multilayer" if layers[1] else selected if selected in KINDS else SINGLE,
        max_latency_ms=before.max_latency_ms,
        n_jobs=before.n_jobs,
        random_state=before.seed,
        fixed_configs=(layers[0], layers[1]),
    )
    with collecting_warnings() as warnings, open_display(verbose=verbose) as display:
        like = fitted.schema, target
        data = read_training_data(source, options.roles, task=target.task.family, like=like)
        return run(data, options, Deadline(), display, warnings)
