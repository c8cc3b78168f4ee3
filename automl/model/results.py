"""What a run leaves in the model file, and how that predicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import field, replace
from itertools import islice
from typing import Any

import numpy as np

from automl._core.arrays import Floats
from automl._core.stored import stored
from automl.ensemble.expected_score import Estimate
from automl.ensemble.member import Member
from automl.ensemble.second_layer import SecondLayer, in_second_layer
from automl.ensemble.selection import Combination
from automl.features.shared import Features
from automl.metrics.scorers import Scorer
from automl.model.tied_quantiles import QuantileTable


@stored("Entry", eq=True)
class Entry:
    """A row of the leaderboard."""

    model: str
    algorithm: str
    score: float = np.nan
    score_std: float = np.nan
    validated_by: str = ""
    fit_seconds: float = np.nan
    predict_ms: float = np.nan
    finished_at: float = np.nan
    params: dict[str, Any] = field(default_factory=dict)
    failure: str = ""


@stored("Assessment")
class Assessment:
    """What the predictions of unseen rows say about one model."""

    expected_score: Estimate
    score_by_threshold: Floats | None = None  # two rows, for a label metric and two classes
    residual_quantiles: Floats | None = None  # for regression: the errors' places, ascending
    are_residuals_signed: bool = True
    quantile_table: QuantileTable | None = None  # in their place, for a target with many ties

    @property
    def places(self) -> Floats:
        """Errors that were stored without their signs are taken to be symmetric."""
        own = self.residual_quantiles
        assert own is not None
        return own if self.are_residuals_signed else np.concatenate([-own[::-1], [0], own])

    def at(self, threshold: float, scorer: Scorer | None) -> Assessment:
        if self.score_by_threshold is None:
            return self
        score = float(np.interp(threshold, *self.score_by_threshold))
        return replace(self, expected_score=self.expected_score.moved_to(score, scorer))

    def shifted(self, change: float, scorer: Scorer) -> Assessment:
        """For a model whose score differs by this much, at any threshold."""
        curve, expected = self.score_by_threshold, self.expected_score
        if curve is not None:
            curve = np.array([curve[0], (curve[1] + change).clip(*scorer.limits)])
        expected = expected.moved_to(expected.value + change, scorer)
        return replace(self, expected_score=expected, score_by_threshold=curve)

    def widened(self, factor: float) -> Assessment:
        """For a regression whose errors are so many times as large."""
        own = self.residual_quantiles
        assert own is not None
        middle = np.median(own) if self.are_residuals_signed else 0.0
        return replace(self, residual_quantiles=middle + factor * (own - middle))

    def mirrored(self) -> Assessment:
        """For the other class's probability, under a metric that treats both classes alike."""
        if (curve := self.score_by_threshold) is None:
            return self
        return replace(self, score_by_threshold=np.array([1 - curve[0], curve[1]])[:, ::-1])


@stored("Results")
class Results:
    entries: tuple[Entry, ...]
    members: dict[str, Member]
    combinations: dict[str, Combination]  # of every model that can predict, single ones included
    assessments: dict[str, Assessment]
    selected: str
    second_layer: SecondLayer | None = None
    # Under a metric of the positive class: the assessments if that were the other one, ...
    for_the_other_class: dict[str, Assessment] | None = None
    has_swapped_classes: bool = False  # ... and whether the entries were scored for that one

    @property
    def selected_combination(self) -> Combination:
        return self.combinations[self.selected]

    def members_of(self, names: Iterable[str]) -> list[str]:
        """All that these models need, the first layer first."""
        direct = [member for name in names for member in self.combinations[name].members]
        upper = [member for member in direct if in_second_layer(member)]
        feeding = self.second_layer.inputs if upper and self.second_layer else ()
        lower = [member for member in direct if member not in upper]
        return list(dict.fromkeys([*feeding, *lower, *upper]))

    def keeping(self, names: Iterable[str]) -> Results:
        """With only these models able to predict, and the single ones that they are made of."""
        names = list(names)
        members = {member: self.members[member] for member in self.members_of(names)}
        kept = [name for name in self.combinations if name in names or name in members]
        combinations = {name: self.combinations[name] for name in kept}
        assessments = {name: each for name, each in self.assessments.items() if name in kept}
        layer = self.second_layer if any(map(in_second_layer, members)) else None
        thinned = replace(self, members=members, second_layer=layer)
        return replace(thinned, combinations=combinations, assessments=assessments)

    def with_threshold(self, threshold: float, scorer: Scorer | None) -> Results:
        """With another threshold for the selected model, and the score to expect with it."""
        name, others = self.selected, self.for_the_other_class
        decision = self.combinations[name].decision
        if threshold == decision.threshold:
            return self
        combination = replace(
            self.combinations[name], decision=replace(decision, threshold=threshold)
        )
        return replace(
            self,
            combinations=self.combinations | {name: combination},
            assessments=self.assessments | {name: self.assessments[name].at(threshold, scorer)},
            for_the_other_class=others and others | {name: others[name].at(1 - threshold, scorer)},
        )

    def with_the_other_class(self) -> Results:
        combinations = {}
        for name, each in self.combinations.items():
            decision = each.decision.for_positive_class(1 - each.decision.positive)
            combinations[name] = replace(each, decision=decision)
        if self.for_the_other_class is None:
            mirrored = {name: each.mirrored() for name, each in self.assessments.items()}
            return replace(self, combinations=combinations, assessments=mirrored)
        return replace(
            self,
            combinations=combinations,
            assessments={name: self.for_the_other_class[name] for name in self.assessments},
            for_the_other_class=self.assessments,
            has_swapped_classes=not self.has_swapped_classes,
        )

    def predict(
        self, features: Features, names: list[str], mapper: Callable[..., Any] = map
    ) -> dict[str, Floats]:
        """The predictions of these models. A member that several share runs once."""
        by_member: dict[str, Floats] = {}

        def run(members: list[str], features: Features) -> None:
            pipelines = [pipeline for name in members for pipeline in self.members[name].pipelines]
            outputs = iter(mapper(lambda pipeline: pipeline.predict(features), pipelines))
            for name in members:
                member = self.members[name]
                by_member[name] = member.combine(islice(outputs, len(member.pipelines)))

        needed = self.members_of(names)
        run([name for name in needed if not in_second_layer(name)], features)
        if (layer := self.second_layer) and len(by_member) < len(needed):
            inputs = [by_member[name] for name in layer.inputs]
            run(needed[len(by_member) :], layer.features(features.columns, inputs))
        wanted = [(name, self.combinations[name]) for name in names]
        return {name: each.combine(by_member[at] for at in each.members) for name, each in wanted}
