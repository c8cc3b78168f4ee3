"""Fitting small learners to a model's answers."""

import tomllib
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import Floats, Rows, all_rows
from automl.ensemble.second_layer import in_second_layer
from automl.features.dense import MOST_INDICATORS
from automl.features.preparation import prepare
from automl.features.shared import Encoder, Features
from automl.features.term_scores import TermScores
from automl.learners.core import TrainingData, take
from automl.learners.pipeline import Pipeline
from automl.metrics.scorers import Scorer
from automl.model.fitted import FittedModel
from automl.search.space.config import Config
from automl.validation.targets import Targets

_ENCODER_SETTINGS = ("target_statistics", "category_pairs", "integer_codes", "crosses")
_RAREST_CLASS_KEPT = 0.05  # with many classes, a less likely one is kept at random, as this likely
_FEW_CLASSES = 3
_FEATURES_PER_TREE, _MOST_INPUTS_OF_A_NETWORK = 32, 500


class Student(NamedTuple):
    config: Config
    encoders: tuple[Encoder, ...]  # the teacher's own, so that the two see a row alike


@dataclass(frozen=True, eq=False)
class Lesson:
    """Rows with a model's answers."""

    teacher: FittedModel
    features: Features
    answers: Floats
    seed: int

    def students(self, scorer: Scorer) -> list[Student]:
        """Each learner without and with the encoders of the weightiest member that has some."""
        text = (resources.files("automl.search_spaces") / "students.toml").read_text("utf-8")
        entries = {entry.model: entry.params for entry in self.teacher.results.entries}
        encoders = {name: each.preparation.encoders for name, each in self._pipelines.items()}
        essential = tuple(
            each for each in next(iter(encoders.values())) if type(each) is TermScores
        )
        variants: list[tuple[dict[str, Any], tuple[Encoder, ...]]] = [({}, essential)]
        if name := next((name for name in encoders if len(encoders[name]) > len(essential)), None):
            settings = {key: True for key in _ENCODER_SETTINGS if entries[name].get(key)}
            variants.append((settings, encoders[name]))
        students, n_dense = [], self.features.columns.n_levels.clip(1, MOST_INDICATORS).sum()
        for algorithm, params in tomllib.loads(text).items():
            for settings, own in variants:
                config = Config.of(algorithm, params | settings | self._loss(scorer))
                if self.teacher.schema.constrained:
                    config = config.with_settings(**config.spec.monotone_settings or {})
                if config.reads_bins or n_dense <= _MOST_INPUTS_OF_A_NETWORK:
                    students.append(Student(config, own))
        return students

    def teach(self, student: Student) -> Pipeline:
        (config, encoders), task, features = student, self.teacher.target.task, self.features
        everything = all_rows(len(self.answers))
        unlabelled = Targets(self.answers[:, 0], np.ones(len(everything)), np.empty(0), 1, 1)
        preparation, table = prepare(
            features,
            tuple(map(features.encode, encoders)),
            unlabelled,
            everything,
            config.feature_settings,
            as_bins=config.reads_bins,
            fold_seed=self.seed,
        )
        rows, target, weights = self._as_labels() if task.is_classification else self._as_values()
        training = TrainingData(
            take(table.inputs, rows),
            target,
            weights,
            task.n_classes,
            all_rows(len(rows)),
            seed=self.seed,
            directions=preparation.directions(features.columns),
        )
        if config.reads_bins:  # or the time would grow with every column
            share = min(config.params["max_features"], _FEATURES_PER_TREE / table.inputs.n_features)
            config = config.with_settings(max_features=share)
        fitted = config.spec.fit(training, config.learner_settings)
        pipeline = Pipeline(preparation, fitted.predictor)
        if lead := self._with_a_trend:
            return replace(pipeline, trend=lead.trend, target_transform=lead.target_transform)
        return pipeline

    @property
    def _pipelines(self) -> dict[str, Pipeline]:
        """One of each member that reads the table, the weightiest first."""
        results = self.teacher.results
        shares = results.selected_combination.shares
        names = sorted(results.members_of([results.selected]), key=lambda at: -shares.get(at, 0))
        return {at: results.members[at].pipelines[0] for at in names if not in_second_layer(at)}

    @property
    def _with_a_trend(self) -> Pipeline | None:
        """No learner extrapolates, so a student keeps the trend of a member."""
        return next((each for each in self._pipelines.values() if each.trend), None)

    def _loss(self, scorer: Scorer) -> dict[str, Any]:
        """Where an error counts by its ratio to the value, so does the student's."""
        is_relative = scorer.power or scorer.loss in ("logarithmic_error", "relative_error")
        if (
            not is_relative
            or self._with_a_trend
            or self.answers.min() < 0
            or not self.answers.any()
        ):
            return {}
        return {
            "loss": "tweedie",
            "power": min(scorer.power or 2.0, 2.0 if self.answers.all() else 1.5),
        }

    def _as_values(self) -> tuple[Rows, Floats, Floats]:
        values = self.answers[:, 0].copy()
        if (lead := self._with_a_trend) and lead.trend:
            values = lead.target_transform.apply(values) if lead.target_transform else values
            values = lead.trend.remove(
                values, lead.trend.predict(self.features.columns.matrix)[:, 0]
            )
        return all_rows(len(values)), values, np.ones(len(values))

    def _as_labels(self) -> tuple[Rows, Floats, Floats]:
        """A row comes once for each class, with its probability as the weight."""
        rng, chances = np.random.default_rng(self.seed), self.answers
        least = _RAREST_CLASS_KEPT if chances.shape[1] > _FEW_CLASSES else 1e-9
        rows, labels = np.nonzero(chances > least * rng.random(chances.shape))
        return rows.astype(np.uint32), labels.astype(float), chances[rows, labels].clip(min=least)
