"""A readable model as a table: coefficients, rules or curves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from automl._core.arrays import Flags, Floats
from automl.ensemble.combiners import Linear
from automl.ensemble.member import Member
from automl.features.binning import MISSING, Bins, edges_by_feature
from automl.features.dense import Filler
from automl.features.naming import Feature, encoded_features, table_features
from automl.learners.additive.cycles import SIDE
from automl.learners.pipeline import Pipeline
from automl.learners.trees.nodes import LEFT, RIGHT
from automl.model.fitted import FittedModel

READABLE = ("additive", "linear", "tree")
_UNITS = {"moment": " (seconds since 1970)", "place": " (place in its order, from 0)"}
_ADVICE = (
    'For a model to read, fit with algorithms=["additive"], or with "linear" or "tree" and '
    'ensemble="none".'
)


def describe(fitted: FittedModel) -> pd.DataFrame:
    results = fitted.results
    names, entries = (
        results.members_of([results.selected]),
        {each.model: each for each in results.entries},
    )
    if len(names) > 1 or (algorithm := entries[names[0]].algorithm) not in READABLE:
        shares = results.selected_combination.shares
        members = [(name, entries[name].algorithm, shares.get(name, 0.0)) for name in names]
        kept = [name for name in results.members if entries[name].algorithm in READABLE]
        note = _ADVICE + (f" Or describe select({kept[0]!r}), which is kept." if kept else "")
        frame = pd.DataFrame(members, columns=["model", "algorithm", "weight"]).assign(note=note)
        return frame.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
    member = results.members[names[0]]
    read = {"additive": _curves, "linear": _coefficients, "tree": _rules}[algorithm]
    parts = [read(_Fit(fitted, member, each)) for each in member.pipelines]
    if len(parts) == 1:
        return parts[0]
    return (
        pd.concat(parts, keys=range(1, len(parts) + 1), names=["fold"])
        .reset_index(0)
        .reset_index(drop=True)
    )


class _Fit(NamedTuple):
    fitted: FittedModel
    member: Member
    pipeline: Pipeline

    @property
    def predictor(self) -> Any:
        return self.pipeline.predictor

    @property
    def features(self) -> list[Feature]:
        """Before any dense step."""
        own = table_features(self.fitted.schema)
        encoders = self.pipeline.preparation.encoders
        return own + [each for encoder in encoders for each in encoded_features(encoder, own)]

    @property
    def bins(self) -> Bins:
        blank = self.fitted.features(self.fitted.schema.blank_table(1))
        bins: Bins = self.pipeline.preparation.transform(blank)
        return bins

    def by_output(self, rows: list[dict[str, Any]], scores: Floats, name: str) -> pd.DataFrame:
        """`scores` are (rows, scores), with the intercept first. They get the calibration."""
        target, pipeline, results = self.fitted.target, self.pipeline, self.fitted.results
        task, combination, scores = (
            target.task,
            results.selected_combination,
            scores.copy(),
        )
        is_logarithmic = bool(pipeline.target_transform) or self.predictor.link == "exp"
        if pipeline.class_growth is not None:
            shifts = np.log(pipeline.class_growth)
            scores[0] -= np.diff(shifts) if task.is_binary else shifts
        for line in (self.member.calibration, combination.combiner, combination.calibration):
            if not isinstance(line, Linear):
                continue
            if is_logarithmic and not line.has_log_link:
                scores[0] += np.log(line.weights[0])
            else:
                scores *= line.weights[0]
                scores[0] += np.diff(line.bias) if task.is_binary else line.bias
        frame = pd.DataFrame(rows)
        if task.is_multiclass:
            by_class = zip(target.classes, scores.T, strict=True)
            parts = [frame.assign(**{"class": label, name: own}) for label, own in by_class]
            return pd.concat(parts, ignore_index=True).assign(scale="softmax score")
        scale = f"log of {target.name}" if is_logarithmic else target.name
        if pipeline.target_transform and (offset := pipeline.target_transform.offset):
            scale = f"log of ({target.name} + {offset:.6g})"
        if task.is_binary:
            scale = f"log odds of {target.classes[target.positive]}"
        scale += ", per unit of exposure" * bool(target.exposure) + ", beyond its trend" * bool(
            pipeline.trend
        )
        return frame.assign(
            **{name: scores[:, 0] * (1 if target.positive else -1) + 0.0}, scale=scale
        )


def _coefficients(fit: _Fit) -> pd.DataFrame:
    """Every step after the filler is affine, so the images of unit vectors give their product."""
    filler, *steps = fit.pipeline.preparation.steps
    assert isinstance(filler, Filler)
    width, features = len(filler.numbers) + len(filler.indicated), fit.features
    probes: Any = np.eye(width + 1, width, -1)
    for step in steps:
        probes = step.transform(probes)
    scores = fit.predictor.scores(probes)
    scores[1:] -= scores[0]
    terms = [
        (each, each.name + _UNITS.get(each.holds, ""))
        for each in (features[at] for at in filler.numbers)
    ]
    for at, level in zip(filler.indicated, filler.levels, strict=True):
        feature = features[at]
        label = feature.column.levels[int(level) - 1] if feature.column and level > 0 else "missing"
        terms.append((feature, f"{feature.name} is {label}"))
    rows: list[dict[str, Any]] = [{"term": "intercept", "column": None}]
    rows += [{"term": term, "column": each.column and each.column.name} for each, term in terms]
    return fit.by_output(rows, scores, "coefficient")


def _rules(fit: _Fit) -> pd.DataFrame:
    bins, features, tree, fitted = fit.bins, fit.features, fit.predictor.trees, fit.fitted
    edges, rules, leaves = edges_by_feature(bins.edges, bins.n_codes), [], []
    pending: list[tuple[int, dict[int, Flags]]] = [(0 if len(tree.nodes) else ~0, {})]
    while pending:
        at, reached = pending.pop()
        if at < 0:
            conditions = (
                _condition(features[each], codes, edges[each]) for each, codes in reached.items()
            )
            rules.append(" and ".join(conditions) or "always")
            leaves.append(~at)
            continue
        feature, low, high, children = tree.nodes[at]
        codes = np.arange(bins.n_codes[feature])
        goes_left, so_far = (codes >= low) & (codes <= high), reached.get(feature, codes >= 0)
        for turn, own in ((RIGHT, ~goes_left), (LEFT, goes_left)):
            pending.append((children[turn], reached | {feature: so_far & own}))
    raw = replace(fit.pipeline, predictor=_Unchanged()).predict_prepared(tree.values[leaves])
    member = replace(fit.member, pipelines=(fit.pipeline,)).combine([raw])
    combination = fitted.results.combinations[fitted.results.selected]
    predictions, frame = combination.combine([member]), pd.DataFrame({"rule": rules})
    if fitted.target.task.is_regression:
        return frame.assign(
            **{"beyond_the_trend" if fit.pipeline.trend else "prediction": predictions[:, 0]}
        )
    classes = fitted.target.classes
    chances = {f"p_{label}": own for label, own in zip(classes, predictions.T, strict=True)}
    return frame.assign(prediction=classes[combination.decision.labels(predictions)], **chances)


class _Unchanged:
    def predict(self, inputs: Floats) -> Floats:
        return inputs


def _condition(feature: Feature, codes: Flags, edges: Floats) -> str:
    has_missing = feature.column is None or feature.column.missing_share > 0
    return feature.condition(codes, edges, may_be_missing=has_missing)


def _curves(fit: _Fit) -> pd.DataFrame:
    """A row for each level or bin, and for each cell of a pair. A prediction is the sum of those
    that a row is in.
    """
    model, bins, features = fit.predictor, fit.bins, fit.features
    edges = edges_by_feature(bins.edges, bins.n_codes)
    rows: list[dict[str, Any]] = [
        {"term": "intercept", "column": None, "value": None, "low": np.nan, "high": np.nan}
    ]
    scores, of_levels = [model.base], dict[tuple[str, str], int]()
    for at, feature in enumerate(features):
        for codes, cell in _parts(feature, np.arange(bins.n_codes[at]), edges[at]):
            effect = model.effects[:, at, codes.argmax()]
            key = cell["column"], cell["value"]
            if feature.holds in ("level", "rank", "place") and of_levels.setdefault(
                key, len(rows)
            ) < len(rows):
                scores[of_levels[key]] = (
                    scores[of_levels[key]] + effect
                )  # a category can be two features
            else:
                rows.append(cell)
                scores.append(effect)
    for term, pair in enumerate(model.pairs, start=len(features)):
        places = [model.places[at, : bins.n_codes[at]] for at in pair]
        name = " & ".join(features[at].name for at in pair)
        for first, second in product(*map(np.unique, places)):
            sides = zip(pair, places, (first, second), strict=True)
            value = " and ".join(
                features[at].condition(own == place, edges[at]) for at, own, place in sides
            )
            rows.append({"term": name, "value": value})
            scores.append(model.effects[:, term, SIDE * int(first) + int(second)])
    return fit.by_output(rows, np.array(scores), "effect")


def _parts(feature: Feature, codes: Any, edges: Floats) -> Iterator[tuple[Flags, dict[str, Any]]]:
    column = feature.column and feature.column.name
    for code in [*codes[1:], MISSING]:
        own = codes == code
        if feature.holds in ("level", "rank", "place"):
            for level in feature.levels(own, edges):
                yield own, {"term": column, "column": column, "value": level}
        else:
            low, high = map(feature.value, feature.span(own, edges))
            value = feature.condition(own, edges)
            yield (
                own,
                {"term": feature.name, "column": column, "value": value, "low": low, "high": high},
            )
