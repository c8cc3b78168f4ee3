"""Rows that have some of their cells from other rows, as explanations need them."""

import numpy as np
from scipy import sparse

from automl._core.arrays import Flags, Integers
from automl.data.column import Column
from automl.data.schema import Schema, Table
from automl.data.text import N_TERMS

# Stands for the columns of a large sparse matrix, as far as they act through their term scores.
SPARSE_COLUMNS = Column("(all sparse columns)", "text")


def parts_of(schema: Schema) -> list[Column]:
    """What can be exchanged."""
    return schema.used + [SPARSE_COLUMNS] * bool(schema.sparse_width)


def mixed(schema: Schema, table: Table, donors: Table, is_given: Flags) -> Table:
    """`is_given` is (parts, rows), or (parts, 1) for the same in each row."""
    owners, terms = _owners(schema), table.terms
    arrays = [
        np.where(is_given[own], theirs, ours)
        for own, theirs, ours in zip(owners, donors[:3], table[:3], strict=True)
    ]
    if terms is not None and donors.terms is not None:
        is_given = np.broadcast_to(is_given, (len(is_given), table.n_rows))
        kept, given = terms.tocoo(copy=True), donors.terms.tocoo(copy=True)
        kept.data *= ~is_given[_owners_of_terms(schema, kept.col), kept.row]
        given.data *= is_given[_owners_of_terms(schema, given.col), given.row]
        terms = sparse.csr_array(kept + given)
    return Table(arrays[0], arrays[1], arrays[2], terms)


def differing(schema: Schema, table: Table, others: Table) -> Flags:
    """(parts, rows)."""
    differs = np.zeros((len(parts_of(schema)), table.n_rows), bool)
    for own, ours, theirs in zip(_owners(schema), table[:3], others[:3], strict=True):
        differs[own] |= (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if table.terms is not None:
        rows, terms = (table.terms != others.terms).nonzero()
        differs[_owners_of_terms(schema, terms), rows] = True
    return differs


def _owners(schema: Schema) -> list[Integers]:
    """For the numbers, the dates and the categories."""
    places = {column: at for at, column in enumerate(schema.used)}
    kinds = schema.numbers, schema.dates, schema.categories
    return [np.array([places[column] for column in each], np.intp) for each in kinds]


def _owners_of_terms(schema: Schema, terms: Integers) -> Integers:
    if schema.sparse_width:
        return np.full(len(terms), len(schema.used))
    return np.flatnonzero([column.kind == "text" for column in schema.used])[terms // N_TERMS]
