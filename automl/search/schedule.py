"""The search loop: when a trial starts, how long it may take, and when the sampler hears of it."""

import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

import optuna
from optuna.trial import TrialState

from automl.ensemble.selection import expected_seconds
from automl.errors import listed
from automl.search.config import Config
from automl.search.evaluation import Outcome, Task
from automl.search.history import History
from automl.search.problem import Problem
from automl.search.space import Space
from automl.search.study import create_study
from automl.search.workers import Workers
from automl.stopping import Deadline

# Without a clock, trial i is sampled knowing exactly the trials up to i - WINDOW, however many
# workers there are. So at most this many run at once.
WINDOW = 8
_MOST_OF_BUDGET_PER_TRIAL = 0.4
_LEAST_OF_BUDGET_PER_TRIAL = 0.1  # worth a start, even if no trial has been that quick
_MOST_OF_BUDGET_FOR_ENSEMBLES = 0.2
_FAILURES_TO_GIVE_UP = 20
_SECONDS_BETWEEN_REPORTS = 0.25


class Search:
    def __init__(
        self,
        problem: Problem,
        space: Space,
        *,
        deadline: Deadline,
        max_trials: int | None,
        sampler: optuna.samplers.BaseSampler | None,
        portfolio: bool,
    ) -> None:
        openers = space.portfolio()[:max_trials] if portfolio else []
        self.study = create_study(problem, sampler, openers)
        self.history = History(problem, len(openers))
        self._problem, self._space, self._deadline = problem, space, deadline
        self._budget = max(deadline.seconds_left, 0.0)
        self._max_trials = max_trials or math.inf
        self._n_started = 0
        self._running: dict[Future[Outcome], tuple[int, Config]] = {}
        self._untold: dict[int, float | None] = {}  # scores by trial; None for a failure
        self._quickest = math.inf

    @property
    def stop_reason(self) -> str:
        return "max_trials" if self._n_started >= self._max_trials else "time_budget"

    def run(self, workers: Workers, report: Callable[[History], None]) -> None:
        """Search until a limit is reached. `report` is called a few times a second."""
        while (wants_more := self._wants_another_trial()) or self._running:
            if wants_more and len(self._running) < workers.n_slots and self._sampler_is_ready():
                self._start_trial(workers)
            else:
                self._collect_trials()
                report(self.history)
        self._tell_sampler(up_to=math.inf)
        if not self.history.kept():
            causes = dict.fromkeys(entry.failure for entry in self.history.entries)
            raise RuntimeError(f"Every trial failed: {listed(causes)}")

    def _wants_another_trial(self) -> bool:
        if self._n_started >= self._max_trials:
            return False
        if self._quickest < math.inf:
            return self._seconds_for_trials() > min(
                self._quickest, _LEAST_OF_BUDGET_PER_TRIAL * self._budget
            )
        # There is no model yet, and the user gets one even if it comes late.
        is_worth_trying = self._seconds_for_trials() > 0 or not self._running
        return is_worth_trying and self._n_started < _FAILURES_TO_GIVE_UP

    def _seconds_for_trials(self) -> float:
        n_cells = len(self._problem.plan.judged) * max(len(self._problem.truth.classes), 1)
        for_ensembles = expected_seconds(self.history.n_kept + len(self._running), n_cells)
        reserve = min(for_ensembles, _MOST_OF_BUDGET_FOR_ENSEMBLES * self._budget)
        return self._deadline.seconds_left - reserve

    def _newest_trial_to_tell(self) -> float:
        return self._n_started - WINDOW if self._budget == math.inf else math.inf

    def _sampler_is_ready(self) -> bool:
        return self._budget < math.inf or all(
            number > self._newest_trial_to_tell() for number, _ in self._running.values()
        )

    def _start_trial(self, workers: Workers) -> None:
        self._tell_sampler(up_to=self._newest_trial_to_tell())
        trial = self.study.ask()
        config = self._space.suggest(trial, self._problem.facts)
        seconds = min(self._seconds_for_trials(), _MOST_OF_BUDGET_PER_TRIAL * self._budget)
        # Until there is a model, one trial at a time must finish however long it takes.
        may_give_up = self.history.n_kept > 0 or bool(self._running)
        future = workers.submit(Task(self._problem, config, trial.number, seconds, may_give_up))
        self._running[future] = trial.number, config
        self._n_started += 1

    def _collect_trials(self) -> None:
        done, _ = wait(self._running, _SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED)
        for future in done:
            number, config = self._running.pop(future)
            try:
                outcome = future.result()
                self.history.add(number, config, outcome)
            except Exception as cause:
                self.history.add_failure(number, config, cause)
                self._untold[number] = None
            else:
                self._untold[number] = outcome.score
                self._quickest = min(self._quickest, outcome.fit_seconds)

    def _tell_sampler(self, up_to: float) -> None:
        for number in sorted(self._untold):
            if number <= up_to:
                score = self._untold.pop(number)
                state = TrialState.FAIL if score is None else TrialState.COMPLETE
                self.study.tell(number, score, state)
