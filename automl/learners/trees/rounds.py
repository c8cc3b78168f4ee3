"""The loop of gradient boosting: derivatives, a tree, its leaf values, the new scores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, Singles
from automl._core.jit import inlined, kernel, routine, vectorised
from automl.learners.trees import losses
from automl.learners.trees.gains import MAX_SET_SIZE, SplitRules
from automl.learners.trees.grower import Grower
from automl.learners.trees.histograms import choose_scales
from automl.learners.trees.leafwise import grow_by_leaves
from automl.learners.trees.losses import HUBER, QUANTILE, SOFTMAX, Objective, weighted_quantile
from automl.learners.trees.monotone import order_leaves
from automl.learners.trees.nodes import Trees
from automl.learners.trees.sampling import N_SIZE_BUCKETS, draw_in_order, draw_one_side
from automl.learners.trees.symmetric import grow_by_levels
from automl.learners.trees.traversal import ROWS_PER_BLOCK, find_leaves, room_to_walk

_INT32_MAX = 2.0**31 - 1


class RoundSettings(NamedTuple):
    second_order: bool  # whether hessians, or just the weights, guide the splits
    learning_rate: float
    rows_per_tree: int
    large_rows_per_tree: int  # under one-side sampling; else 0
    min_rows: int
    min_hessian: float
    l1: float
    l2: float
    min_gain: float
    max_step: float  # a Newton step on a leaf of nearly certain rows would overshoot without bound


class Scratch(NamedTuple):
    """Working memory. The parts that a fit does not use are never touched, and so cost nothing."""

    weights: Floats  # of the rows in this tree's sample; 0 for the others
    leaves: Rows  # of every row, in the latest tree
    walking: Rows
    leaf_sums: Floats  # (leaves, 2)
    totals: Singles
    classes: Rows
    buckets: Rows
    residuals: Floats
    residual_weights: Floats
    sides: Integers

    @staticmethod
    def allocate(objective: Objective, grower: Grower, settings: RoundSettings) -> Scratch:
        (n_outputs, n_rows), n_training_rows = objective.scores.shape, len(grower.samples.order)
        is_sampled = settings.rows_per_tree < n_training_rows and not settings.large_rows_per_tree
        return Scratch(
            np.empty(n_training_rows) if is_sampled else objective.weights[:n_training_rows],
            grower.spill,  # which is free once a tree has grown
            room_to_walk(),
            np.empty((grower.shape.max_leaves, 2)),
            np.empty(n_rows, np.float32),
            np.empty(n_outputs, np.uint32),
            np.empty(N_SIZE_BUCKETS, np.uint32),
            np.empty(n_training_rows),
            np.empty(n_training_rows),
            np.empty(grower.shape.max_leaves * (MAX_SET_SIZE + 1), np.int64),
        )


@kernel
def boost(
    objective: Objective,
    grower: Grower,
    settings: RoundSettings,
    scratch: Scratch,
    trees: Trees,
    node_gains: Floats,
    part_starts: Integers,
    validation_losses: Floats,
) -> None:
    """Run one round for each row of `validation_losses`, which receives each part's loss."""
    n_training_rows, width = len(grower.samples.gradients), trees.values.shape[1]
    trees_per_round = len(objective.scores) // width
    for tree in range(len(validation_losses) * trees_per_round):
        first_output = tree % trees_per_round
        nodes, gains = trees.nodes[trees.node_starts[tree] :], node_gains[trees.node_starts[tree] :]
        values = trees.values[trees.leaf_starts[tree] :]

        delta = _huber_delta(objective, scratch) if objective.loss == HUBER else np.inf
        n_sampled = _sample(objective, grower, settings, scratch, first_output, width, delta)
        split_rules, gain_unit = _quantised_rules(grower, settings)
        if trees.is_symmetric:
            n_nodes, n_leaves = grow_by_levels(grower, n_sampled, split_rules, nodes, gains)
        else:
            n_nodes, n_leaves = grow_by_leaves(grower, n_sampled, split_rules, nodes, gains)
        trees.node_starts[tree + 1] = trees.node_starts[tree] + n_nodes
        trees.leaf_starts[tree + 1] = trees.leaf_starts[tree] + n_leaves
        for index in range(n_nodes):
            gains[index] *= gain_unit

        n_known, n_rows = 0, len(scratch.leaves)
        if n_sampled == n_training_rows:  # growth has already sorted these into leaves
            n_known = n_sampled
            for leaf in grower.leaves[:n_leaves]:
                for row in grower.samples.order[leaf["start"] : leaf["end"]]:
                    scratch.leaves[row] = leaf["number"]
        for first in range(n_known, n_rows, ROWS_PER_BLOCK):
            last = min(first + ROWS_PER_BLOCK, n_rows)
            leaves, walking = scratch.leaves, scratch.walking
            find_leaves(
                nodes[:n_nodes], trees.is_symmetric, grower.codes, first, last, leaves, walking
            )

        for k in range(width):
            output = first_output + k
            if width > 1 or settings.large_rows_per_tree or not settings.second_order:
                gradients, hessians = grower.samples.gradients, grower.samples.hessians
                losses.differentiate(objective, output, delta, scratch.weights, gradients, hessians)
            _write_values(objective, grower, settings, scratch, delta, values[:n_leaves], k)
            order_leaves(
                nodes[:n_nodes],
                values[:n_leaves],
                scratch.leaf_sums,
                grower.layout.directions,
                scratch.sides,
            )
            scores = objective.scores[output]
            for row in range(n_rows):
                scores[row] += values[scratch.leaves[row], k]

        if first_output + 1 == trees_per_round:
            if objective.loss == SOFTMAX:
                losses.update_probabilities(
                    objective.scores, objective.probabilities, scratch.totals
                )
            for part in range(len(part_starts) - 1):
                validation_losses[tree // trees_per_round, part] = losses.total_loss(
                    objective, part_starts[part], part_starts[part + 1]
                )


@inlined
def _sample(
    objective: Objective,
    grower: Grower,
    settings: RoundSettings,
    scratch: Scratch,
    output: int,
    width: int,
    delta: float,
) -> int:
    """Choose the rows of a tree and the derivatives that it is fitted to. Counts the rows."""
    order = grower.samples.order
    gradients = grower.samples.gradients
    hessians = grower.samples.hessians
    n_sampled = len(order) if settings.large_rows_per_tree else settings.rows_per_tree
    draw_in_order(order, len(order), n_sampled, grower.random)
    if n_sampled < len(order):
        for i in range(len(order)):
            scratch.weights[order[i]] = objective.weights[order[i]] * (i < n_sampled)

    if width > 1:  # one tree for all classes learns to tell a random half of them from the rest
        draw_in_order(scratch.classes, width, width // 2, grower.random)
        losses.differentiate_halves(
            objective, scratch.classes[: width // 2], scratch.weights, gradients, hessians
        )
    else:
        losses.differentiate(objective, output, delta, scratch.weights, gradients, hessians)
    if not settings.second_order:
        for row in range(len(order)):
            hessians[row] = scratch.weights[row]
    if settings.large_rows_per_tree:
        n_large, n_wanted = settings.large_rows_per_tree, settings.rows_per_tree
        return draw_one_side(
            gradients, hessians, n_large, n_wanted, scratch.buckets, order, grower.random
        )
    return n_sampled


@inlined
def _quantised_rules(grower: Grower, settings: RoundSettings) -> tuple[SplitRules, float]:
    """The rules in the units of this tree's histograms, and their unit of gain."""
    choose_scales(grower.samples)
    per_gradient = np.float64(grower.samples.scales[0])
    per_hessian = np.float64(grower.samples.scales[1])
    gain_unit = per_hessian / per_gradient / per_gradient / 2
    split_rules = SplitRules(
        settings.min_rows,
        int(min(max(settings.min_hessian * per_hessian, 1.0), _INT32_MAX)),
        int(min(settings.l1 * per_gradient, _INT32_MAX)),
        min(settings.l2 * per_hessian, 2.0**50),
        settings.min_gain / gain_unit if settings.min_gain else 0.0,
        per_hessian,
    )
    return split_rules, gain_unit


@inlined
def _write_values(
    objective: Objective,
    grower: Grower,
    settings: RoundSettings,
    scratch: Scratch,
    delta: float,
    values: Floats,
    k: int,
) -> None:
    """Each leaf's shrunken step for one output, from the exact derivatives."""
    sums = scratch.leaf_sums
    for number in range(len(values)):
        sums[number, 0] = sums[number, 1] = 0.0
    gradients, hessians = grower.samples.gradients, grower.samples.hessians
    for row in range(len(gradients) if settings.large_rows_per_tree else 0):  # unsampled ones too
        sums[scratch.leaves[row], 0] += gradients[row]
        sums[scratch.leaves[row], 1] += hessians[row]
    for leaf in grower.leaves[: len(values)]:
        rows, own = grower.samples.order[leaf["start"] : leaf["end"]], sums[leaf["number"]]
        if not settings.large_rows_per_tree:
            own[0], own[1] = _sum_derivatives(gradients, hessians, rows)
        sum_gradients, sum_hessians = own[0], own[1]
        if len(rows) < settings.min_rows:  # a symmetric split can leave such leaves
            step = 0.0
        elif objective.loss in (QUANTILE, HUBER):
            step = _robust_step(objective, rows, delta, scratch.residuals, scratch.residual_weights)
        else:
            size = max(abs(sum_gradients) - settings.l1, 0.0) / (
                sum_hessians + settings.l2 + 1e-100
            )
            step = min(size, settings.max_step) * (-1 if sum_gradients > 0 else 1)
        values[leaf["number"], k] = settings.learning_rate * step


@vectorised
def _sum_derivatives(gradients: Singles, hessians: Singles, rows: Rows) -> tuple[float, float]:
    sum_gradients = sum_hessians = 0.0
    for i in range(len(rows)):
        sum_gradients += gradients[rows[i]]
        sum_hessians += hessians[rows[i]]
    return sum_gradients, sum_hessians


@routine
def _robust_step(
    objective: Objective, rows: Rows, delta: float, residuals: Floats, weights: Floats
) -> float:
    """These losses have no useful hessian, so the step is a quantile of the residuals."""
    residuals, weights = residuals[: len(rows)], weights[: len(rows)]
    for i in range(len(rows)):
        residuals[i] = objective.target[rows[i]] - objective.scores[0, rows[i]]
        weights[i] = objective.weights[rows[i]]
    if objective.loss == QUANTILE:
        return weighted_quantile(residuals, weights, objective.quantile)
    median, pull, total = weighted_quantile(residuals, weights, 0.5), 0.0, 0.0
    for i in range(len(rows)):
        pull += weights[i] * min(max(residuals[i] - median, -delta), delta)
        total += weights[i]
    return median + pull / total


@inlined
def _huber_delta(objective: Objective, scratch: Scratch) -> float:
    for row in range(len(scratch.residuals)):
        scratch.residuals[row] = abs(objective.target[row] - objective.scores[0, row])
        scratch.residual_weights[row] = objective.weights[row]
    return weighted_quantile(scratch.residuals, scratch.residual_weights, objective.quantile)
