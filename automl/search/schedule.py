"""The search loop: what is tried next, how long it may take, and when the sampler hears of it."""

import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.trial import TrialState

from automl.ensemble.selection import expected_seconds
from automl.errors import listed
from automl.memory import MemoryBudget
from automl.search.config import Config
from automl.search.costs import Costs
from automl.search.evaluation import Outcome, PrunedError, Task
from automl.search.history import History
from automl.search.problem import Problem
from automl.search.remote import WorkerLostError
from automl.search.run_folder import Record, RunFolder
from automl.search.sizing import fit_to_means, scaled_to_table
from automl.search.space import Space
from automl.search.steering import Rival, choose_algorithm
from automl.search.study import ask, create_study
from automl.search.workers import Workers
from automl.stopping import Deadline

# Without a clock, trial i is sampled knowing exactly the trials up to i - WINDOW, however many
# workers there are. So at most this many run at once.
WINDOW = 8
_MOST_OF_BUDGET_PER_TRIAL, _MOST_OF_BUDGET_IF_UNUSED = 0.4, 0.1
_LEAST_OF_BUDGET_PER_TRIAL = 0.01
_MOST_OF_BUDGET_FOR_ENSEMBLES = 0.2
_SECONDS_FOR_A_REAL_MODEL = 0.4
_FAILURES_TO_GIVE_UP = 20
_SKIPS_TO_GIVE_UP = 5
_SECONDS_BETWEEN_REPORTS = 0.1
# Beyond the portfolio, a table earns a trial for every few rows that it has above this many.
_ROWS_FOR_NO_SEARCH, _ROWS_PER_TRIAL, _FEWEST_TRIALS = 300, 12, 25


@dataclass(frozen=True)
class Strategy:
    space: Space
    openers: list[dict[str, Any]]
    sampler: optuna.samplers.BaseSampler | None = None  # the user's, which is then not steered
    max_trials: int | None = None
    may_end_early: bool = True
    configs: tuple[Config, ...] = ()  # if there are any, they are fitted and nothing is sampled

    @staticmethod
    def repeating(configs: list[Config], space: Space) -> "Strategy":
        return Strategy(space, [], max_trials=len(configs), configs=tuple(configs))


class _Running(NamedTuple):
    trial: optuna.Trial
    config: Config
    n_bytes: float


class Search:
    def __init__(
        self,
        problem: Problem,
        strategy: Strategy,
        deadline: Deadline,
        memory: MemoryBudget,
        folder: RunFolder | None = None,
        prefix: str = "",
    ) -> None:
        self.study = create_study(problem, strategy.sampler)
        self.history = History(problem, memory.for_kept_models, prefix)
        self.stop_reason = "time_budget"
        self._problem, self._strategy, self._deadline = problem, strategy, deadline
        self._memory, self._folder, self._costs = memory, folder, Costs(problem)
        self._recorded = dict(folder.records) if folder else {}
        self._budget = max(deadline.seconds_left, 0.0)
        self._n_started = self._n_skipped_in_a_row = 0
        self._running: dict[Future[Outcome], _Running] = {}
        self._finished: dict[
            int, tuple[Record, Config, Outcome | None]
        ] = {}  # but not yet absorbed
        self._has_model = False

    def run(self, workers: Workers, report: Callable[[History], None]) -> None:
        """Search until a limit is reached. `report` is called a few times a second."""
        try:
            self._loop(workers, report)
        except KeyboardInterrupt:
            if not self._has_model or self._recorded:  # half a replay is less than the run had
                raise
            self.stop_reason = "interrupted"
        for trial, config, _ in self._running.values():
            self._finish(trial, config, PrunedError("the search ended first"), keep=False)
        self._absorb(up_to=math.inf)
        if not self.history.n_kept:
            causes = dict.fromkeys(entry.failure for entry in self.history.entries)
            raise RuntimeError(f"Every trial failed: {listed(causes)}")

    @property
    def _has_clock(self) -> bool:
        return self._budget < math.inf

    def _loop(self, workers: Workers, report: Callable[[History], None]) -> None:
        while (wants_more := self._wants_another_trial()) or self._running:
            if wants_more and self._has_room(workers) and self._sampler_is_ready():
                self._start_trial(workers)
                continue
            self._collect(_SECONDS_BETWEEN_REPORTS)
            report(self.history)
            # Those still running are late, and part of the time for the ensembles is gone.
            if (
                self._has_model
                and not self._recorded
                and self._seconds_for_trials() < -self._reserve() / 3
            ):
                return

    def _wants_another_trial(self) -> bool:
        strategy = self._strategy
        if self._recorded:
            return True
        if self._n_started >= (strategy.max_trials or math.inf):
            self.stop_reason = "max_trials"
            return False
        if not self._has_model:  # the user gets one even if it comes late
            is_worth_trying = self._seconds_for_trials() > 0 or not self._running
            return is_worth_trying and self._n_started < _FAILURES_TO_GIVE_UP + len(
                strategy.openers
            )
        n_earned = max(self._problem.n_telling_rows - _ROWS_FOR_NO_SEARCH, 0) / _ROWS_PER_TRIAL
        is_enough = self._n_started >= max(len(strategy.openers) + n_earned, _FEWEST_TRIALS)
        if is_enough and strategy.may_end_early and not strategy.max_trials:
            self.stop_reason = "converged"
            return False
        if not self._has_clock:
            return True
        is_futile = self._n_skipped_in_a_row >= _SKIPS_TO_GIVE_UP and self._n_started > len(
            strategy.openers
        )
        return (
            not is_futile and self._seconds_for_trials() > _LEAST_OF_BUDGET_PER_TRIAL * self._budget
        )

    def _has_room(self, workers: Workers) -> bool:
        """Whether a slot is free, and memory for the largest trial that may come."""
        in_use = sum(each.n_bytes for each in self._running.values()) * workers.shares_our_memory
        fits = (
            in_use + min(self._memory.for_one_trial, 1.5 * self._costs.typical_bytes)
            <= self._memory.for_running_trials
        )
        return len(self._running) < workers.n_slots and (fits or not self._running)

    def _reserve(self) -> float:
        n_cells = len(self._problem.plan.teaching) * self._problem.n_outputs
        for_ensembles = expected_seconds(
            self.history.n_kept + len(self._running), n_cells, self._problem.measure
        )
        return min(for_ensembles, _MOST_OF_BUDGET_FOR_ENSEMBLES * self._budget)

    def _seconds_for_trials(self) -> float:
        return self._deadline.seconds_left - self._reserve()

    def _newest_trial_to_absorb(self) -> float:
        return math.inf if self._has_clock else self._n_started - WINDOW

    def _sampler_is_ready(self) -> bool:
        numbers = (each.trial.number for each in self._running.values())
        return self._has_clock or all(number > self._newest_trial_to_absorb() for number in numbers)

    def _start_trial(self, workers: Workers) -> None:
        self._absorb(up_to=self._newest_trial_to_absorb())
        number, strategy = self._n_started, self._strategy
        record = self._recorded.pop(number, None)
        if strategy.configs:
            trial, config = self.study.ask(), strategy.configs[number]
        else:
            fixed = record.asked if record else self._next_parameters()
            reseed = None if strategy.sampler else number
            trial, config = ask(self.study, strategy.space, self._problem, fixed, reseed=reseed)
        self._n_started += 1
        if record and self._replay(record, config):
            return

        if 0 < number < len(strategy.openers):
            config = scaled_to_table(config, self._costs, strategy.space, self._budget)
        seconds = min(self._seconds_for_trials(), self._share_for(config) * self._budget)
        # Until there is a model, one trial at a time must finish however long it takes.
        is_needed = not self._has_model and not self._running
        if is_needed:
            seconds = max(seconds, _SECONDS_FOR_A_REAL_MODEL)
        try:
            sized = fit_to_means(
                config,
                self._costs,
                strategy.space,
                seconds,
                self._memory,
                is_needed=is_needed and (self._has_clock or not number),
            )
        except PrunedError as reason:
            self._n_skipped_in_a_row += 1
            self._finish(trial, config, reason)
            return
        self._n_skipped_in_a_row = 0
        task = Task(sized, number, seconds, not is_needed, self._rival(config))
        future = workers.submit(task, urgent=is_needed and self._has_clock)
        self._running[future] = _Running(trial, sized, self._costs.n_bytes(sized))

    def _replay(self, record: Record, config: Config) -> bool:
        """Whether a recorded trial can stand as it is. One whose model was lost cannot."""
        has_model = record.state == "COMPLETE" and not record.is_evicted
        outcome = self._folder.load(record.number) if has_model and self._folder else None
        if has_model and outcome is None:
            return False
        self._finished[record.number] = (
            record,
            Config.of(config.algorithm, record.entry.params),
            outcome,
        )
        self._has_model |= has_model
        return True

    def _next_parameters(self) -> dict[str, Any]:
        """The portfolio's, and after those an algorithm that the blend has use for."""
        strategy, history = self._strategy, self.history
        if self._n_started < len(strategy.openers):
            return strategy.openers[self._n_started]
        if strategy.sampler or history.n_kept < WINDOW or len(strategy.space.dimensions) == 1:
            return {}
        seconds = {name: self._costs.typical_seconds(name) for name in strategy.space.dimensions}
        rng = np.random.default_rng([self._problem.seed, self._n_started])
        return {"algorithm": choose_algorithm(history.shares_by_algorithm(), seconds, rng)}

    def _share_for(self, config: Config) -> float:
        """Of the budget: less for an algorithm that the blend has had little use for."""
        entries = self.history.entries
        if not self.history.n_kept:
            return _MOST_OF_BUDGET_PER_TRIAL
        is_new = all(entry.algorithm != config.algorithm for entry in entries)
        use = 0.3 if is_new else self.history.shares_by_algorithm().get(config.algorithm, 0.0)
        return float(
            np.interp(use, [0, 0.6], [_MOST_OF_BUDGET_IF_UNUSED, _MOST_OF_BUDGET_PER_TRIAL])
        )

    def _rival(self, config: Config) -> Rival | None:
        """An algorithm's first model is finished whatever its promise, unless time is short."""
        kept = self.history.kept()
        is_first = all(entry.algorithm != config.algorithm for entry, _ in kept)
        is_cheap = not self._has_clock or self._costs.seconds(config) < 0.02 * self._budget
        return (
            None
            if not kept or (is_first and is_cheap) or self._strategy.configs
            else self.history.blend.as_rival(kept[0][1].score)
        )

    def _collect(self, timeout: float) -> None:
        done, _ = wait(self._running, timeout, FIRST_COMPLETED)
        for future in done:
            trial, config, _ = self._running.pop(future)
            self._finish(trial, config, future.exception() or future.result())
        if self._has_clock:
            self._absorb(up_to=math.inf)

    def _finish(
        self,
        trial: optuna.Trial,
        config: Config,
        result: Outcome | BaseException,
        *,
        keep: bool = True,
    ) -> None:
        outcome = result if isinstance(result, Outcome) else None
        state, value, failure = (
            "FAIL",
            None,
            f"{type(result).__name__}: {result if not outcome else ''}",
        )
        if outcome:
            state, value, self._has_model = "COMPLETE", outcome.score, True
        elif isinstance(result, PrunedError):
            state, value, failure = "PRUNED", result.score, f"Pruned: {result}"
        entry = self.history.describe(
            trial.number, config, outcome or failure, self._deadline.seconds_spent
        )
        record = Record(trial.number, entry, trial.params, state, value)
        self._finished[trial.number] = record, config, outcome
        if self._folder and keep and not isinstance(result, WorkerLostError):
            self._folder.save(record, outcome)

    def _absorb(self, up_to: float) -> None:
        """In the order of their numbers, so that nothing depends on which thread was quicker."""
        for number in sorted(self._finished):
            if number > up_to:
                break
            record, config, outcome = self._finished.pop(number)
            evicted = self.history.add(number, record.entry, config, outcome)
            self._costs.observe(config, outcome, is_timed=self._has_clock)
            state = TrialState[record.state]
            if state == TrialState.PRUNED and record.value is not None:
                optuna.Trial(self.study, number).report(record.value, step=0)
            told = self.study.tell(
                number, record.value if state == TrialState.COMPLETE else None, state
            )
            if self._folder:
                self._folder.show(told)
                for each in evicted:
                    self._folder.evict(each)
