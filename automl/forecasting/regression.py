"""The linear effects on one series of the numbers that are known in advance."""

import math

from automl._core.arrays import Floats
from automl._core.jit import inlined, routine

_FEWEST_CHANGES = 6


@inlined
def effect_of(covariates: Floats, cell: int, slopes: Floats, centres: Floats) -> float:
    """A missing value has none."""
    total = 0.0
    for each in range(len(slopes)):
        deviation = covariates[each, cell] - centres[each]
        total += 0.0 if math.isnan(deviation) else slopes[each] * deviation
    return total


@routine
def improve_slopes(
    rest: Floats, covariates: Floats, first: int, slopes: Floats, centres: Floats
) -> None:
    """One pass of coordinate descent. `rest` is what they leave, from the cell `first` on.

    It is on the changes from one period to the next, since any two trends explain each other.
    A slope is shrunk by how much of it could be chance.
    """
    for each in range(len(slopes)):
        column = covariates[each, first : first + len(rest)]
        products = squares = total = count = 0.0
        for at in range(1, len(rest)):
            change = column[at] - column[at - 1]
            response = rest[at] - rest[at - 1] + slopes[each] * change
            if not math.isnan(response):
                products, squares = products + change * response, squares + change * change
                total, count = total + response * response, count + 1
        slope = 0.0
        if products and count >= _FEWEST_CHANGES:
            explained = products * products / squares
            chance = 3 * max(total - explained, 0.0) / count
            slope = products / squares * max(1 - chance / explained, 0.0)
        for at in range(len(rest)):
            if not math.isnan(column[at]):
                rest[at] -= (slope - slopes[each]) * (column[at] - centres[each])
        slopes[each] = slope
