"""Everything that a model file holds, and the way from a typed table to predictions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from automl._core.arrays import Floats
from automl._core.machine import count_threads
from automl._core.stored import stored
from automl.data.schema import Schema, Table
from automl.data.single_row import RowReader
from automl.data.target import TargetCoding
from automl.ensemble.second_layer import in_second_layer
from automl.features.binning import Binner
from automl.features.lineage import Lineage, prepared_lineage, table_lineage
from automl.features.matrix import numeric_columns
from automl.features.shared import Features
from automl.learners.pipeline import Pipeline
from automl.learners.trees.traversal import ROWS_PER_BLOCK
from automl.metrics.scorers import Scorer
from automl.model.quantiles import ErrorModel, Spread, widening_of_a_sum
from automl.model.results import Results
from automl.model.row_plan import RowPlan
from automl.model.summary import TableSummary
from automl.validation.targets import Bounds, Targets

_CELLS_PER_CHUNK = 400_000
_ROWS_WORTH_THREADS, _ROWS_WORTH_A_CHUNK = 128, 768
_MOST_THREADS = 8
_FEW_ROWS = 4  # which are quicker one by one
_WIDEST_TO_PLAN = 4000  # beyond it, a plan is large and NumPy calls are not what takes the time


@stored("Circumstances", eq=True)
class FitMetadata:
    """How the model came about: for its report, and to fit it again on other rows."""

    n_rows: int
    class_counts: tuple[int, ...]
    baseline: float  # the score without any column
    validation: str  # in words
    warnings: tuple[str, ...]
    stop_reason: str
    seconds: float
    # For each of sample_weight, groups, time_order and cv that was given: its column's name, its
    # count, or "" if it came as values.
    given: dict[str, str | int]
    column_types: dict[str, str]
    max_latency_ms: float | None
    seed: int
    n_jobs: int
    has_skill: bool = True  # it clearly beats the baseline on the same rows
    baseline_for_the_other_class: float = np.nan
    date: str = ""  # these three are empty for a model of release 0.1.0
    version: str = ""
    fingerprint: str = ""  # of the typed table and its target
    has_costs: bool = False  # the threshold follows from them, and not from the rows


@stored("Contents")
class FittedModel:
    schema: Schema
    target: TargetCoding
    binner: Binner
    results: Results
    error_model: ErrorModel | None
    metric: str
    greater_is_better: bool
    metadata: FitMetadata
    summary: TableSummary | None = None

    def with_the_other_class(self) -> FittedModel:
        """The same predictions and labels, with the other of two classes as the positive one."""
        about = self.metadata
        if self.results.for_the_other_class:
            own, other = about.baseline, about.baseline_for_the_other_class
            about = replace(about, baseline=other, baseline_for_the_other_class=own)
        target = replace(self.target, positive=1 - self.target.positive)
        results = self.results.with_the_other_class()
        return replace(self, target=target, results=results, metadata=about)

    def features(self, table: Table) -> Features:
        return Features(numeric_columns(self.schema, table), self.binner)

    def lineage(self, member: str, pipeline: Pipeline) -> Lineage:
        """The user's columns behind each feature that a member's learner gets."""
        table, terms = table_lineage(self.schema)
        if in_second_layer(member) and (layer := self.results.second_layer):
            table += [terms.union(*table)] * (len(layer.binner.n_codes) - len(table))
        return prepared_lineage(pipeline.preparation, table, terms)

    def chunks(self, table: Table, n_threads: int = 1) -> Iterator[Table]:
        """At least one, and as many for each thread. What a member makes of one fits the cache."""
        width = len(self.binner.n_codes) + 4 * len(self.target.classes) + 40
        most = int(np.clip(_CELLS_PER_CHUNK // width, 256, ROWS_PER_BLOCK))
        count = n_threads * -(-max(table.n_rows, 1) // (most * n_threads))
        for first, last in pairwise(np.arange(count + 1) * table.n_rows // count):
            yield table if count == 1 else table.take(slice(first, last))

    def predict(self, table: Table, names: list[str]) -> dict[str, Floats]:
        def of_chunk(chunk: Table, mapper: Callable[..., Any] = map) -> dict[str, Floats]:
            return self.results.predict(self.features(chunk), names, mapper)

        if table.n_rows < _ROWS_WORTH_THREADS:
            return of_chunk(table)
        n_threads = min(count_threads(self.metadata.n_jobs), _MOST_THREADS)
        with ThreadPoolExecutor(n_threads, thread_name_prefix="automl") as threads:
            if table.n_rows < n_threads * _ROWS_WORTH_A_CHUNK:
                return of_chunk(table, threads.map)
            parts = list(threads.map(of_chunk, self.chunks(table, n_threads)))
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    def predict_selected(self, table: Table) -> Floats:
        if 0 < table.n_rows <= _FEW_ROWS and (plan := self._row_plan):
            if table.n_rows == 1:
                return plan.predict(table)
            rows = (table.take(slice(at, at + 1)) for at in range(table.n_rows))
            return np.concatenate(list(map(plan.predict, rows)))
        return self.predict(table, [self.results.selected])[self.results.selected]

    def scores(self, table: Table, targets: Targets, scorer: Scorer) -> dict[str, float]:
        """Of every kept model, each with its own threshold."""
        combinations = self.results.combinations
        return {
            name: combinations[name].decision.score(scorer, targets, predictions)
            for name, predictions in self.predict(table, list(combinations)).items()
        }

    def predict_quantiles(self, table: Table, levels: Floats, exposure: Floats) -> Floats:
        """(rows, levels), of the totals over these exposures."""
        tied = self.results.assessments[self.results.selected].quantile_table
        # An exposure beyond those of the fit is taken as several of the largest.
        seen = tied or self.error_model
        n_parts = (exposure / seen.most_exposure).clip(min=1) if seen else np.ones(len(exposure))
        middles, parts, first = self.predict_selected(table) * exposure[:, None], [], 0
        for chunk in self.chunks(table):
            rows = slice(first, first := first + chunk.n_rows)
            errors_at = self._errors_by_level(chunk, middles[rows] / n_parts[rows, None])
            widening = widening_of_a_sum(errors_at, levels, n_parts[rows])
            parts.append(middles[rows] + errors_at(levels) + widening)
        quantiles = np.concatenate(parts) * (exposure[:, None] > 0)
        if tied and tied.is_whole:
            quantiles = np.floor(quantiles + 0.5)
        return quantiles.clip(*self.range_of_values)

    def _errors_by_level(self, table: Table, middles: Floats) -> Callable[[Floats], Floats]:
        assessment = self.results.assessments[self.results.selected]
        if tied := assessment.quantile_table:
            return partial(tied.errors_at_levels, middles[:, 0])
        spread = Spread.of(np.ones(table.n_rows), [])
        if self.error_model:
            spread = self.error_model.spread(self.features(table), middles)
        return partial(spread.errors_at_levels, assessment.places)

    def predict_in_one_piece(self, table: Table) -> Floats:
        """The selected model's prediction as plain steps on arrays, which can be traced."""
        name = self.results.selected
        return self.results.predict(self.features(table), [name])[name]

    @cached_property
    def row_reader(self) -> RowReader:
        return RowReader(self.schema)

    @cached_property
    def _row_plan(self) -> RowPlan | None:
        if len(self.binner.n_codes) > _WIDEST_TO_PLAN:
            return None
        return RowPlan(self.predict_in_one_piece, self.schema.blank_table(1))

    @property
    def range_of_values(self) -> Bounds:
        """Only a predicted mean is kept off zero, and within reach of the training rows."""
        lowest, highest = self.results.selected_combination.bounds
        return min(lowest, 0), (np.inf if lowest > 0 and highest not in (1, 100) else highest)
