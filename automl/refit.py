"""Fitting a model's recipe on other rows, without a search."""

from typing import Any

from automl.contents import Contents
from automl.data.dataset import Roles, read_training_data
from automl.data.frames import as_source
from automl.ensemble.second_layer import PREFIX
from automl.ensemble.selection import KINDS, SINGLE
from automl.errors import InputError, collecting_warnings, listed
from automl.learners.foreign import ForeignModel
from automl.learners.registry import ALGORITHMS
from automl.metrics import Measure, Metric
from automl.options import Options
from automl.report.progress import open_display
from automl.run import Run, run
from automl.search.config import Config
from automl.search.space import load_space
from automl.stopping import Deadline


def configs_of(contents: Contents, known: dict[str, Config]) -> dict[str, Config]:
    """Of the selected model's members. A loaded model has them from its leaderboard."""
    results = contents.results
    entries = {entry.model: entry for entry in results.entries}
    members = results.members_of([results.selected])
    needed = {entries[name].algorithm for name in members if name not in known}
    if unknown := needed - set(ALGORITHMS):
        raise InputError(f"Register {listed(sorted(unknown))} first.")

    def stored_config(name: str) -> Config:
        params, predictor = entries[name].params, results.members[name].pipelines[0].predictor
        if isinstance(predictor, ForeignModel):  # the leaderboard has a tuple, say, only as text
            own = predictor.estimator.get_params()
            params = {key: own.get(key, value) for key, value in params.items()}
        return Config.of(entries[name].algorithm, params)

    return {name: known.get(name) or stored_config(name) for name in members}


def refit(
    contents: Contents,
    configs: dict[str, Config],
    X: Any,
    given: dict[str, Any],
    metric: Metric | Measure,
    *,
    verbose: bool,
) -> tuple[Contents, Run]:
    """`given` has what the caller passed. The rest is as in the first fit."""
    before, target, source = contents.circumstances, contents.target, as_source(X)
    given = {name: value for name, value in given.items() if value is not None}
    # What was given as values, and not by a column's name, is remembered only as "".
    remembered = {name: value for name, value in before.given.items() if value != ""}
    if lacking := [name for name in before.given if name not in remembered | given]:
        raise InputError(
            f"The first fit was given {listed(lacking)}, which refit needs for the new rows too."
        )
    given = {"y": target.name} | remembered | given
    cv, selected = given.pop("cv", None), contents.results.selected
    layers = [
        [each for name, each in configs.items() if name.startswith(PREFIX) == is_upper]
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
        recipe=(layers[0], layers[1]),
    )
    with collecting_warnings() as warnings, open_display(verbose=verbose) as display:
        data = read_training_data(
            source,
            options.roles,
            task="regression" if target.task == "regression" else "classification",
            like=(contents.schema, target),
        )
        return run(data, options, Deadline(), display, warnings)
