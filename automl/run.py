"""A run, stage by stage: pose the problem, search, combine, and say what came of it."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

from automl.analysis.doubts import doubt_duplicates, doubt_leaks, doubt_skill
from automl.analysis.hidden_structure import doubt_random_folds
from automl.analysis.intervals import ErrorSize, fit_error_size, residual_quantiles
from automl.arrays import Floats, Rows
from automl.contents import Circumstances, Contents
from automl.data.dataset import Dataset
from automl.ensemble.decision import fit_decision
from automl.ensemble.second_layer import PREFIX
from automl.ensemble.selection import kinds_to_build
from automl.errors import warn
from automl.features.shared import Features
from automl.learners.warmup import warm_up
from automl.memory import MemoryBudget, size_of
from automl.metrics import Measure
from automl.options import Options, choose_measure
from automl.posing import Scale, choose_scale, identify, pose_problem
from automl.report.progress import Display, search_status
from automl.report.summary import COMPILING, describe_choice, describe_problem, describe_validation
from automl.search.config import Config
from automl.search.finale import Finale, finish
from automl.search.history import History
from automl.search.latency import Latency, milliseconds_for
from automl.search.layers import Upper, pose_second_layer, second_layer_strategy
from automl.search.problem import Problem
from automl.search.run_folder import RunFolder, open_run_folder
from automl.search.schedule import Search, Strategy
from automl.search.workers import Workers, count_slots
from automl.stopping import Deadline

_SHARE_FOR_FIRST_LAYER = 0.72
_SHARE_FOR_DOUBTS = 0.15
_SECONDS_AFTER_INTERRUPT = 0.8


@dataclass(frozen=True, eq=False)
class Run:
    """What only the process that fitted a model knows of it."""

    measure: Measure
    study: optuna.Study
    unseen_predictions: dict[str, Floats]  # for each row of `data`
    configs: dict[str, Config]
    data: Dataset
    rows: Rows  # of the user's table, if `data` is a sample of it
    n_rows: int
    problem: Problem


def run(
    data: Dataset, options: Options, deadline: Deadline, display: Display, warnings: list[str]
) -> tuple[Contents, Run]:
    """`warnings` is the list that `warn` is filling."""
    measure, n_rows = (
        choose_measure(options.metric, data.target),
        data.table.n_rows - data.n_validation,
    )
    kinds = kinds_to_build(options.ensemble, measure, len(data.target.classes))
    memory, n_slots = MemoryBudget.for_table(size_of(data.table)), count_slots(options.n_jobs)
    # Trials supply the parallelism, and sums in BLAS would depend on its number of threads.
    with ExitStack() as stack, threadpool_limits(1):
        folder = None
        if options.run_dir is not None:
            identity = identify(data, options, measure)
            folder = stack.enter_context(
                open_run_folder(Path(options.run_dir), identity, overwrite=options.overwrite)
            )
        earlier = folder.decided if folder else {}
        scale = (
            Scale(*earlier["scale"]) if earlier else choose_scale(data, options, memory, n_slots)
        )
        deadline.postpone(
            warm_up(lambda: display.say(COMPILING), exact=options.space.may_split_exactly)
        )
        data, rows, problem = pose_problem(data, options, measure, scale, memory)
        for line in describe_problem(data, measure, problem.plan):
            display.say(line)
        _doubt_data(data, problem, deadline)
        seconds_preparing = deadline.seconds_spent

        first_budget = earlier.get("budget", options.budget)
        if folder:
            folder.begin(problem, {"scale": scale, "budget": first_budget})
            if folder.records:
                display.say(f"Resuming after {len(folder.records)} trials.")
        stages = _Stages(options, deadline, display, memory, n_slots)
        strategy = _strategy(problem, options, may_end_early=options.budget <= first_budget)
        search = stages.search(
            problem, strategy, _SHARE_FOR_FIRST_LAYER if scale.has_second_layer else 1.0, folder
        )
        upper = stages.second_layer(problem, search) if scale.has_second_layer else None
        finale, error_size = stages.conclude(data, problem, search.history, upper, kinds)

    results, judged = finale.results, problem.plan.judged
    doubt_skill(finale.unseen[results.selected][judged], data.truth.take(judged), measure)
    _warn_of_ending(stages.was_interrupted, options.budget, deadline, seconds_preparing)
    display.say(
        f"Selected {describe_choice(results, measure.name)}. Trials: {search.history.n_trials}."
    )
    circumstances = Circumstances(
        n_rows=len(data.rows),
        class_counts=tuple(np.bincount(data.truth.labels[data.rows]).tolist())
        if len(data.truth.classes)
        else (),
        baseline=_baseline(problem),
        validation=describe_validation(data, problem.plan),
        warnings=tuple(dict.fromkeys(warnings)),
        stop_reason="interrupted" if stages.was_interrupted else search.stop_reason,
        seconds=deadline.seconds_spent,
        given=options.given,
        column_types={str(name): kind for name, kind in options.column_types.items()},
        max_latency_ms=options.max_latency_ms,
        seed=scale.seed,
        n_jobs=int(options.n_jobs or 1),
    )
    assert problem.features.binner is not None
    contents = Contents(
        data.schema,
        data.target,
        problem.features.binner,
        results,
        error_size,
        measure.name,
        measure.greater_is_better,
        circumstances,
    )
    configs = search.history.configs | (upper.history.configs if upper else {})
    # Without its caches, which would stay in memory for as long as the model.
    problem = replace(
        problem, features=Features(problem.features.columns, problem.features.binner, room=0)
    )
    return contents, Run(measure, search.study, finale.unseen, configs, data, rows, n_rows, problem)


@dataclass
class _Stages:
    options: Options
    deadline: Deadline
    display: Display
    memory: MemoryBudget
    n_slots: int
    was_interrupted: bool = False

    def search(
        self,
        problem: Problem,
        strategy: Strategy,
        share: float,
        folder: RunFolder | None = None,
        prefix: str = "",
    ) -> Search:
        with Workers(problem, self.n_slots) as workers:
            self.deadline.postpone(workers.seconds_compiling)
            deadline = self.deadline.portion(share, folder.seconds_spent if folder else 0.0)
            search = Search(problem, strategy, deadline, self.memory, folder, prefix)

            def report(history: History) -> None:
                limits = deadline.seconds_left, self.options.budget * share, strategy.max_trials
                self.display.update(*search_status(history, problem.measure.name, *limits))

            search.run(workers, report)
        self.was_interrupted |= search.stop_reason == "interrupted"
        return search

    def second_layer(self, problem: Problem, below: Search) -> Upper | None:
        if self.was_interrupted:
            return None
        try:
            layer, posed = pose_second_layer(problem, below.history, self.memory)
            strategy = second_layer_strategy(posed, self.options.recipe and self.options.recipe[1])
            return Upper(layer, posed, self.search(posed, strategy, 1.0, prefix=PREFIX).history)
        except KeyboardInterrupt:
            self.was_interrupted = True
        except Exception as cause:
            warn(f"The second layer failed, and the model does without it: {cause}")
        return None

    def conclude(
        self,
        data: Dataset,
        problem: Problem,
        history: History,
        upper: Upper | None,
        kinds: list[str],
    ) -> tuple[Finale, ErrorSize | None]:
        deadline = Deadline(_SECONDS_AFTER_INTERRUPT) if self.was_interrupted else self.deadline
        try:
            latency = None
            if (limit := self.options.max_latency_ms) is not None:
                latency = Latency(limit, *milliseconds_for(data, problem))
            finale = finish(problem, history, upper, kinds, deadline.share(0.9), latency)
            return (
                (finale, None)
                if len(data.truth.classes)
                else _with_intervals(finale, problem, deadline)
            )
        except KeyboardInterrupt:
            if self.was_interrupted:
                raise
            self.was_interrupted = True
            return self.conclude(data, problem, history, upper, kinds)


def _strategy(problem: Problem, options: Options, *, may_end_early: bool) -> Strategy:
    space = options.space.for_task(problem.facts["task"])
    if options.recipe:
        return Strategy.repeating(options.recipe[0], space)
    openers = (
        space.portfolio(problem.task, len(problem.plan.folds[-1].training))
        if options.portfolio
        else []
    )
    return Strategy(space, openers, options.sampler, options.max_trials, may_end_early)


def _doubt_data(data: Dataset, problem: Problem, deadline: Deadline) -> None:
    doubt_leaks(data)
    doubt_duplicates(data)
    if data.truth.structure.is_plain and not problem.plan.is_given:
        doubt_random_folds(data, problem, deadline.share(_SHARE_FOR_DOUBTS))


def _with_intervals(
    finale: Finale, problem: Problem, deadline: Deadline
) -> tuple[Finale, ErrorSize | None]:
    results, predictions = finale.results, finale.unseen[finale.results.selected]
    error_size, rows, sizes = fit_error_size(
        problem.features, problem.truth, problem.plan.judged, predictions, deadline
    )
    truth = problem.truth.take(rows)
    assessments = {
        name: replace(
            each, residual_quantiles=residual_quantiles(finale.unseen[name][rows], truth, sizes)
        )
        for name, each in results.assessments.items()
    }
    return finale._replace(results=replace(results, assessments=assessments)), error_size


def _baseline(problem: Problem) -> float:
    truth, measure = problem.truth.take(problem.plan.judged), problem.measure
    guess = np.tile(problem.best_guess, (len(truth.values), 1))
    if measure.loss == "absolute_error":
        guess[:] = np.median(truth.values)
    try:
        return fit_decision(guess, truth, measure).score(measure, truth, guess)
    except Exception:  # a user's metric may refuse a constant prediction
        return np.nan


def _warn_of_ending(
    was_interrupted: bool, budget: float, deadline: Deadline, seconds_preparing: float
) -> None:
    if was_interrupted:
        warn("The search was interrupted. This is the best model so far.")
    elif -deadline.seconds_left > max(1.0, 0.05 * budget):
        warn(
            f"The fit took {deadline.seconds_spent:.1f} s of a budget of {budget:g} s. Reading and "
            f"preparing the table took {seconds_preparing:.1f} s, and one model is always finished."
        )
