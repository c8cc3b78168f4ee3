"""What a run leaves in the model file, and how that predicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from automl.arrays import Floats
from automl.ensemble.estimate import Estimate
from automl.ensemble.member import Member
from automl.ensemble.second_layer import PREFIX, SecondLayer
from automl.ensemble.selection import Recipe
from automl.features.shared import Features
from automl.metrics import Measure
from automl.search.history import Entry


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the predictions of unseen rows say about one model."""

    expected_score: Estimate
    score_by_threshold: Floats | None = None  # two rows, for a label metric and two classes
    residual_quantiles: Floats | None = None  # for regression


@dataclass(frozen=True, eq=False)
class Results:
    entries: tuple[Entry, ...]
    members: dict[str, Member]
    recipes: dict[str, Recipe]  # of every model that can predict, single ones included
    assessments: dict[str, Assessment]
    selected: str
    second_layer: SecondLayer | None = None

    def members_of(self, names: Iterable[str]) -> list[str]:
        """All that these models need, the first layer first."""
        direct = [member for name in names for member in self.recipes[name].members]
        upper = [member for member in direct if member.startswith(PREFIX)]
        feeding = self.second_layer.inputs if upper and self.second_layer else ()
        return list(
            dict.fromkeys([*feeding, *(each for each in direct if each not in upper), *upper])
        )

    def keeping(self, names: Iterable[str]) -> Results:
        """With only these models able to predict, and the single ones that they are made of."""
        names = list(names)
        members = {member: self.members[member] for member in self.members_of(names)}
        kept = [name for name in self.recipes if name in names or name in members]
        return replace(
            self,
            members=members,
            recipes={name: self.recipes[name] for name in kept},
            assessments={name: each for name, each in self.assessments.items() if name in kept},
            second_layer=self.second_layer
            if any(name.startswith(PREFIX) for name in members)
            else None,
        )

    def with_threshold(self, threshold: float, measure: Measure | None) -> Results:
        """With another threshold for the selected model, and the score to expect with it."""
        name = self.selected
        recipe = self.recipes[self.selected]
        assessment = self.assessments[self.selected]
        curve = assessment.score_by_threshold
        if curve is not None and threshold != recipe.decision.threshold:
            score = float(np.interp(threshold, curve[0], curve[1]))
            assessment = replace(
                assessment, expected_score=assessment.expected_score.moved_to(score, measure)
            )
        recipe = replace(recipe, decision=replace(recipe.decision, threshold=threshold))
        return replace(
            self,
            recipes=self.recipes | {name: recipe},
            assessments=self.assessments | {name: assessment},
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
                by_member[name] = self.members[name].combine(
                    islice(outputs, len(self.members[name].pipelines))
                )

        needed = self.members_of(names)
        run([name for name in needed if not name.startswith(PREFIX)], features)
        if (layer := self.second_layer) and len(by_member) < len(needed):
            run(
                needed[len(by_member) :],
                layer.features(features.columns, [by_member[name] for name in layer.inputs]),
            )
        return {
            name: self.recipes[name].combine(by_member[each] for each in self.recipes[name].members)
            for name in names
        }
