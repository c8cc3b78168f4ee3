"""Gathering the numbers of a report: from rows that are given, or from those of the fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Rows
from automl._core.deadline import Deadline
from automl._core.errors import InputError
from automl._core.machine import one_blas_thread
from automl.data.dataset import Dataset
from automl.diagnostics import feature_importance, trade_offs
from automl.diagnostics.held_out import HeldOut, Predict
from automl.diagnostics.learning_curve import learning_curve
from automl.diagnostics.performance import performance_tables
from automl.diagnostics.profile import is_private, profile_of
from automl.diagnostics.segments import segments
from automl.ensemble.member import Member
from automl.ensemble.second_layer import in_second_layer
from automl.metrics.scorers import SCORERS, Scorer
from automl.model.fitted import FittedModel
from automl.search.fitting import fit_split
from automl.search.problem import Problem
from automl.search.run_state import Run
from automl.search.space.config import Config
from automl.validation.splits import plan_splits
from automl.validation.structure import PLAIN

_SECONDS = {"stand-ins": 2.0, "importance": 3.5, "effects": 1.0, "interactions": 1.5, "curve": 3.0}
_SECONDS["constraints"] = 3.0
_N_TOP_COLUMNS, _N_PAIRED_COLUMNS, _N_SEGMENTED_COLUMNS = 6, 7, 12
_SLIGHT_IMPORTANCE = 0.02  # of the greatest
_ENOUGH_ROWS, _MOST_ROWS_FOR_A_CURVE, _FEWEST_ROWS_FOR_A_CURVE = 2000, 50_000, 40
_MOST_CELLS_TO_PROFILE = 5_000_000


@dataclass(frozen=True, eq=False)
class Inspection:
    fitted: FittedModel
    scorer: Scorer | None  # a loaded model lacks a metric that is the user's own
    configs: dict[str, Config]
    run: Run | None
    given: Dataset | None

    @property
    def data(self) -> Dataset:
        if self.given:
            return self.given
        if self.run is None:
            raise InputError("A loaded model holds no rows. Pass X and y.")
        return self.run.data

    @property
    def importance_scorer(self) -> Scorer:
        """Labels change too rarely to rank columns by, so the log loss stands in for them."""
        if self.scorer and self.scorer.needs != "label":
            return self.scorer
        return SCORERS[self.fitted.target.task.default_metric]

    def tables(self, announce: Callable[[str, float], None]) -> dict[str, pd.DataFrame]:
        """`announce` hears what is next, and the share that is done."""
        rows, predictions = self._oof_predictions()
        targets = self.data.targets.take(rows)
        results = self.fitted.results
        decision = results.selected_combination.decision
        tables = performance_tables(predictions, targets, decision, self.scorer)
        announce("Profiling the columns", 0.0)
        tables["profile"] = self._profile()
        announce("Shuffling each column", 0.1)
        tables["importance"] = importance = self.importance()
        by_name = {column.name: column for column in self._held_out.columns}
        # Where a shuffle improves the score, that is chance, which goes as far the other way.
        harms = importance["importance"]
        matters = harms > max(_SLIGHT_IMPORTANCE * harms.max(), -2 * harms.min(), 0)
        top = [
            by_name[name] for name in importance["column"][matters & importance["measured_alone"]]
        ]
        paired = top[:_N_PAIRED_COLUMNS] if self.fitted.metadata.has_skill else []
        named = [by_name[name] for name in importance["column"] if not is_private(by_name[name])]
        tables["segments"] = segments(
            self.fitted.schema,
            self.data.table.take(rows),
            named[:_N_SEGMENTED_COLUMNS],
            predictions,
            targets,
            self.scorer or self.importance_scorer,
            decision,
        )
        announce("Tracing the effects", 0.5)
        shown = [column for column in top if not is_private(column)][:_N_TOP_COLUMNS]
        tables["effects"] = feature_importance.effects(self._held_out, shown, _SECONDS["effects"])
        tables["interactions"] = feature_importance.interactions(
            self._held_out, paired, _SECONDS["interactions"]
        )
        announce("Fitting on fewer rows", 0.7)
        if len(self.data.rows) >= _FEWEST_ROWS_FOR_A_CURVE:
            tables["learning_curve"] = self._learning_curve()
        return tables

    def trade_offs(self, board: pd.DataFrame) -> pd.DataFrame:
        found = trade_offs.of_readable_models(board)
        if not self.run or not self.fitted.schema.constrained:
            return found
        shares = self.fitted.results.combinations[self.fitted.results.selected].shares
        name = max(shares, key=shares.__getitem__)
        own = trade_offs.of_constraints(
            self.run.problem, name, self.configs[name], _SECONDS["constraints"]
        )
        return pd.concat([own, found], ignore_index=True) if len(found) else own

    def importance(self) -> pd.DataFrame:
        return feature_importance.permutation_importance(
            self._held_out, self.importance_scorer, _SECONDS["importance"]
        )

    def _oof_predictions(self) -> tuple[Rows, Floats]:
        data = self.data
        if self.given or self.run is None:
            return data.rows, self.fitted.predict_selected(data.table.take(data.rows))
        rows, name = self.run.problem.plan.evaluated, self.fitted.results.selected
        return rows, self.run.oof_predictions[name][rows]

    def _profile(self) -> pd.DataFrame:
        source, schema = self.data.source, self.fitted.schema
        step = source.shape[0] * len(schema.columns) // _MOST_CELLS_TO_PROFILE + 1
        frame = schema.as_frame(source[::step])
        return profile_of(frame, list(schema.columns))

    @cached_property
    def _held_out(self) -> HeldOut:
        """Without given rows, those of some folds, each with the models that did not see it."""
        data, deadline = self.data, Deadline(_SECONDS["stand-ins"])
        parts, models = [data.rows], list[Predict]([self.fitted.predict_selected])
        if self.run and not self.given:
            plan = self.run.problem.plan
            parts, models = [plan.holdout], [self._with_members(self.run.members)]
            if not len(plan.holdout) or plan.refit is not None:
                parts, models = [], []
                for number in reversed(range(len(plan.folds))):
                    parts.append(plan.folds[number].validation)
                    models.append(self._without_fold(self.run.problem, number, deadline))
                    if sum(map(len, parts)) >= _ENOUGH_ROWS or deadline.seconds_left < 1:
                        break
        rows, model_of = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
        return HeldOut(
            self.fitted.schema, data.table.take(rows), data.targets.take(rows), models, model_of
        )

    def _without_fold(self, problem: Problem, number: int, deadline: Deadline) -> Predict:
        """A member that was fitted on all rows, as forests are, gets a stand-in that was not."""
        results, folds = self.fitted.results, problem.plan.folds
        assert self.run is not None
        members = {name: self.run.members[name] for name in results.members_of([results.selected])}
        was_refitted = problem.plan.refit is not None
        n_models = {name: len(each.pipelines) for name, each in members.items()}
        lacking = [name for name in members if was_refitted or n_models[name] != len(folds)]
        for name, member in members.items():
            if name not in lacking:
                pipeline = member.pipelines[number]
            elif in_second_layer(name):  # it stays: its inputs, at least, have not seen the rows
                continue
            else:
                stop = deadline.share(1 / (len(lacking) - lacking.index(name)))
                with one_blas_thread():
                    fit = fit_split(problem, self.configs[name], folds[number], (number, 0), stop)
                pipeline = fit.pipeline
            members[name] = replace(member, pipelines=(pipeline,))
        return self._with_members(members)

    def _with_members(self, members: dict[str, Member]) -> Predict:
        results = replace(self.fitted.results, members=members)
        return replace(self.fitted, results=results).predict_selected

    def _learning_curve(self) -> pd.DataFrame:
        """Of the member with most weight, but no forest, which fits its own rows by design."""
        shares = self.fitted.results.combinations[self.fitted.results.selected].shares

        def fitness(name: str) -> tuple[bool, bool, float]:
            is_forest = hasattr(self.configs[name].learner_settings, "bootstrap")
            return not in_second_layer(name), not is_forest, shares.get(name, 0)

        name = max(self.configs, key=fitness)
        problem = self.run.problem if self.run and not self.given else self._problem_of_given_rows()
        with one_blas_thread():
            return learning_curve(problem, self.configs[name], _SECONDS["curve"]).assign(model=name)

    def _problem_of_given_rows(self) -> Problem:
        data, rng = self.data, np.random.default_rng(0)
        data = data.take(PLAIN.sample(data.rows, data.targets.strata, _MOST_ROWS_FOR_A_CURVE, rng))
        plan = plan_splits(data.rows, data.targets, 5, rng)
        targets = data.targets.weighted_by_exposure(self.importance_scorer.power_of_the_unit)
        features = self.fitted.features(data.table)
        return Problem(features, targets, plan, self.importance_scorer, 0)
