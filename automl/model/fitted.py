"""Everything that a model file holds, and the way from a typed table to predictions."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from automl._core.arrays import Floats
from automl._core.machine import count_cores
from automl._core.stored import stored
from automl.data.schema import Schema, Table
from automl.data.target import TargetCoding
from automl.ensemble.second_layer import in_second_layer
from automl.features.binning import Binner
from automl.features.lineage import Lineage, prepared_lineage, table_lineage
from automl.features.matrix import numeric_columns
from automl.features.shared import Features
from automl.learners.pipeline import Pipeline
from automl.model.quantiles import ErrorModel, Spread, at_levels, widening_of_a_sum
from automl.model.results import Results
from automl.model.summary import TableSummary
from automl.validation.targets import Bounds

_CELLS_PER_CHUNK = 400_000
_ROWS_WORTH_THREADS = 128
_MOST_THREADS = 8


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

    def chunks(self, table: Table) -> Iterator[Table]:
        """Small enough that what all members make of one fits in memory. At least one."""
        width = len(self.binner.n_codes) + 4 * len(self.target.classes) + 40
        step = max(_CELLS_PER_CHUNK // width, 256)
        for first in range(0, max(table.n_rows, 1), step):
            yield table if table.n_rows <= step else table.take(slice(first, first + step))

    def predict(self, table: Table, names: list[str]) -> dict[str, Floats]:
        if table.n_rows < _ROWS_WORTH_THREADS:
            return self.results.predict(self.features(table), names)
        n_jobs, n_cores = self.metadata.n_jobs, count_cores()
        wanted = n_jobs if n_jobs > 0 else n_cores + 1 + n_jobs
        n_threads = max(min(wanted, n_cores, _MOST_THREADS), 1)
        with ThreadPoolExecutor(n_threads, thread_name_prefix="automl") as threads:
            chunks = map(self.features, self.chunks(table))
            parts = [self.results.predict(chunk, names, threads.map) for chunk in chunks]
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    def predict_selected(self, table: Table) -> Floats:
        return self.predict(table, [self.results.selected])[self.results.selected]

    def predict_quantiles(self, table: Table, levels: Floats, exposure: Floats) -> Floats:
        """(rows, levels), of the totals over these exposures."""
        ranked, errors = self.results.assessments[self.results.selected].places, self.error_model
        # An exposure beyond those of the fit is taken as several of the largest.
        n_parts = (
            (exposure / errors.most_exposure).clip(min=1) if errors else np.ones(len(exposure))
        )
        middles, parts, first = self.predict_selected(table) * exposure[:, None], [], 0
        for chunk in self.chunks(table):
            rows = slice(first, first := first + chunk.n_rows)
            spread = Spread.of(np.ones(chunk.n_rows), [])
            if errors:
                spread = errors.spread(self.features(chunk), middles[rows] / n_parts[rows, None])
            widening = widening_of_a_sum(spread, ranked, levels, n_parts[rows])
            parts.append(middles[rows] + spread.errors_at(at_levels(ranked, levels)) + widening)
        quantiles = np.concatenate(parts) * (exposure[:, None] > 0)
        return quantiles.clip(*self.range_of_values)

    @property
    def range_of_values(self) -> Bounds:
        """Only a predicted mean is kept off zero, and within reach of the training rows."""
        lowest, highest = self.results.combinations[self.results.selected].bounds
        return min(lowest, 0), (np.inf if lowest > 0 and highest not in (1, 100) else highest)
