"""The loop of gradient boosting: derivatives, a tree, its leaf values, the new scores."""

from typing import NamedTuple

import numpy as np

from automl.arrays import AnyArray, Floats, Integers, Rows
from automl.jit import kernel, routine
from automl.learners.trees import losses
from automl.learners.trees.histograms import SplitRules, quantise
from automl.learners.trees.leafwise import Grower, grow
from automl.learners.trees.nodes import Trees, find_leaves
from automl.learners.trees.sampling import draw_in_order

# In log odds. A Newton step on a leaf of nearly certain rows would overshoot without bound.
_MAX_LOGIT_STEP = 10.0


class Recipe(NamedTuple):
    loss: int
    second_order: bool  # whether hessians, or just the weights, guide the splits
    learning_rate: float
    rows_per_round: int
    min_rows: int
    min_hessian: float
    l1: float
    l2: float


class State(NamedTuple):
    """What changes from round to round. Training rows come first, then validation rows."""

    target: Floats
    weights: Floats
    scores: Floats  # (outputs, rows)
    means: Floats
    gradients: Floats  # these two cover the training rows only
    hessians: Floats
    sample: Rows  # this round's rows, then all the others
    found_leaves: Integers
    spare: Floats


@kernel
def boost(
    state: State, grower: Grower, recipe: Recipe, trees: Trees, validation_losses: Floats
) -> None:
    """Run one round for each entry of `validation_losses`, which receives the loss after it."""
    n_outputs, n_training_rows = len(state.scores), len(state.gradients)
    n_sampled = recipe.rows_per_round
    for round_ in range(len(validation_losses)):
        if n_sampled < n_training_rows:
            draw_in_order(state.sample, n_training_rows, n_sampled, grower.random)
        for output in range(n_outputs):
            tree = round_ * n_outputs + output
            nodes = trees.nodes[trees.node_starts[tree] :]
            values = trees.values[trees.leaf_starts[tree] :]
            for i in range(n_sampled):
                grower.order[i] = state.sample[i]

            rules = _update_statistics(state, recipe, output, grower.statistics)
            n_leaves = grow(grower, n_sampled, rules, nodes)
            trees.node_starts[tree + 1] = trees.node_starts[tree] + n_leaves - 1
            trees.leaf_starts[tree + 1] = trees.leaf_starts[tree] + n_leaves

            scores = state.scores[output]
            for leaf in range(n_leaves):
                rows = grower.order[grower.leaves[leaf]["start"] : grower.leaves[leaf]["end"]]
                value = _leaf_value(state.gradients, state.hessians, rows, recipe)
                values[leaf, 0] = value
                for row in rows:
                    scores[row] += value
            others = state.sample[n_sampled:]
            find_leaves(
                nodes[: n_leaves - 1], grower.codes, others, state.found_leaves, grower.spill
            )
            for i in range(len(others)):
                scores[others[i]] += values[np.uint32(state.found_leaves[i]), 0]

        losses.update_means(recipe.loss, state.scores, state.means, state.spare)
        validation_losses[round_] = losses.total_loss(
            recipe.loss, state.means, state.target, state.weights, n_training_rows
        )


@routine
def _update_statistics(
    state: State, recipe: Recipe, output: int, statistics: AnyArray
) -> SplitRules:
    """Give the grower the derivatives for one output, and return the rules in its units."""
    gradients, hessians = state.gradients, state.hessians
    losses.update_derivatives(
        recipe.loss, state.means, output, state.target, state.weights, gradients, hessians
    )
    curvature = hessians if recipe.second_order else state.weights
    per_gradient, per_hessian = quantise(gradients, curvature, statistics)
    # Beyond the full scale of a cell these only have to stay representable.
    limit = 2.0**31 - 1
    return SplitRules(
        recipe.min_rows,
        int(min(max(recipe.min_hessian * per_hessian, 1.0), limit)),
        int(min(recipe.l1 * per_gradient, limit)),
        min(recipe.l2 * per_hessian, 2.0**50),
    )


@routine
def _leaf_value(gradients: Floats, hessians: Floats, rows: Rows, recipe: Recipe) -> float:
    """A shrunken Newton step, from the exact derivatives."""
    sum_gradients = sum_hessians = 0.0
    for row in rows:
        sum_gradients += gradients[row]
        sum_hessians += hessians[row]
    step = max(abs(sum_gradients) - recipe.l1, 0.0) / (sum_hessians + recipe.l2 + 1e-100)
    if recipe.loss != losses.SQUARED:
        step = min(step, _MAX_LOGIT_STEP)
    return recipe.learning_rate * (-step if sum_gradients > 0 else step)
