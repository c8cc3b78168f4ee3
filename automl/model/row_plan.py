"""Predicting one row by a plan that is prepared once.

For one row, the cost of a NumPy call is far more than its work. So the trace of a prediction is
laid out on one array of doubles. Steps that only move values become addresses, arithmetic becomes
instructions that one kernel runs, and only the learners' own kernels are still called.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers, softmax
from automl._core.instructions import INSTRUCTIONS, REDUCTIONS, TO_SINGLE, execute
from automl._core.tracing import Step, Trace, Traced, cast_to, example_of, joined
from automl.data.schema import Table

_DOUBLE = np.dtype(np.float64)
_MOVES = (np.transpose, np.take, np.reshape, np.expand_dims, joined)


def _softmax(scores: Any) -> Any:
    odds = np.exp(scores - scores.max(1)[:, None])
    return odds / odds.sum(1, keepdims=True)


_EXPANSIONS: dict[Any, Any] = {softmax: _softmax, np.square: lambda values: values * values}


class _Call(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]
    # The arguments that come from the row: (position, addresses, type). The terms have no address.
    operands: list[tuple[int, Integers | None, Any]]
    results: slice


class _Stage(NamedTuple):
    instructions: Integers
    first_result: int
    calls: list[_Call]


class RowPlan:
    """It never changes, so any number of threads may use it."""

    def __init__(self, predict: Callable[[Table], Any], example: Table) -> None:
        trace = Trace(_EXPANSIONS)
        inputs: list[Any] = [None if each is None else trace.input(each) for each in example]
        output = predict(Table(*inputs))
        self._size = 0
        self._addresses: dict[Step, Integers] = {}
        self._constants: list[tuple[Integers, Floats]] = []
        for each in inputs[:3]:
            if isinstance(each, Traced):
                self._addresses[each.step] = self._allocate(each.shape)
        self._n_inputs = self._size
        self._stages = list(map(self._lay_out, _in_stages(trace.steps_for(output))))
        self._output = self._addresses[output.step]
        self._start = np.zeros(self._size)
        for addresses, values in self._constants:
            self._start[addresses] = values
        del self._addresses, self._constants

    def predict(self, row: Table) -> Floats:
        memory = self._start.copy()
        np.concatenate(row[:3], axis=None, out=memory[: self._n_inputs])
        for instructions, first_result, calls in self._stages:
            if len(instructions):
                execute(instructions, memory, first_result)
            for function, constants, operands, results in calls:
                arguments = constants.copy()
                for position, addresses, dtype in operands:
                    value: Any = row.terms if addresses is None else memory.take(addresses)
                    arguments[position] = value if dtype is _DOUBLE else value.astype(dtype)
                memory[results] = function(*arguments).ravel()
        return memory.take(self._output)

    def _lay_out(self, steps: list[Step]) -> _Stage:
        simple = [step for step in steps if not _is_call(step)]
        # The constants come first, so that the results lie one after the other.
        operands = {step: self._place_constants(step) for step in simple}
        first_result, instructions = self._size, [np.empty((0, 4), np.uint32)]
        for step in simple:
            own = [self._addresses[at] if isinstance(at, Step) else at for at in operands[step]]
            self._addresses[step] = np.ascontiguousarray(self._translate(step, own, instructions))
        by_function = defaultdict(list)
        for step in filter(_is_call, steps):
            is_mergeable = isinstance(step.function, np.ufunc) and len(step.arguments) == 1
            key = (step.function, step.inputs[0].example.dtype) if is_mergeable else step
            by_function[key].append(step)
        calls = list(map(self._call, by_function.values()))
        return _Stage(np.concatenate(instructions), first_result, calls)

    def _place_constants(self, step: Step) -> list[Any]:
        """An instruction's arguments, with addresses in place of constants."""
        if step.function not in INSTRUCTIONS:
            return list(step.arguments)
        precision, placed = np.result_type(*map(example_of, step.arguments)), []
        for each in step.arguments:
            if not isinstance(each, Step):
                values = np.array(each, precision)
                self._constants.append((each := self._allocate(values.shape), values))
            placed.append(each)
        return placed

    def _translate(self, step: Step, operands: list[Any], instructions: list[Any]) -> Integers:
        def emit(code: int, *sources: Integers) -> Integers:
            columns = np.broadcast_arrays(code, *sources, *[0] * (3 - len(sources)))
            instructions.append(np.stack(columns, axis=-1).reshape(-1, 4).astype(np.uint32))
            return self._allocate(columns[0].shape)

        if step.function in _MOVES:
            moved: Integers = step.function(*operands)
            return moved
        if step.function is cast_to:
            results = operands[0]
        elif step.function in REDUCTIONS:
            results, *others = np.moveaxis(operands[0], operands[1], 0)
            for other in others:
                results = emit(REDUCTIONS[step.function], results, other)
        else:
            results = emit(INSTRUCTIONS[step.function], *operands)
        return emit(TO_SINGLE, results) if step.example.dtype == np.float32 else results

    def _call(self, steps: list[Step]) -> _Call:
        """Several steps are one function of one argument, applied to each value."""
        first_result, step = self._size, steps[0]
        operands = [
            (position, self._addresses.get(each), each.example.dtype)
            for position, each in enumerate(step.arguments)
            if isinstance(each, Step)
        ]
        if len(steps) > 1:
            sources = np.concatenate([self._addresses[each.inputs[0]] for each in steps], axis=None)
            operands = [(0, sources, operands[0][2])]
        for each in steps:
            self._addresses[each] = self._allocate(each.example.shape)
        function = getattr(step.function, "__wrapped__", step.function)
        constants = [None if isinstance(each, Step) else each for each in step.arguments]
        return _Call(function, constants, operands, slice(first_result, self._size))

    def _allocate(self, shape: tuple[int, ...]) -> Integers:
        addresses = np.arange(self._size, self._size + np.prod(shape, dtype=int)).reshape(shape)
        self._size += addresses.size
        return addresses


def _is_call(step: Step) -> bool:
    if step.function is cast_to:
        return bool(step.example.dtype.kind != "f")
    if step.function in REDUCTIONS:
        return bool(step.example.dtype == np.float32)
    return step.function not in INSTRUCTIONS and step.function not in _MOVES


def _in_stages(steps: list[Step]) -> list[list[Step]]:
    """A stage is instructions and then calls. Each step comes in the first that it can."""
    stages, ready_for = defaultdict(list), dict[Step, int]()
    for step in steps:
        number = ready_for[step] = max(map(ready_for.__getitem__, step.inputs), default=0)
        if step.function is not None:
            stages[number].append(step)
            ready_for[step] += _is_call(step)
    return [stages[number] for number in sorted(stages)]
