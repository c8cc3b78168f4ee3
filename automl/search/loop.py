"""The search loop: when a trial starts, and when the history and the sampler hear of it."""

import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import NamedTuple

import optuna

from automl._core.deadline import Deadline
from automl._core.errors import listed
from automl._core.memory import MemoryBudget
from automl.search.backends.remote import WorkerLostError
from automl.search.backends.workers import Workers
from automl.search.budget.costs import Costs
from automl.search.budget.sizing import downscale, scaled_to_means
from automl.search.budget.time_limits import TimeLimits
from automl.search.evaluation import Job, Outcome, PrunedError
from automl.search.history import History
from automl.search.incumbent import Incumbent
from automl.search.problem import Problem
from automl.search.run_folder import Record, RunFolder
from automl.search.sampler import EnsembleSampler
from automl.search.space.config import Config
from automl.search.strategy import Strategy
from automl.search.study import ask, create_study, is_past_the_end, tell

# Without a clock, trial i is sampled knowing exactly the trials up to i - WINDOW, however many
# workers there are. So at most this many run at once.
WINDOW = 8
_CHEAP_SHARE_OF_BUDGET = 0.02
_SECONDS_FOR_A_REAL_MODEL = 0.4
_FAILURES_TO_GIVE_UP, _SKIPS_TO_GIVE_UP = 20, 5
_SECONDS_BETWEEN_REPORTS = 0.1


class _Running(NamedTuple):
    trial: optuna.Trial
    config: Config
    n_bytes: float


class _Finished(NamedTuple):
    record: Record
    config: Config
    outcome: Outcome | None


class Search:
    def __init__(
        self,
        problem: Problem,
        strategy: Strategy,
        deadline: Deadline,
        memory: MemoryBudget,
        n_slots: int,
        folder: RunFolder | None = None,
        prefix: str = "",
    ) -> None:
        self.history = History(problem, memory.for_kept_models, prefix)
        self.stop_reason = "time_budget"
        self._problem, self._strategy, self._deadline = problem, strategy, deadline
        self._memory, self._folder, self._costs = memory, folder, Costs(problem)
        priors = list(strategy.space.dimensions), strategy.initial_trials
        own_sampler = EnsembleSampler(*priors, self.history, self._costs, problem.seed)
        self.study = create_study(problem, strategy.sampler or own_sampler)
        spent = folder.seconds_spent if folder else 0.0
        self.limits = TimeLimits(problem, self.history, deadline, n_slots, spent)
        self._to_replay = dict(folder.records) if folder else {}
        self._running: dict[Future[Outcome], _Running] = {}
        self._to_absorb: dict[int, _Finished] = {}
        self._n_started = self._n_skipped_in_a_row = 0
        self._has_model = self._is_exhausted = False

    def run(self, workers: Workers, report: Callable[[History], None]) -> None:
        """Search until a limit is reached. `report` is called a few times a second."""
        try:
            self._loop(workers, report)
        except KeyboardInterrupt:
            if not self._has_model or self._to_replay:  # half a replay is less than the run had
                raise
            self.stop_reason = "interrupted"
        for trial, config, _ in self._running.values():
            self._finish(trial, config, PrunedError("the search ended first"), is_final=False)
        self._absorb(up_to=math.inf)
        if not self.history.n_kept:
            causes = dict.fromkeys(entry.failure for entry in self.history.entries)
            raise RuntimeError(f"Every trial failed: {listed(causes)}")

    def count_threads(self) -> int:
        """How many of the running blend's members can be fitted at once in this process."""
        configs = map(self.history.config_of, self.history.blend.shares)
        by_memory = self._memory.for_running_trials // max(map(self._costs.n_bytes, configs))
        return int(max(min(self.limits.n_local_threads, by_memory), 1))

    def _loop(self, workers: Workers, report: Callable[[History], None]) -> None:
        while (wants_more := self._wants_another_trial()) or self._running:
            if wants_more and self._has_room(workers) and self._sampler_is_ready():
                self._start_trial(workers)
                continue
            if not wants_more:
                largest = max(each.n_bytes for each in self._running.values())
                workers.share_folds(int(self._memory.for_running_trials // largest))
            self._collect()
            report(self.history)
            if self._has_model and not self._to_replay and self.limits.is_overdrawn:
                return

    def _wants_another_trial(self) -> bool:
        if self._to_replay:
            return True
        if self._is_exhausted:
            self.stop_reason = "converged"
            return False
        if reason := self._strategy.reason_to_end(self._problem, self.history, self._n_started):
            self.stop_reason = reason
            return False
        n_sampled = self._n_started - len(self._strategy.initial_trials)
        if not self._has_model:  # the user gets one even if it comes late
            is_worth_trying = self.limits.seconds_for_trials > 0 or not self._running
            return is_worth_trying and n_sampled < _FAILURES_TO_GIVE_UP
        is_futile = self.limits.has_clock and n_sampled > 0
        is_futile &= self._n_skipped_in_a_row >= _SKIPS_TO_GIVE_UP
        return self.limits.has_time_for_a_trial and not is_futile

    def _has_room(self, workers: Workers) -> bool:
        """Whether a slot is free, and memory for a trial somewhat larger than the latest ones."""
        in_use = sum(each.n_bytes for each in self._running.values()) * workers.shares_our_memory
        wanted = min(self._memory.for_one_trial, 1.5 * self._costs.typical_bytes)
        fits = not self._running or in_use + wanted <= self._memory.for_running_trials
        return fits and len(self._running) < workers.n_slots

    def _newest_trial_to_absorb(self) -> float:
        return math.inf if self.limits.has_clock else self._n_started - WINDOW

    def _sampler_is_ready(self) -> bool:
        oldest = min((each.trial.number for each in self._running.values()), default=math.inf)
        return self.limits.has_clock or oldest > self._newest_trial_to_absorb()

    def _start_trial(self, workers: Workers) -> None:
        self._absorb(up_to=self._newest_trial_to_absorb())
        record = self._to_replay.pop(self._n_started, None)
        trial, config = self._ask(record)
        if not record and is_past_the_end(self.study, trial):
            self._is_exhausted = True
            tell(self.study, trial.number, "PRUNED", None)
            return
        self._n_started += 1
        if record and self._replay(record, config):
            return
        # Until there is a model, one trial at a time must finish however long it takes. Without a
        # clock only the first is known to be such a one, whatever the order of the threads.
        has_clock = self.limits.has_clock
        must_finish = not self._has_model and not self._running and (has_clock or not trial.number)
        try:
            job = self._job(trial.number, config, must_finish=must_finish)
        except PrunedError as reason:
            self._n_skipped_in_a_row += 1
            self._finish(trial, config, reason)
        else:
            self._n_skipped_in_a_row = 0
            future = workers.submit(job, urgent=must_finish and has_clock)
            self._running[future] = _Running(trial, job.config, self._costs.n_bytes(job.config))

    def _ask(self, record: Record | None) -> tuple[optuna.Trial, Config]:
        number, strategy, problem = self._n_started, self._strategy, self._problem
        if strategy.configs:
            return self.study.ask(), strategy.configs[number]
        fixed = strategy.initial_trials[number] if number < len(strategy.initial_trials) else {}
        return ask(self.study, strategy.space, problem, record.asked if record else fixed)

    def _replay(self, record: Record, config: Config) -> bool:
        """Whether a recorded trial can stand as it is. One whose model was lost cannot."""
        has_model = record.state == "COMPLETE" and not record.is_evicted
        outcome = self._folder.load(record.number) if has_model and self._folder else None
        if has_model and outcome is None:
            return False
        if outcome:  # a run of format 2 may have had the other class as the positive one
            decision = outcome.decision.for_positive_class(self._problem.targets.positive)
            outcome = replace(outcome, decision=decision)
        as_fitted = Config.of(config.algorithm, record.entry.params)
        self._to_absorb[record.number] = _Finished(record, as_fitted, outcome)
        self._has_model |= has_model
        return True

    def _job(self, number: int, config: Config, *, must_finish: bool) -> Job:
        space, seconds = self._strategy.space, self.limits.seconds_for(config.algorithm)
        initial_trials, is_ours = self._strategy.initial_trials, not self._strategy.sampler
        if number and initial_trials and (is_ours or number < len(initial_trials)):
            config = scaled_to_means(config, self._costs, space, self.limits)
        if must_finish:
            seconds = max(seconds, _SECONDS_FOR_A_REAL_MODEL)
        sized = downscale(
            config, self._costs, space, seconds, self._memory, must_finish=must_finish
        )
        return Job(sized, number, seconds, not must_finish, self._incumbent(config))

    def _incumbent(self, config: Config) -> Incumbent | None:
        """An algorithm's first model is finished whatever its promise, unless it is costly."""
        scorer = self._problem.scorer
        # Before its calibration, a model of the mean would look hopeless beside one of a quantile.
        is_premature = scorer.is_opaque or scorer.loss == "pinball"
        if self._strategy.configs or is_premature or not (kept := self.history.kept()):
            return None
        is_first = all(entry.algorithm != config.algorithm for entry, _ in kept)
        is_cheap = self._costs.seconds(config) < _CHEAP_SHARE_OF_BUDGET * self.limits.budget
        return None if is_first and is_cheap else self.history.blend.as_incumbent(kept[0][1].score)

    def _collect(self) -> None:
        for future in wait(self._running, _SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED).done:
            trial, config, _ = self._running.pop(future)
            result = future.exception() or future.result()
            self._finish(trial, config, result, is_final=not isinstance(result, WorkerLostError))
        if self.limits.has_clock:
            self._absorb(up_to=math.inf)

    def _finish(
        self,
        trial: optuna.Trial,
        config: Config,
        result: Outcome | BaseException,
        *,
        is_final: bool = True,
    ) -> None:
        """What is not final is not saved, and so is tried again by a resumed run."""
        entry = self.history.describe(trial.number, config, result, self._deadline.seconds_spent)
        outcome = result if isinstance(result, Outcome) else None
        state = "COMPLETE" if outcome else "PRUNED" if isinstance(result, PrunedError) else "FAIL"
        value = result.score if isinstance(result, Outcome | PrunedError) else None
        record = Record(trial.number, entry, trial.params, state, value)
        self._to_absorb[trial.number] = _Finished(record, config, outcome)
        self._has_model |= outcome is not None
        if self._folder and is_final:
            self._folder.save(record, outcome)

    def _absorb(self, up_to: float) -> None:
        """In the order of their numbers, so that nothing depends on which thread was quicker."""
        for number in sorted(each for each in self._to_absorb if each <= up_to):
            record, config, outcome = self._to_absorb.pop(number)
            evicted = self.history.add(number, record.entry, config, outcome)
            self._costs.observe(config, outcome, is_timed=self.limits.has_clock)
            told, wants_to_stop = tell(self.study, number, record.state, record.value)
            self.limits.plan_retraining()
            self._is_exhausted |= wants_to_stop
            if self._folder:
                self._folder.show(told)
                for each in evicted:
                    self._folder.evict(each)
