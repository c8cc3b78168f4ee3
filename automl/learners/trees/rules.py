"""A tree as text."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from automl._core.arrays import Floats
from automl.features.binning import MISSING
from automl.learners.trees.nodes import LEFT, RIGHT, Trees


class Feature(NamedTuple):
    name: str
    edges: Floats
    levels: Sequence[str]  # empty for a number
    has_missing: bool


def as_rules(
    tree: Trees, features: Sequence[Feature], describe_leaf: Callable[[Floats], str]
) -> str:
    """Nested if, elif and else lines."""
    lines = []
    pending = [(0 if len(tree.nodes) else ~0, 0, "if")]
    while pending:
        at, depth, keyword = pending.pop()
        indent = "    " * depth
        if at >= 0:
            node = tree.nodes[at]
            lines.append(f"{indent}{keyword} {_condition(node, features[node['feature']])}:")
            children = node["children"]
            pending += [(children[RIGHT], depth, "elif"), (children[LEFT], depth + 1, "if")]
        elif keyword == "elif":
            lines += [f"{indent}else:", f"{indent}    {describe_leaf(tree.values[~at])}"]
        else:
            lines.append(indent + describe_leaf(tree.values[~at]))
    return "\n".join(lines)


def _condition(node: Any, feature: Feature) -> str:
    if node["high"] == MISSING:
        return f"{feature.name} is missing"
    if feature.levels:
        return f"{feature.name} is {feature.levels[node['high'] - 1]!r}"
    or_missing = " or is missing" if feature.has_missing and node["low"] == MISSING else ""
    return f"{feature.name} <= {feature.edges[node['high'] - 1]:.12g}{or_missing}"
