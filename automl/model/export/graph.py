"""From the steps of a trace to ONNX nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from automl._core.arrays import softmax
from automl._core.errors import InputError
from automl._core.tracing import Step, Traced, cast_to, example_of, joined
from automl._core.version import VERSION

STANDARD, MACHINE_LEARNING = "", "ai.onnx.ml"
# The first that have operators for strings. The next ai.onnx.ml has no trees with vector leaves.
_OPSETS, _IR_VERSION = {STANDARD: 20, MACHINE_LEARNING: 4}, 9
_ROWS = "rows"
_ELEMENTWISE: dict[Any, str] = {
    np.absolute: "Abs",
    np.add: "Add",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.bitwise_xor: "BitwiseXor",
    np.cos: "Cos",
    np.divide: "Div",
    np.equal: "Equal",
    np.exp: "Exp",
    np.floor: "Floor",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.isnan: "IsNaN",
    np.less: "Less",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.rint: "Round",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.tanh: "Tanh",
}


@dataclass(frozen=True, eq=False)
class Operator:
    """In a trace, an ONNX node that stands for no NumPy function."""

    name: str
    attributes: dict[str, Any]
    domain: str = STANDARD
    n_outputs: int = 1
    output: int = 0  # the one that is wanted

    def __call__(self, *operands: Any, like: Any) -> Any:
        """`like` has the shape and the type of its result for one row."""
        trace = next(each.trace for each in operands if isinstance(each, Traced))
        return trace.add(self, operands, example_of(like))


def as_model(
    inputs: Mapping[str, Traced], outputs: Mapping[str, Traced], notes: Mapping[str, str]
) -> onnx.ModelProto:
    """`notes` describe the inputs and outputs."""
    model = onnx.ModelProto(
        ir_version=_IR_VERSION, producer_name="automl", producer_version=VERSION
    )
    model.opset_import.extend(helper.make_opsetid(*each) for each in _OPSETS.items())
    graph, model.graph.name = _Graph(model.graph, inputs), "automl"
    for step in next(iter(outputs.values())).trace.steps_for(*outputs.values()):
        graph.add(step)
    for name, each in outputs.items():
        model.graph.node.append(helper.make_node("Identity", [graph.names[each.step]], [name]))
    for declared, values in ((model.graph.input, inputs), (model.graph.output, outputs)):
        for name, each in values.items():
            kind = helper.np_dtype_to_tensor_dtype(each.dtype)
            shape: list[Any] = [_ROWS, *each.shape[1:]]
            declared.append(helper.make_tensor_value_info(name, kind, shape, notes[name]))
    return model


class _Graph:
    def __init__(self, graph: onnx.GraphProto, inputs: Mapping[str, Traced]) -> None:
        self._graph, self._count = graph, 0
        self.names = {each.step: name for name, each in inputs.items()}
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in inputs))

    def add(self, step: Step) -> None:
        if step.function is not None:
            self.names[step] = self._translate(step.function, step.arguments, step.example.dtype)

    def _translate(self, function: Any, arguments: tuple[Any, ...], dtype: Any) -> str:
        first, *others = arguments
        if isinstance(function, Operator):
            return self._apply(function, *arguments)
        if function in _ELEMENTWISE:
            shared = function.resolve_dtypes((*map(_type_of, arguments), None))[:-1]
            return self._node(_ELEMENTWISE[function], *map(self._as, arguments, shared))
        if function is np.where:
            return self._node("Where", first, *(self._as(each, dtype) for each in others))
        if function is cast_to:
            return self._as(first, dtype)
        if function is joined:
            return self._node("Concat", *others, axis=first)
        if function is np.take:
            return self._node("Gather", first, self._as(others[0], np.int64), axis=others[1])
        if function is np.reshape:  # 0 keeps the number of rows
            return self._node("Reshape", first, np.array([0, *others[0][1:]], np.int64))
        if function is np.expand_dims:
            return self._node("Unsqueeze", first, np.array(others, np.int64))
        if function is np.sum:
            axes = np.array(others, np.int64)
            return self._node("ReduceSum", self._as(first, dtype), axes, keepdims=0)
        if function is np.argmax:
            return self._node("ArgMax", first, axis=others[0], keepdims=0)
        if function in (np.transpose, softmax):
            return self._node(function.__name__.title(), first)
        raise InputError(f"This model cannot be exported: ONNX has no {function.__qualname__}.")

    def _node(self, name: str, *operands: Any, **attributes: Any) -> str:
        return self._apply(Operator(name, attributes), *operands)

    def _apply(self, operator: Operator, *operands: Any) -> str:
        inputs = list(map(self._name_of, operands))
        outputs = [self._new_name() for _ in range(operator.n_outputs)]
        node = self._graph.node.add(
            op_type=operator.name, domain=operator.domain, input=inputs, output=outputs
        )
        for key, value in operator.attributes.items():
            _set_attribute(node, key, value)
        return outputs[operator.output]

    def _as(self, operand: Any, dtype: Any) -> str:
        if not isinstance(operand, Step):
            return self._name_of(np.array(operand, dtype))
        if operand.example.dtype == dtype:
            return self.names[operand]
        return self._node("Cast", operand, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _name_of(self, operand: Any) -> str:
        if isinstance(operand, Step | str):
            return operand if isinstance(operand, str) else self.names[operand]
        self._graph.initializer.append(numpy_helper.from_array(operand, name := self._new_name()))
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"


def _type_of(operand: Any) -> Any:
    """As NumPy sees it, to which a Python number has no precision of its own."""
    return getattr(example_of(operand), "dtype", type(operand))


def _set_attribute(node: onnx.NodeProto, key: str, value: Any) -> None:
    """`make_attribute` looks at each item's type, which takes long for the nodes of a forest."""
    if not isinstance(value, np.ndarray):
        node.attribute.append(helper.make_attribute(key, value))
    elif key.endswith("_tensor"):
        node.attribute.append(helper.make_attribute(key, numpy_helper.from_array(value)))
    elif value.dtype.kind in "biu":
        ints = value.astype(np.int64).tolist()
        node.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=ints)
    else:
        node.attribute.add(name=key, type=onnx.AttributeProto.STRINGS, strings=value.tolist())
