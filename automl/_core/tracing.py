"""Recording what NumPy code does to its input, so that something else can do the same.

Prediction is written once, for arrays. Run on `Traced` arrays, it leaves a list of steps, which
become the plan for one row or an ONNX graph. Such code may branch on the model but never on a row's
values, and calls its kernels through functions marked `operation`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Step:
    function: Any  # None for an input
    arguments: tuple[Any, ...]  # earlier steps, and constants
    example: Any  # its result for one row, which gives its shape and type

    @property
    def inputs(self) -> list[Step]:
        return [each for each in self.arguments if isinstance(each, Step)]


@dataclass(frozen=True, eq=False)
class Trace:
    # Functions that are not recorded themselves, each with one that does the same in simpler steps.
    expansions: Mapping[Any, Callable[..., Any]]
    steps: list[Step] = field(default_factory=list)

    def add(self, function: Any, arguments: Sequence[Any], example: Any) -> Any:
        own = tuple(each.step if isinstance(each, Traced) else each for each in arguments)
        self.steps.append(Step(function, own, example))
        return Traced(self, self.steps[-1])

    def input(self, example: Any) -> Any:
        return self.add(None, (), example) if all(example.shape) else example

    def steps_for(self, *outputs: Traced) -> list[Step]:
        """In order, without those that no output depends on."""
        needed = {each.step for each in outputs}
        for step in reversed(self.steps):
            if step in needed:
                needed.update(step.inputs)
        return [step for step in self.steps if step in needed]


def operation(function: _Function) -> _Function:
    """A trace records a call as one step. Its arguments are positional, and it returns an array."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if Traced in map(type, arguments):
            return _record(call, *arguments)
        return function(*arguments)

    return cast(_Function, call)


def _record(function: Any, *arguments: Any) -> Any:
    trace = next(each.trace for each in arguments if isinstance(each, Traced))
    if function in trace.expansions:
        return trace.expansions[function](*arguments)
    with np.errstate(all="ignore"):
        example = function(*map(example_of, arguments))
    return trace.add(function, arguments, example) if example.size else example


def example_of(value: Any) -> Any:
    step = value.step if isinstance(value, Traced) else value
    return step.example if isinstance(step, Step) else step


class Traced(NDArrayOperatorsMixin):
    """Stands for an array of any number of rows. Its shape is that for one row."""

    def __init__(self, trace: Trace, step: Step) -> None:
        self.trace, self.step = trace, step

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.step.example.shape)

    @property
    def dtype(self) -> Any:
        return self.step.example.dtype

    @property
    def T(self) -> Any:
        return _record(np.transpose, self)

    def astype(self, dtype: Any, **_: object) -> Any:
        return self if dtype == self.dtype else _record(cast_to, self, dtype)

    def take(self, indices: Any, axis: int) -> Any:
        return _record(np.take, self, indices, axis)

    def reshape(self, n_rows: int, *others: int) -> Any:
        assert n_rows == len(self), "the first axis must stay"
        return _record(np.reshape, self, (n_rows, *others))

    def clip(self, min: Any = None, max: Any = None) -> Any:
        raised: Any = self if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        total = _record(np.sum, self, axis)
        return _record(np.expand_dims, total, axis) if keepdims else total

    def max(self, axis: int) -> Any:
        return _record(np.max, self, axis)

    def argmax(self, axis: int, keepdims: bool = False) -> Any:
        places = _record(np.argmax, self, axis)
        return _record(np.expand_dims, places, axis) if keepdims else places

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """Each axis is indexed on its own. A slice that takes all of one is taken to mean all."""
        result, axis = cast(Any, self), 0
        for each in index if isinstance(index, tuple) else (index,):
            if each is None:
                result, axis = _record(np.expand_dims, result, axis), axis + 1
                continue
            places = np.arange(length := result.shape[axis])[each]
            if not isinstance(each, slice) or len(places) < length:
                result = result.take(places, axis)
            axis += places.ndim
        return result

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, out: Any = None) -> Any:
        assert method == "__call__"
        result = _record(ufunc, *operands)
        if out is None:
            return result
        [target] = out
        if not isinstance(target, Traced):
            raise TypeError("A traced value cannot be written into an array.")
        target.step = result.astype(target.dtype).step
        return target

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is np.hstack:
            return np.concatenate(arguments[0], axis=1)
        if function is not np.concatenate:
            assert not options
            return _record(function, *arguments)
        dtype = options.get("dtype") or np.result_type(*map(example_of, arguments[0]))
        parts = [each.astype(dtype) for each in arguments[0] if all(each.shape)]
        assert all(isinstance(each, Traced) for each in parts), "a constant has only one row"
        return _record(joined, options.get("axis", 0), *parts) if parts[1:] else parts[0]

    def __array__(self, *_: object, **__: object) -> Any:
        raise TypeError("A traced array has no values. Mark this function as an operation.")

    def __bool__(self) -> bool:
        raise TypeError("Traced code cannot branch on a row's values.")


def cast_to(values: Any, dtype: Any) -> Any:
    return values.astype(dtype)


def joined(axis: int, *parts: Any) -> Any:
    return np.concatenate(parts, axis)
