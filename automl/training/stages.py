"""A run, stage by stage: set up the problem, search, build the ensembles, retrain, sum up."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from automl._core.deadline import Deadline
from automl._core.errors import warn
from automl._core.machine import one_blas_thread
from automl._core.memory import MemoryBudget, size_of
from automl._core.version import VERSION
from automl.data.dataset import Dataset
from automl.diagnostics.baseline import baseline_predictions, baseline_score
from automl.diagnostics.data_checks import check_duplicates, check_leaks, has_skill
from automl.diagnostics.hidden_structure import check_random_folds
from automl.ensemble.second_layer import PREFIX
from automl.ensemble.selection import kinds_to_build
from automl.features.shared import Features
from automl.learners.warmup import warm_up
from automl.metrics.scorers import Scorer
from automl.model.fitted import FitMetadata, FittedModel
from automl.model.quantiles import ErrorModel
from automl.model.results import Results
from automl.model.summary import TableSummary
from automl.report.progress import Display, search_status
from automl.report.summary import COMPILING, describe_choice, describe_problem, describe_validation
from automl.search.backends.workers import Workers, count_slots
from automl.search.history import History
from automl.search.loop import Search
from automl.search.problem import Problem
from automl.search.run_folder import RunFolder, open_run_folder
from automl.search.run_state import Run
from automl.search.strategy import Strategy
from automl.search.study import check_sampler, enumerates
from automl.training.ensembling import FinalModels, build_final_models
from automl.training.latency import Latency
from automl.training.options import Options, choose_scorer
from automl.training.quantiles import with_quantiles
from automl.training.retraining import retrain
from automl.training.run_identity import fingerprint, identify, upgraded_identity
from automl.training.second_layer import (
    SecondLayerSearch,
    second_layer_strategy,
    set_up_second_layer,
)
from automl.training.setup import Scale, choose_scale, examine_metric, set_up_problem, with_folds

_SHARE_FOR_CHECKS = 0.15
_SHARE_FOR_RETRAINING = 0.98  # of what the ensembles leave
_SECONDS_AFTER_INTERRUPT = 0.8


def run(
    data: Dataset, options: Options, deadline: Deadline, display: Display, warnings: list[str]
) -> tuple[FittedModel, Run]:
    """`warnings` is the list that `warn` is filling."""
    given = options.given
    if (exposure := data.target.exposure) and exposure.was_in_the_table:
        given["exposure"] = exposure.name
    data, options = with_folds(data, options)
    data, scorer = examine_metric(data, choose_scorer(options.metric, data))
    n_rows = data.table.n_rows - data.n_validation
    if data.schema.constrained:
        options = options.for_constraints()
    kinds = kinds_to_build(options.ensemble, scorer, data.targets)
    n_slots = count_slots(options.n_jobs)
    memory = MemoryBudget.for_run(size_of(data.table), options.budget, n_slots)
    stages = _Stages(options, deadline, display, memory, n_slots)
    # Trials supply the parallelism, and sums in BLAS would depend on its number of threads.
    with _run_folder(data, options, scorer) as folder, one_blas_thread():
        earlier = folder.decided if folder else {}
        scale = (
            Scale(*earlier["scale"]) if earlier else choose_scale(data, options, memory, n_slots)
        )
        stages.compile()
        data, rows, problem = set_up_problem(data, options, scorer, scale, memory)
        stages.check_data(data, problem)
        amounts = data.targets.totals(np.ones((data.table.n_rows, 1)))[:, 0]
        training_rows = data.rows[data.rows < data.table.n_rows - data.n_validation]
        summary = TableSummary.of(data.schema, data.table, training_rows, amounts)
        search = stages.first_layer(problem, scale, folder)
        upper = stages.second_layer(problem, search) if scale.has_second_layer else None
        final, error_model = stages.build_ensembles(data, problem, search, upper, kinds)
        results = stages.retrain(problem, search, final.results)
    metadata = stages.make_metadata(data, problem, final, search, given, warnings)

    columns, binner = problem.features.columns, problem.features.binner
    assert binner is not None
    parts = data.schema, data.target, binner, results, error_model
    fitted = FittedModel(*parts, scorer.name, scorer.greater_is_better, metadata, summary)
    configs = search.history.configs | (upper.history.configs if upper else {})
    # Without its caches, which would stay in memory for as long as the model.
    problem = replace(problem, features=Features(columns, binner, room=0))
    validated = final.oof_predictions, final.results.members
    return fitted, Run(scorer, search.study, *validated, configs, data, rows, n_rows, problem)


def _run_folder(
    data: Dataset, options: Options, scorer: Scorer
) -> AbstractContextManager[RunFolder | None]:
    if options.run_dir is None:
        return nullcontext()
    identity = identify(data, options, scorer)
    upgrade = partial(upgraded_identity, data=data, options=options, scorer=scorer)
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
    fingerprint: str = ""

    def compile(self) -> None:
        space, announce = self.options.space, partial(self.display.say, COMPILING)
        self.deadline.postpone(warm_up(announce, space.dimensions, exact=space.may_split_exactly))

    def check_data(self, data: Dataset, problem: Problem) -> None:
        for line in describe_problem(data, problem.scorer, problem.plan):
            self.display.say(line)
        self.fingerprint = fingerprint(data)
        check_leaks(data)
        check_duplicates(data)
        if data.targets.structure.is_plain and not problem.plan.is_given:
            check_random_folds(data, problem, self.deadline.share(_SHARE_FOR_CHECKS))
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
        share = 1 - scale.layer_share * scale.has_second_layer
        return self._search(problem, strategy, share, folder)

    def second_layer(self, problem: Problem, below: Search) -> SecondLayerSearch | None:
        if self.was_interrupted:
            return None
        try:
            layer, upper_problem = set_up_second_layer(problem, below.history, self.memory)
            configs = self.options.fixed_configs and self.options.fixed_configs[1]
            strategy = second_layer_strategy(upper_problem, configs)
            share = 1 - below.limits.seconds_for_retraining / self.options.budget
            search = self._search(upper_problem, strategy, share, prefix=PREFIX)
            return SecondLayerSearch(layer, upper_problem, search.history)
        except KeyboardInterrupt:
            self.was_interrupted = True
        except Exception as cause:
            warn(f"The second layer failed, and the model does without it: {cause}")
        return None

    def build_ensembles(
        self,
        data: Dataset,
        problem: Problem,
        search: Search,
        upper: SecondLayerSearch | None,
        kinds: list[str],
    ) -> tuple[FinalModels, ErrorModel | None]:
        left, history = self.deadline.seconds_left, search.history
        deadline = Deadline(max(left - search.limits.seconds_for_retraining, left / 3))
        if self.was_interrupted:
            deadline = Deadline(_SECONDS_AFTER_INTERRUPT)
        try:
            limit = self.options.max_latency_ms
            latency = None if limit is None else Latency.of(limit, data, problem)
            final = build_final_models(problem, history, upper, kinds, deadline.share(0.9), latency)
            if data.targets.task.is_classification:
                return final, None
            return with_quantiles(final, problem, deadline)
        except KeyboardInterrupt:
            if self.was_interrupted:
                raise
            self.was_interrupted = True
            return self.build_ensembles(data, problem, search, upper, kinds)

    def retrain(self, problem: Problem, search: Search, results: Results) -> Results:
        if not self.was_interrupted:
            deadline = Deadline(_SHARE_FOR_RETRAINING * self.deadline.seconds_left - 0.1)
            try:
                self.display.update("fitting the selected members on all rows", 1.0)
                n_threads = search.count_threads()
                return retrain(results, problem, search.history, n_threads, deadline)
            except KeyboardInterrupt:
                self.was_interrupted = True
        return results

    def make_metadata(
        self,
        data: Dataset,
        problem: Problem,
        final: FinalModels,
        search: Search,
        given: dict[str, str | int],
        warnings: list[str],
    ) -> FitMetadata:
        results = final.results
        evaluated = problem.targets.take(problem.plan.evaluated)
        scorer = problem.scorer
        baseline = baseline_predictions(problem)
        predictions = final.oof_predictions[results.selected][problem.plan.evaluated]
        is_skilled = has_skill(predictions, baseline, evaluated, scorer)
        swapped = replace(evaluated, positive=1 - evaluated.positive)
        budget, deadline = self.options.budget, self.deadline
        if self.was_interrupted:
            warn("The search was interrupted. This is the best model so far.")
        elif -deadline.seconds_left > max(1.0, 0.05 * budget):
            warn(
                f"The fit took {deadline.seconds_spent:.1f} s of a budget of {budget:g} s. "
                f"Reading and preparing the table took {self.seconds_preparing:.1f} s, "
                "and one model is always finished."
            )
        choice = describe_choice(results, scorer.name)
        self.display.say(f"Selected {choice}. Trials: {search.history.n_trials}.")
        targets, options, for_the_other = data.targets.take(data.rows), self.options, np.nan
        if results.for_the_other_class:
            for_the_other = baseline_score(baseline, swapped, scorer)
        return FitMetadata(
            n_rows=len(data.rows),
            class_counts=tuple(targets.class_counts[: len(targets.classes)].tolist()),
            baseline=baseline_score(baseline, evaluated, scorer),
            baseline_for_the_other_class=for_the_other,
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
            date=date.today().isoformat(),
            version=VERSION,
            fingerprint=self.fingerprint,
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
            search = Search(problem, strategy, deadline, self.memory, self.n_slots, folder, prefix)

            def report(history: History) -> None:
                limits = deadline.seconds_left, self.options.budget * share, strategy.max_trials
                self.display.update(*search_status(history, problem.scorer.name, *limits))

            search.run(workers, report)
        self.was_interrupted |= search.stop_reason == "interrupted"
        return search


def _strategy(problem: Problem, options: Options, *, may_end_early: bool) -> Strategy:
    space = options.space.for_table(problem.facts)
    if options.fixed_configs:
        return Strategy.repeating(options.fixed_configs[0], space)
    n_rows = len(problem.plan.folds[-1].training)
    if options.sampler:
        check_sampler(options.sampler, space, problem)
    if enumerates(options.sampler):  # it says what is tried, and when that is done
        return Strategy(space, [], options.sampler, options.max_trials, may_end_early=False)
    initial_trials = (
        space.portfolio(problem.task.name, n_rows, problem.facts) if options.portfolio else []
    )
    return Strategy(space, initial_trials, options.sampler, options.max_trials, may_end_early)
