"""Which of the user's columns each feature is made from."""

from typing import TypeAlias

import numpy as np

from automl._core.arrays import Floats
from automl.data.schema import Schema
from automl.features.dense import Filler, Projection, Selection
from automl.features.matrix import feature_owners
from automl.features.preparation import Preparation
from automl.features.term_scores import TermScores

Inputs: TypeAlias = frozenset[str]
Lineage: TypeAlias = list[Inputs]  # for each feature


def table_lineage(schema: Schema) -> tuple[Lineage, Inputs]:
    """Of the features that `numeric_columns` gives, and of its terms."""
    texts = schema.columns if schema.sparse_width else schema.of_kind("text")
    own = [frozenset([column.name]) for column in feature_owners(schema)]
    return own, frozenset(column.name for column in texts)


def prepared_lineage(preparation: Preparation, table: Lineage, terms: Inputs) -> Lineage:
    """Of the features that a learner gets."""
    lineage = list(table)
    for encoder in preparation.encoders:
        if isinstance(encoder, TermScores):
            made = [terms]
        else:
            made = []
            for first, second in encoder.sources:
                made.append((table[first] if first >= 0 else made[-1 - first]) | table[second])
        lineage += [each for each in made for _ in range(len(encoder.binner.n_codes) // len(made))]
    for step in preparation.steps:
        if isinstance(step, Filler):
            lineage = [lineage[at] for at in [*step.numbers, *step.indicated]]
        elif isinstance(step, Selection):
            lineage = [lineage[at] for at in step.kept]
        elif isinstance(step, Projection):
            lineage = [frozenset[str]().union(*lineage)] * step.components.shape[1]
    return lineage


def by_column(preparation: Preparation, amounts: Floats, n_columns: int) -> Floats:
    """Share out an amount per prepared feature equally among its columns of a plain matrix."""
    table, totals = [frozenset([str(at)]) for at in range(n_columns)], np.zeros(n_columns)
    lineage = prepared_lineage(preparation, table, frozenset())
    for inputs, amount in zip(lineage, amounts, strict=True):
        totals[list(map(int, inputs))] += amount / len(inputs)
    return totals
