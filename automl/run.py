"""A run, stage by stage: pose the problem, search, combine, and say what came of it."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

from automl.analysis.baseline import baseline_predictions, baseline_score
from automl.analysis.doubts import doubt_duplicates, doubt_leaks, has_skill
from automl.analysis.hidden_structure import doubt_random_folds
from automl.analysis.intervals import ErrorSize, fit_error_size, residual_quantiles
from automl.arrays import Floats, Rows
from automl.contents import Circumstances, Contents
from automl.data.dataset import Dataset
from automl.ensemble.second_layer import PREFIX
from automl.ensemble.selection import kinds_to_build
from automl.errors import warn
from automl.features.shared import Features
from automl.learners.warmup import warm_up
from automl.memory import MemoryBudget, size_of
from automl.metrics import Measure
from automl.options import Options, choose_measure
from automl.posing import Scale, choose_scale, examine_metric, pose_problem, with_folds
from automl.report.progress import Display, search_status
from automl.report.summary import COMPILING, describe_choice, describe_problem, describe_validation
from automl.search.config import Config
from automl.search.finale import Finale, finish
from automl.search.history import History
from automl.search.identity import identify, upgraded_identity
from automl.search.latency import Latency
from automl.search.layers import Upper, pose_second_layer, second_layer_strategy
from automl.search.problem import Problem
from automl.search.run_folder import RunFolder, open_run_folder
from automl.search.schedule import Search
from automl.search.strategy import Strategy
from automl.search.study import check_sampler, enumerates
from automl.search.workers import Workers, count_slots
from automl.stopping import Deadline

_SHARE_FOR_FIRST_LAYER = 0.8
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
    given = options.given
    data, options = with_folds(data, options)
    data, measure = examine_metric(data, choose_measure(options.metric, data.target))
    n_rows = data.table.n_rows - data.n_validation
    kinds = kinds_to_build(options.ensemble, measure, len(data.target.classes))
    memory, n_slots = MemoryBudget.for_table(size_of(data.table)), count_slots(options.n_jobs)
    stages = _Stages(options, deadline, display, memory, n_slots)
    # Trials supply the parallelism, and sums in BLAS would depend on its number of threads.
    with _run_folder(data, options, measure) as folder, threadpool_limits(1):
        earlier = folder.decided if folder else {}
        scale = (
            Scale(*earlier["scale"]) if earlier else choose_scale(data, options, memory, n_slots)
        )
        stages.compile()
        data, rows, problem = pose_problem(data, options, measure, scale, memory)
        stages.introduce(data, problem)
        search = stages.first_layer(problem, scale, folder)
        upper = stages.second_layer(problem, search) if scale.has_second_layer else None
        finale, error_size = stages.conclude(data, problem, search.history, upper, kinds)
    circumstances = stages.sum_up(data, problem, finale, search, given, warnings)

    columns, binner = problem.features.columns, problem.features.binner
    assert binner is not None
    contents = Contents(
        data.schema,
        data.target,
        binner,
        finale.results,
        error_size,
        measure.name,
        measure.greater_is_better,
        circumstances,
    )
    configs = search.history.configs | (upper.history.configs if upper else {})
    # Without its caches, which would stay in memory for as long as the model.
    problem = replace(problem, features=Features(columns, binner, room=0))
    return contents, Run(measure, search.study, finale.unseen, configs, data, rows, n_rows, problem)


def _run_folder(
    data: Dataset, options: Options, measure: Measure
) -> AbstractContextManager[RunFolder | None]:
    if options.run_dir is None:
        return nullcontext()
    identity = identify(data, options, measure)
    upgrade = partial(upgraded_identity, data=data, options=options, measure=measure)
    return open_run_folder(Path(options.run_dir), identity, upgrade, overwrite=options.overwrite)


@dataclass
class _Stages:
    options: Options
    deadline: Deadline
    display: Display
    memory: MemoryBudget
    n_slots: int
    was_interrupted: bool = False
    seconds_preparing: float = 0.0

    def compile(self) -> None:
        exact = self.options.space.may_split_exactly
        self.deadline.postpone(warm_up(lambda: self.display.say(COMPILING), exact=exact))

    def introduce(self, data: Dataset, problem: Problem) -> None:
        for line in describe_problem(data, problem.measure, problem.plan):
            self.display.say(line)
        doubt_leaks(data)
        doubt_duplicates(data)
        if data.truth.structure.is_plain and not problem.plan.is_given:
            doubt_random_folds(data, problem, self.deadline.share(_SHARE_FOR_DOUBTS))
        self.seconds_preparing = self.deadline.seconds_spent

    def first_layer(self, problem: Problem, scale: Scale, folder: RunFolder | None) -> Search:
        budget = first_budget = self.options.budget
        if folder:
            first_budget = folder.decided.get("budget", budget)
        strategy = _strategy(problem, self.options, may_end_early=budget <= first_budget)
        if folder:
            folder.begin(problem, {"scale": scale, "budget": first_budget})
            if folder.records:
                self.display.say(f"Resuming after {len(folder.records)} trials.")
        share = _SHARE_FOR_FIRST_LAYER if scale.has_second_layer else 1.0
        return self._search(problem, strategy, share, folder)

    def second_layer(self, problem: Problem, below: Search) -> Upper | None:
        if self.was_interrupted:
            return None
        try:
            layer, posed = pose_second_layer(problem, below.history, self.memory)
            strategy = second_layer_strategy(posed, self.options.recipe and self.options.recipe[1])
            return Upper(layer, posed, self._search(posed, strategy, 1.0, prefix=PREFIX).history)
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
            limit = self.options.max_latency_ms
            latency = None if limit is None else Latency.measure(limit, data, problem)
            finale = finish(problem, history, upper, kinds, deadline.share(0.9), latency)
            if len(data.truth.classes):
                return finale, None
            return _with_intervals(finale, problem, deadline)
        except KeyboardInterrupt:
            if self.was_interrupted:
                raise
            self.was_interrupted = True
            return self.conclude(data, problem, history, upper, kinds)

    def sum_up(
        self,
        data: Dataset,
        problem: Problem,
        finale: Finale,
        search: Search,
        given: dict[str, str | int],
        warnings: list[str],
    ) -> Circumstances:
        results, judged, measure = (
            finale.results,
            problem.truth.take(problem.plan.judged),
            problem.measure,
        )
        baseline = baseline_predictions(problem)
        is_skilled = has_skill(
            finale.unseen[results.selected][problem.plan.judged], baseline, judged, measure
        )
        swapped = replace(judged, positive=1 - judged.positive)
        budget, deadline = self.options.budget, self.deadline
        if self.was_interrupted:
            warn("The search was interrupted. This is the best model so far.")
        elif -deadline.seconds_left > max(1.0, 0.05 * budget):
            warn(
                f"The fit took {deadline.seconds_spent:.1f} s of a budget of {budget:g} s. "
                f"Reading and preparing the table took {self.seconds_preparing:.1f} s, "
                "and one model is always finished."
            )
        choice = describe_choice(results, measure.name)
        self.display.say(f"Selected {choice}. Trials: {search.history.n_trials}.")
        truth, options = data.truth, self.options
        class_counts = np.bincount(truth.labels[data.rows]).tolist() if len(truth.classes) else []
        return Circumstances(
            n_rows=len(data.rows),
            class_counts=tuple(class_counts),
            baseline=baseline_score(baseline, judged, measure),
            baseline_for_the_other_class=baseline_score(baseline, swapped, measure)
            if results.for_the_other_class
            else np.nan,
            has_skill=is_skilled,
            validation=describe_validation(data, problem.plan),
            warnings=tuple(dict.fromkeys(warnings)),
            stop_reason="interrupted" if self.was_interrupted else search.stop_reason,
            seconds=self.deadline.seconds_spent,
            given=given,
            column_types={str(name): kind for name, kind in options.column_types.items()},
            max_latency_ms=options.max_latency_ms,
            seed=problem.seed,
            n_jobs=int(options.n_jobs or 1),
        )

    def _search(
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


def _strategy(problem: Problem, options: Options, *, may_end_early: bool) -> Strategy:
    space = options.space.for_table(problem.facts)
    if options.recipe:
        return Strategy.repeating(options.recipe[0], space)
    n_rows = len(problem.plan.folds[-1].training)
    if options.sampler:
        check_sampler(options.sampler, space, problem)
    if enumerates(options.sampler):  # it says what is tried, and when that is done
        return Strategy(space, [], options.sampler, options.max_trials, may_end_early=False)
    openers = space.portfolio(problem.task, n_rows, problem.facts) if options.portfolio else []
    return Strategy(space, openers, options.sampler, options.max_trials, may_end_early)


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
