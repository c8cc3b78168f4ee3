"""Fitting the work to the means: the run's rows and folds, and each trial's effort and sample."""

from automl._core.memory import MemoryBudget
from automl.search.budget.costs import Costs
from automl.search.budget.formulas import reference_seconds_per_row
from automl.search.budget.time_limits import TimeLimits
from automl.search.evaluation import PrunedError
from automl.search.space.config import Config
from automl.search.space.search_space import Space
from automl.tasks import Task

_FEWEST_SAMPLED_ROWS = 2000
# The fits that the cores must have time for. More than five folds give no lower error. A large
# table needs fewer: a fifth of its rows is enough to weigh the models.
_FITS_FOR_FIVE_FOLDS, _FITS_FOR_THREE_FOLDS, _FEWEST_FITS = 56, 45, 6
_ROWS_FOR_A_HOLDOUT = 35_000
_CORE_SECONDS_FOR_THE_PORTFOLIO = 30  # with four times as many, a trial may take twice as long
_SHARE_AT_LEISURE = 0.07  # of the budget
_SHARE_AT_EASE = 0.4  # of a trial's limit
_MODEST_ROWS = 25_000
_SMALLEST_SHARE = 0.15
_FEWEST_TREES = 50


def affordable_rows(n_features: int, task: Task, budget: float, memory: MemoryBudget) -> int:
    """How many rows a run can prepare, and still fit a booster on once."""
    by_time = 1.2 * budget / reference_seconds_per_row(n_features, task.n_scores)
    by_memory = memory.total / (14 * n_features + 70 * task.n_outputs + 150)
    return int(max(min(by_time, by_memory), _FEWEST_SAMPLED_ROWS))


def affordable_fits(n_rows: int, n_features: int, task: Task, core_seconds: float) -> float:
    """Of an ordinary booster, on all rows."""
    return core_seconds / (n_rows * reference_seconds_per_row(n_features, task.n_scores))


def affordable_folds(n_rows: int, task: Task, n_fits: float) -> int:
    """More folds give each model more rows, and fewer give more models. 1 is a single holdout."""
    if n_fits >= _FITS_FOR_FIVE_FOLDS * (2 if n_rows > _ROWS_FOR_A_HOLDOUT else 1):
        return min(5, n_rows)
    if n_rows > _ROWS_FOR_A_HOLDOUT:
        return 3 if n_fits >= _FITS_FOR_THREE_FOLDS else 1
    return 1 if n_fits < _FEWEST_FITS and n_rows * task.n_outputs > 20_000 else 3


def scaled_to_means(config: Config, costs: Costs, space: Space, limits: TimeLimits) -> Config:
    """The portfolio was learned on tables of modest size, in little time.

    Trees get larger for many more rows, and a learner works harder if time is plentiful.
    """
    leaves = space.range_of(config.algorithm, "max_leaf_nodes")
    if config.spec.stops_early and leaves and (growth := costs.n_training_rows / _MODEST_ROWS) > 1:
        larger = round(config.learner_settings.max_leaf_nodes * growth**0.5)
        config = config.with_settings(max_leaf_nodes=min(larger, leaves.high))
    if not limits.has_clock:
        return config
    spare = _SHARE_AT_LEISURE * limits.budget / costs.seconds(config)
    most = (limits.budget * limits.n_slots / _CORE_SECONDS_FOR_THE_PORTFOLIO) ** 0.5
    return _with_effort(config, space, max(min(spare**0.8, most), 1))


def downscale(
    config: Config,
    costs: Costs,
    space: Space,
    seconds: float,
    memory: MemoryBudget,
    *,
    must_finish: bool,
) -> Config:
    """As it can be afforded: with less effort or fewer trees, and then from a sample.

    Raises:
        PrunedError: Too little would be left of it, and the run has a model without it.
    """
    # Down to half its effort little is lost, and time is better spent on another model.
    for allowed, least in [(_SHARE_AT_EASE * seconds, 0.5), (seconds, 0.01)]:
        config = _with_effort(config, space, min(max(allowed / costs.seconds(config), least), 1))

    if config.spec.is_forest and "n_estimators" in config.params:
        config = _thinned(config, costs, memory.for_one_trial)

    share, sampled = 1.0, config
    while True:
        is_slow = costs.least_seconds(sampled) > seconds
        if not is_slow and costs.n_bytes(sampled) <= memory.for_one_trial:
            return sampled
        share *= 0.75
        is_too_few = share * costs.n_training_rows < _FEWEST_SAMPLED_ROWS / 2
        if is_too_few and must_finish:
            return sampled
        if is_slow and not must_finish and (is_too_few or share < _SMALLEST_SHARE):
            wanted = costs.least_seconds(config)
            raise PrunedError(
                f"it would need about {wanted:.2g} s, and has {max(seconds, 0):.2g} s"
            )
        if is_too_few:
            megabytes = costs.n_bytes(config) / 2**20
            raise PrunedError(f"it would need about {megabytes:.0f} MB, more than it can have")
        sampled = config.on_a_sample(float(f"{share:.2g}"))


def _thinned(config: Config, costs: Costs, n_bytes: float) -> Config:
    """A forest loses less with fewer trees than with fewer rows."""
    while costs.n_bytes(config) > n_bytes and config.params["n_estimators"] > _FEWEST_TREES:
        n_trees = max(round(0.8 * config.params["n_estimators"]), _FEWEST_TREES)
        config = config.with_settings(n_estimators=n_trees)
    return config


def _with_effort(config: Config, space: Space, factor: float) -> Config:
    """Taking about this many times as long, within the ranges of the space."""
    if factor == 1:
        return config
    changes = {}
    for name, power in config.spec.effort.items():
        if name in config.params and (span := space.range_of(config.algorithm, name)):
            [changes[name]] = span.nearest(float(f"{config.params[name] * factor**power:.2g}"))
    return config.with_settings(**changes)
