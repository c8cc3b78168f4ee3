"""One small learner in place of an ensemble, and what that costs in error."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Integers, Rows, all_rows
from automl._core.errors import InputError, collecting_warnings, warn
from automl._core.machine import count_threads, one_blas_thread
from automl._core.version import VERSION
from automl.data.frames import Source
from automl.data.schema import Table
from automl.ensemble.member import Member
from automl.ensemble.selection import Combination
from automl.features.perturbation import Perturber
from automl.learners.pipeline import Pipeline
from automl.learners.predictors import TreeSum
from automl.learners.warmup import first_compile
from automl.metrics.scorers import Metric, Scorer
from automl.metrics.surrogate import SurrogateLoss
from automl.model.fitted import FittedModel
from automl.model.results import Assessment, Entry, Results
from automl.report.progress import Display
from automl.report.summary import COMPILING, describe_distillation
from automl.training.latency import milliseconds_for
from automl.training.options import scorer_for
from automl.training.students import Lesson, Student
from automl.validation.targets import Targets

NAME = "distilled"
_FEWEST_ROWS = 20
_FEWEST_MADE_UP, _MOST_ROWS, _MOST_CELLS = 40_000, 150_000, 8_000_000
_SHARE_HELD_OUT, _ROWS_TO_TEST = 0.1, 3000
_N_OUTCOMES = 20  # of a regression's row
# The rise in loss that is worth paying to do without a step that takes about ten microseconds.
_PRICE_OF_A_STEP = 0.008
_FEWEST_TREES = 8
_MARGIN = 1.5


class _Exam(NamedTuple):
    """Rows that no student saw, with every outcome that the teacher thinks possible for each.

    Real rows and their labels would flatter the teacher, which has learned from them.
    """

    table: Table
    exposure: Floats
    rows: Integers  # of the table, for each outcome
    outcomes: Targets

    @staticmethod
    def of(teacher: FittedModel, table: Table, exposure: Floats, scorer: Scorer) -> "_Exam":
        target, answers = teacher.target, teacher.predict_selected(table) * exposure[:, None]
        if target.task.is_classification:
            rows, labels = np.nonzero(answers > min(1e-3, answers.mean(axis=0).min()) / 100)
            values, weights = labels.astype(float), answers[rows, labels]
        else:
            levels = (np.arange(_N_OUTCOMES) + 0.5) / _N_OUTCOMES
            outcomes = teacher.predict_quantiles(table, levels, exposure)
            means = outcomes.mean(axis=1, keepdims=True)
            if scorer.power:
                outcomes = np.where(means > 0, outcomes * answers / means.clip(min=1e-300), answers)
                outcomes = outcomes.clip(min=1e-3 * answers * (scorer.power == 2))
            elif scorer.wants_the_mean:
                outcomes += answers - means
            rows = np.repeat(np.flatnonzero(exposure), _N_OUTCOMES)
            values, weights = outcomes[exposure > 0].ravel(), np.ones(len(rows))
        n_columns = len(teacher.schema.used)
        targets = Targets(values, weights, target.classes, target.positive, n_columns)
        return _Exam(table, exposure, rows, targets)

    def answers(self, model: FittedModel) -> Floats:
        return (model.predict_selected(self.table) * self.exposure[:, None])[self.rows]

    def score(self, model: FittedModel, scorer: Scorer) -> float:
        outcomes = replace(self.outcomes, positive=model.target.positive)
        return model.results.selected_combination.decision.score(
            scorer, outcomes, self.answers(model)
        )

    def widening(self, small: FittedModel, teacher: FittedModel) -> float:
        """How many times as large the student's errors are."""
        own, theirs = (
            np.abs(self.answers(each)[:, 0] - self.outcomes.values).mean()
            for each in (small, teacher)
        )
        return max(float(own / theirs), 1.0) if theirs else 1.0

    def loss(self, model: FittedModel, scorer: Scorer) -> float:
        """Smooth where a metric may not be."""
        surrogate = SurrogateLoss(self.outcomes, scorer)
        loss = float(surrogate.loss(surrogate.row_statistics(self.answers(model))))
        return loss**0.5 if scorer.wants_the_mean else loss


def distill(
    teacher: FittedModel,
    source: Source,
    rows: tuple[Table, Floats],
    metric: Metric | Scorer,
    max_latency_ms: float | None,
    display: Display,
) -> FittedModel:
    """`rows` are the source as the teacher reads it, with their exposures."""
    (table, exposure), scorer = rows, scorer_for(metric, teacher.target.task)
    if table.n_rows < _FEWEST_ROWS:
        raise InputError(f"distill needs at least {_FEWEST_ROWS} rows, and best those of the fit.")
    started, seed = time.perf_counter(), teacher.metadata.seed
    display.update("asking the model about real and perturbed rows", 0.0)
    taught, tested, held = _make_rows(teacher, table, np.random.default_rng(seed))
    lesson = Lesson(teacher, teacher.features(taught), teacher.predict_selected(taught), seed)
    exam = _Exam.of(teacher, tested, exposure[held], scorer)
    students, models = lesson.students(scorer), []
    with (
        first_compile(lambda: display.say(COMPILING)),
        one_blas_thread(),
        ThreadPoolExecutor(count_threads(teacher.metadata.n_jobs)) as threads,
    ):
        for student, pipeline in zip(students, threads.map(lesson.teach, students), strict=True):
            models.append(_as_model(teacher, student, pipeline))
            display.update(
                f"fitted {len(models)} of {len(students)} small learners",
                len(models) / len(students),
            )
    with collecting_warnings() as warnings:
        if max_latency_ms:
            row = table.take(all_rows(1))
            models = _within(max_latency_ms, models, row, _time_to_read(teacher, source))
    least = exam.loss(teacher, scorer)
    best = min(models, key=lambda each: exam.loss(each, scorer) + least * _price_of(each))
    small = _assessed(best, teacher, exam, scorer, time.perf_counter() - started)
    display.say(describe_distillation(small.results, teacher.results, scorer.name))
    kept = (*small.metadata.warnings, *warnings)
    return replace(
        small, metadata=replace(small.metadata, max_latency_ms=max_latency_ms, warnings=kept)
    )


def _make_rows(
    teacher: FittedModel, table: Table, rng: np.random.Generator
) -> tuple[Table, Table, Rows]:
    """Rows to teach on, and rows to test on with the real ones that those were made from."""
    most = min(_MOST_CELLS // len(teacher.binner.n_codes), _MOST_ROWS)
    sample = rng.permutation(all_rows(table.n_rows))[: max(most // 2, 10 * _FEWEST_ROWS)]
    real, n_held = table.take(sample), round(_SHARE_HELD_OUT * len(sample))
    perturber = Perturber(teacher.schema, real, rng)
    n_made_up = max(min(_FEWEST_MADE_UP, most - len(sample)), len(sample))
    made_up = perturber.around(rng.integers(n_held, len(sample), size=n_made_up))
    held = np.resize(all_rows(n_held), min(_ROWS_TO_TEST, n_made_up))
    return real.take(slice(n_held, None)).followed_by(made_up), perturber.around(held), sample[held]


def _as_model(teacher: FittedModel, student: Student, pipeline: Pipeline) -> FittedModel:
    """It has the teacher's scores until it is assessed."""
    theirs, config = teacher.results, student.config
    decision, bounds = theirs.selected_combination.decision, theirs.selected_combination.bounds
    results = Results(
        entries=(Entry(NAME, config.algorithm, validated_by="teacher", params=config.params),),
        members={NAME: Member((pipeline,))},
        combinations={NAME: Combination.of_one(NAME, decision, bounds)},
        assessments={NAME: theirs.assessments[theirs.selected]},
        selected=NAME,
    )
    return replace(teacher, results=results)


def _price_of(model: FittedModel) -> float:
    preparation = model.results.members[NAME].pipelines[0].preparation
    return _PRICE_OF_A_STEP * (len(preparation.encoders) + bool(preparation.steps))


def _time_to_read(teacher: FittedModel, source: Source) -> float:
    """One row, as a dict if it can be one."""
    if isinstance(source, pd.DataFrame):
        [cells] = teacher.schema.as_frame(source[:1]).to_dict("records")
        if teacher.row_reader.read(cells):
            return milliseconds_for(partial(teacher.row_reader.read, cells))
    return milliseconds_for(partial(teacher.schema.read, source[:1]))


def _within(
    limit: float, models: list[FittedModel], row: Table, to_read: float
) -> list[FittedModel]:
    """Those that meet the limit, if need be with fewer trees. If none does, the quickest."""

    def with_half_the_trees(model: FittedModel) -> FittedModel | None:
        [pipeline] = model.results.members[NAME].pipelines
        if (
            not isinstance(booster := pipeline.predictor, TreeSum)
            or booster.trees.n_trees < 2 * _FEWEST_TREES
        ):
            return None
        halved = replace(booster, trees=booster.trees.head(booster.trees.n_trees // 2))
        members = {NAME: Member((replace(pipeline, predictor=halved),))}
        return replace(model, results=replace(model.results, members=members))

    timed = []
    for first in models:
        model: FittedModel | None = first
        while model:
            timed.append((milliseconds_for(partial(model.predict_selected, row)) + to_read, model))
            model = with_half_the_trees(model) if _MARGIN * timed[-1][0] > limit else None
    if quick := [model for milliseconds, model in timed if _MARGIN * milliseconds <= limit]:
        return quick
    least = min(milliseconds for milliseconds, _ in timed)
    warn(
        f"No small model is sure to meet max_latency_ms={limit:g}. "
        f"The quickest takes about {least:.2g} ms."
    )
    return [model for milliseconds, model in timed if milliseconds <= _MARGIN * least]


def _assessed(
    small: FittedModel, teacher: FittedModel, exam: _Exam, scorer: Scorer, seconds: float
) -> FittedModel:
    def moved(own: FittedModel, theirs: FittedModel) -> Assessment:
        before = theirs.results.assessments[theirs.results.selected]
        change = exam.score(own, scorer) - exam.score(theirs, scorer)
        change *= np.isfinite(change) and scorer.as_error(change) > 0  # a gain would be chance
        return before.shifted(float(np.nan_to_num(change)), scorer)

    assessment, others = moved(small, teacher), None
    if teacher.results.for_the_other_class:
        others = {NAME: moved(small.with_the_other_class(), teacher.with_the_other_class())}
    if assessment.residual_quantiles is not None:
        assessment = assessment.widened(exam.widening(small, teacher))
    [entry], before = small.results.entries, teacher.results
    milliseconds = milliseconds_for(partial(small.predict_in_one_piece, exam.table))
    entry = replace(
        entry,
        score=assessment.expected_score.value,
        fit_seconds=seconds,
        predict_ms=1000 * milliseconds / exam.table.n_rows,
        finished_at=seconds,
    )
    theirs = next(each for each in before.entries if each.model == before.selected)
    expected = before.assessments[before.selected].expected_score.value
    theirs = replace(theirs, model="teacher", score=expected)
    results = replace(
        small.results,
        entries=(entry, theirs),
        assessments={NAME: assessment},
        for_the_other_class=others,
    )
    metadata = replace(teacher.metadata, date=date.today().isoformat(), version=VERSION)
    return replace(small, results=results, metadata=metadata)
