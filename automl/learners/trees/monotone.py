"""Making a tree monotone.

Refusing splits that go the wrong way is not enough: a later split can lift a leaf on the lower side
above one on the upper side. So each constrained split gets a value that all leaves on one side
stay below, and all on the other above.
"""

from automl._core.arrays import AnyArray, Floats, Integers
from automl._core.jit import inlined, routine
from automl.features.binning import MISSING
from automl.learners.trees.nodes import LEFT, RIGHT

_HALVINGS = 20


@routine
def order_leaves(
    nodes: AnyArray, values: Floats, sums: Floats, directions: Integers, sides: Integers
) -> None:
    """In place. `sums` are of gradients and hessians. `sides` has room for nodes and leaves.

    Parents come first, and a later clip stays within the range of its leaves, so none is undone.
    """
    for root in range(len(nodes) if len(directions) else 0):
        direction = directions[nodes[root]["feature"]]
        if direction and nodes[root]["high"] != MISSING:
            _mark_sides(nodes, root, direction, sides[: len(nodes) + len(values)])
            _separate(values[:, 0], sums[:, 1], sides[len(nodes) :])


@inlined
def _mark_sides(nodes: AnyArray, root: int, direction: int, sides: Integers) -> None:
    """Each node and then each leaf gets -1 or 1 on the root's lower or upper side, and else 0."""
    for at in range(len(sides)):
        sides[at] = 0
    for at in range(root, len(nodes)):
        for turn in (LEFT, RIGHT):
            side = (2 * turn - 1) * direction if at == root else sides[at]
            if side:
                child = nodes[at]["children"][turn]
                sides[child if child >= 0 else len(nodes) + ~child] = side


@inlined
def _separate(values: Floats, weights: Floats, sides: Integers) -> None:
    """By the value that changes the leaves least."""
    low, high = 1e300, -1e300
    for leaf in range(len(values)):
        low = min(low, values[leaf]) if sides[leaf] > 0 else low
        high = max(high, values[leaf]) if sides[leaf] < 0 else high
    if high <= low:
        return
    for _ in range(_HALVINGS):
        middle, pull = (low + high) / 2, 0.0
        for leaf in range(len(values)):
            if sides[leaf] * (values[leaf] - middle) < 0:
                pull += weights[leaf] * (values[leaf] - middle)
        low, high = (middle, high) if pull > 0 else (low, middle)
    for leaf in range(len(values)):
        if sides[leaf] * (values[leaf] - low) < 0:
            values[leaf] = low
