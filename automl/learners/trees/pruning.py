"""Cutting a grown tree back. Each rule only says which splits to keep."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np

from automl._core.arrays import Codes, Flags, Floats, Integers, Rows
from automl.learners.trees.cart import CONTINUES, Grown
from automl.learners.trees.nodes import LEFT, RIGHT, goes_right


def keep_best_first(grown: Grown, max_leaves: int) -> Flags:
    """The splits that growing the most promising leaf first would make."""
    branches, keep, n_leaves = _branches(grown), np.zeros(len(grown.gains), np.bool_), 1
    frontier = [(0.0, 0)] if branches else []
    while frontier:
        _, split = heapq.heappop(frontier)
        if n_leaves + len(branches[split]) - 1 <= max_leaves:
            keep[split] = True
            n_leaves += len(branches[split]) - 1
            for child in branches[split]:
                if child >= 0:
                    heapq.heappush(frontier, (-grown.gains[child], child))
    return keep


def keep_worthwhile(grown: Grown, benefits: Floats, cost_per_leaf: float = 0.0) -> Flags:
    """The smallest subtree with the most benefit for its leaves.

    With training gains this is cost-complexity pruning, and with validation gains reduced-error
    pruning. A split that brings nothing stays if those below it pay for it.
    """
    worth = np.zeros(len(benefits))
    for split, children in reversed(_branches(grown).items()):
        below = sum(worth[child] for child in children if child >= 0)
        worth[split] = max(benefits[split] + below - cost_per_leaf * (len(children) - 1), 0.0)
    return worth > 0


def validation_gains(
    grown: Grown, codes: Codes, rows: Rows, error: Callable[[Rows, Floats], float]
) -> Floats:
    """How much each split alone lowers the `error` of predicting these rows."""
    nodes, gains = grown.tree.nodes, np.zeros(len(grown.gains))
    arriving = {0: rows}
    for split, children in _branches(grown).items():
        remaining = arriving.pop(split)
        gains[split] = error(remaining, grown.predictions[split])
        for step, child in enumerate(children):
            taken = remaining
            if step < len(children) - 1:
                node = nodes[split + step]
                passes = goes_right(codes[node["feature"], remaining], node["low"], node["high"])
                taken, remaining = remaining[~passes], remaining[passes]
            arriving[child] = taken
            gains[split] -= error(
                taken, grown.predictions[child] if child >= 0 else grown.tree.values[~child]
            )
    return gains


def pruned(grown: Grown, keep: Flags) -> Grown:
    """The tree with a leaf in place of every split that is not kept."""
    tree, survives = grown.tree, np.zeros(len(keep), np.bool_)
    reached = {0}
    for split, children in _branches(grown).items():
        if split in reached and keep[split]:
            survives[split : split + len(children) - 1] = True
            reached.update(children)
    if survives.all():
        return grown

    # A leaf may now take its values from a former node, whose rows follow those of the old leaves.
    nodes, all_values = tree.nodes[survives], np.vstack([tree.values, grown.predictions])
    old: Integers = nodes["children"] if len(nodes) else np.zeros((1, 1), np.int32)
    is_node = (old >= 0) & survives[old.clip(min=0)]
    sources, leaves = np.unique(
        np.where(old < 0, ~old, len(tree.values) + old)[~is_node], return_inverse=True
    )
    if len(nodes):
        old[is_node] = (np.cumsum(survives) - 1)[old[is_node]]
        old[~is_node] = ~leaves
    tree = tree._replace(
        nodes=nodes,
        values=all_values[sources],
        node_starts=np.array([0, len(nodes)]),
        leaf_starts=np.array([0, len(sources)]),
    )
    return Grown(tree, grown.gains[survives], grown.predictions[survives])


def _branches(grown: Grown) -> dict[int, list[int]]:
    """The children of each split, parents first. A branch per category is one split."""
    children = grown.tree.nodes["children"].tolist()
    continues = [*(grown.gains == CONTINUES).tolist(), False]

    def of(node: int) -> Iterator[int]:
        yield children[node][LEFT]
        while continues[node + 1]:
            node += 1
            yield children[node][LEFT]
        yield children[node][RIGHT]

    return {node: list(of(node)) for node in range(len(children)) if not continues[node]}
