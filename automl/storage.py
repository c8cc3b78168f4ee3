"""The model file: which classes it may hold, and what is checked before a loaded one is used."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from automl import archive
from automl.analysis.intervals import ErrorSize
from automl.archive import require
from automl.contents import Circumstances, Contents
from automl.data.column import Column
from automl.data.files import FilePath
from automl.data.frames import MOST_SPARSE_COLUMNS
from automl.data.schema import Schema, Table
from automl.data.spelling import Spelling
from automl.data.target import Target
from automl.data.text import N_TERMS
from automl.ensemble.combiners import Average, Linear, Vote
from automl.ensemble.decision import Decision
from automl.ensemble.estimate import Estimate
from automl.ensemble.member import Member
from automl.ensemble.second_layer import PREFIX, SecondLayer
from automl.ensemble.selection import Recipe
from automl.errors import InputError, listed
from automl.features.binning import Bins
from automl.learners.stored import PIPELINE_TYPES, check_binner, check_pipeline, check_predictor
from automl.search.history import Entry
from automl.search.results import Assessment, Results

# Reading builds these and nothing else. Their names and fields are the file format.
_TYPES: tuple[type, ...] = (
    *(Contents, Circumstances, Schema, Column, Spelling, Target, ErrorSize),
    *(Results, Entry, Assessment, Estimate, SecondLayer, Member, Recipe, Decision),
    *(Average, Vote, Linear, *PIPELINE_TYPES),
)


def write(contents: Contents, path: FilePath) -> None:
    archive.write(
        replace(contents, results=_without_foreign_models(contents.results)), Path(path), _TYPES
    )


def read(path: FilePath) -> Contents:
    try:
        with Path(path).open("rb"):
            pass
    except OSError as cause:
        raise InputError(f"Cannot read {path}: {cause.strerror or cause}") from None
    try:
        contents: Contents = archive.read(Path(path), _TYPES)
        require(type(contents) is Contents, "it holds something else")
        with np.errstate(all="ignore"):
            _check(contents)
    except InputError:
        raise
    except Exception as cause:  # what a damaged file can raise on the way has no limit
        raise InputError(f"{path} is not a model file, or is damaged: {cause}") from None
    return contents


def _without_foreign_models(results: Results) -> Results:
    """Registered learners stay on the leaderboard, but their models are code and are left out."""
    foreign = {name for name, member in results.members.items() if member.is_foreign}
    if needed := foreign.intersection(results.members_of([results.selected])):
        raise InputError(
            f"A model file holds only our own learners, and {results.selected} uses "
            f"{listed(sorted(needed))}. Pickle the model, or select another and save that."
        )
    return results.keeping(
        name for name in results.recipes if foreign.isdisjoint(results.members_of([name]))
    )


def _check(contents: Contents) -> None:
    """Take a made-up row through every model, checking each part before the row reaches it."""
    schema, results = contents.schema, contents.results
    require(0 <= schema.sparse_width <= MOST_SPARSE_COLUMNS, "its table is too wide")
    for column in schema.dates:
        pd.Timestamp(0, tz=column.spelling.zone or None)  # raises if the zone is unknown
    n_terms = schema.sparse_width + N_TERMS * len(schema.of_kind("text"))
    numbers, dates, codes = (
        np.zeros((len(each), 1)) for each in (schema.numbers, schema.dates, schema.categories)
    )
    table = Table(
        numbers,
        dates,
        codes.astype(np.int32),
        csr_array((1, n_terms), dtype=np.float32) if n_terms else None,
    )
    features = contents.features(table)
    check_binner(contents.binner, features.columns.matrix.shape[1])
    guess = np.full((1, n_outputs := max(len(contents.target.classes), 1)), 1 / n_outputs)
    upper = features
    if layer := results.second_layer:
        upper = layer.features(features.columns, [guess] * len(layer.inputs))
        check_binner(layer.binner, upper.columns.matrix.shape[1])
    for name, member in results.members.items():
        for pipeline in member.pipelines:
            check_pipeline(pipeline, upper if name.startswith(PREFIX) else features)
    if size := contents.error_size:
        check_binner(size.binner, 1)
        check_predictor(size.models, Bins.join([features.bins(), size.binner.transform(guess)]))

    for name, predictions in results.predict(features, list(results.recipes)).items():
        require(
            predictions.shape == guess.shape and name in results.assessments,
            "a model is incomplete",
        )
        contents.target.classes[results.recipes[name].decision.labels(predictions)[: n_outputs - 1]]
    require(results.selected in results.recipes, "no model is selected")
    require(
        {entry.model for entry in results.entries} >= set(results.recipes), "a model is not listed"
    )
    require(
        (contents.target.task == "regression") == (n_outputs == 1),
        "its task does not fit its classes",
    )
