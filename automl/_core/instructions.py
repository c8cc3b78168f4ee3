"""Arithmetic on single values, as a list that one kernel call works through."""

from typing import Any

import numpy as np

from automl._core.arrays import Floats, Integers
from automl._core.jit import kernel

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MAXIMUM, _MINIMUM = range(6)
_ROOT, _FLOOR, _EQUAL, _LESS, _IS_NAN, _CHOOSE, TO_SINGLE = range(6, 13)
# Each is rounded exactly, in single precision too, so it gives what NumPy gives.
INSTRUCTIONS: dict[Any, int] = {
    np.add: _ADD,
    np.subtract: _SUBTRACT,
    np.multiply: _MULTIPLY,
    np.divide: _DIVIDE,
    np.maximum: _MAXIMUM,
    np.bitwise_or: _MAXIMUM,
    np.minimum: _MINIMUM,
    np.sqrt: _ROOT,
    np.floor: _FLOOR,
    np.equal: _EQUAL,
    np.less: _LESS,
    np.isnan: _IS_NAN,
    np.where: _CHOOSE,
}
REDUCTIONS: dict[Any, int] = {np.sum: _ADD, np.max: _MAXIMUM}


@kernel
def execute(instructions: Integers, memory: Floats, first_result: int) -> None:
    """Each is a code and the addresses of three operands. The results follow one another."""
    results = memory[first_result:]
    for at in range(len(instructions)):
        code = instructions[at, 0]
        first, second = memory[instructions[at, 1]], memory[instructions[at, 2]]
        if code == _ADD:
            result = first + second
        elif code == _SUBTRACT:
            result = first - second
        elif code == _MULTIPLY:
            result = first * second
        elif code == _DIVIDE:
            result = first / second
        elif code == _MAXIMUM:
            result = first if first > second or first != first else second
        elif code == _MINIMUM:
            result = first if first < second or first != first else second
        elif code == _ROOT:
            result = np.sqrt(first)
        elif code == _FLOOR:
            result = np.floor(first)
        elif code == _LESS:
            result = 1.0 if first < second else 0.0
        elif code == _EQUAL:
            result = 1.0 if first == second else 0.0
        elif code == _IS_NAN:
            result = 1.0 if first != first else 0.0
        elif code == _CHOOSE:
            result = second if first else memory[instructions[at, 3]]
        else:
            result = np.float64(np.float32(first))
        results[at] = result
