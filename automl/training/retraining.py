"""Putting the copies that were fitted on all rows in the place of the folds' models."""

from dataclasses import replace

from automl._core.deadline import Deadline
from automl.ensemble.second_layer import in_second_layer
from automl.model.results import Entry, Results
from automl.search.history import History
from automl.search.problem import Problem
from automl.search.retraining import fit_copies, plan_copies


def retrain(
    results: Results, problem: Problem, history: History, n_threads: int, deadline: Deadline
) -> Results:
    """Weights, calibration and scores stay: a copy errs much as a fold's model does."""
    shares = results.selected_combination.shares
    if layer := results.second_layer:  # its inputs count through it
        upper = sum(share for name, share in shares.items() if in_second_layer(name))
        for name in layer.inputs:
            shares[name] = shares.get(name, 0) + upper / len(layer.inputs)
    is_timed = deadline.seconds_left < float("inf")
    if not (copies := plan_copies(problem, history, shares, results.members, is_timed=is_timed)):
        return results
    fitted = fit_copies(problem, copies, n_threads, deadline)
    members = {name: replace(results.members[name], pipelines=fitted[name]) for name in fitted}
    times = {entry.model: entry.predict_ms for entry in results.entries}
    saved = {
        name: times[name] * (1 - len(fitted[name]) / len(results.members[name].pipelines))
        for name in fitted
    }

    def retimed(entry: Entry) -> Entry:
        used = results.members_of([entry.model]) if entry.model in results.combinations else []
        return replace(
            entry, predict_ms=entry.predict_ms - sum(saved.get(each, 0) for each in used)
        )

    entries = tuple(map(retimed, results.entries))
    return replace(results, members=results.members | members, entries=entries)
