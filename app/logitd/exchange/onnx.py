"""A model as an ONNX graph in double precision."""

import json
import math
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from logitd.exchange.formula import Language, probability
from logitd.model.model import Model


def to_onnx(model: Model) -> bytes:
    """Write a graph with an input of shape [N] for each feature in use, and the output `probability`."""
    signature = model.schema.signature
    graph = _Graph(signature.used)
    output = graph.unused_name("probability")
    graph.nodes.append(helper.make_node("Identity", [probability(model, graph)], [output]))
    types = dict.fromkeys(signature.numbers, TensorProto.DOUBLE) | dict.fromkeys(signature.texts, TensorProto.STRING)
    inputs = [helper.make_tensor_value_info(graph.inputs[name], types[name], ["N"]) for name in model.schema.used]
    outputs = [helper.make_tensor_value_info(output, TensorProto.DOUBLE, ["N"])]
    body = helper.make_graph(graph.nodes, "logitd", inputs, outputs, graph.constants)
    operators = [helper.make_opsetid("", 15), helper.make_opsetid("ai.onnx.ml", 2)]
    written = helper.make_model(body, producer_name="logitd", ir_version=8, opset_imports=operators)
    facts = {"target": model.record.target, "classes": model.classes, "threshold": model.threshold}
    helper.set_model_props(written, {name: json.dumps(value) for name, value in facts.items()})
    return bytes(written.SerializeToString())


class _Graph(Language):
    def __init__(self, features: tuple[str, ...]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._taken, self._numbers = {"", *features}, count()
        self.inputs = {name: name or self.unused_name("unnamed") for name in features}

    def unused_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _node(self, operation: str, *operands: str, **attributes: Any) -> str:
        result = self.unused_name(f"{operation}{next(self._numbers)}")
        self.nodes.append(helper.make_node(operation, operands, [result], **attributes))
        return result

    def constant(self, value: float | list[float]) -> str:
        name = self.unused_name(f"constant{next(self._numbers)}")
        self.constants.append(numpy_helper.from_array(np.array(value, dtype=np.float64), name))
        return name

    def number(self, name: str, *, checked: bool = True) -> str:
        return self.inputs[name]

    def clip(self, operand: str, low: float, high: float) -> str:
        return self._node("Clip", operand, self.constant(low), self.constant(high))

    def within(self, operand: str, low: float | None, high: float | None) -> str:
        ends = self.constant(-math.inf if low is None else low), self.constant(math.inf if high is None else high)
        below, inside = (self._node("Less", operand, end) for end in ends)
        return self._node("Cast", self._node("Xor", below, inside), to=TensorProto.DOUBLE)

    def if_null(self, name: str, then: str, otherwise: str) -> str:
        return self._node("Where", self._node("IsNaN", self.inputs[name]), then, otherwise)

    def if_among(self, operand: str, codes: Sequence[float], then: str | None, otherwise: str) -> str:
        for code in dict.fromkeys(codes):
            is_code = self._node("Equal", operand, self.constant(code))
            otherwise = self._node("Where", is_code, then or self.constant(math.nan), otherwise)
        return otherwise

    def lookup(self, name: str, levels: dict[str, float], null: float | None, other: float | None) -> str:
        # A tensor of strings has no null, so the empty string stands for it.
        known = {"": math.nan if null is None else null} | levels
        table = {"keys_strings": list(known), "values_int64s": list(range(len(known))), "default_int64": len(known)}
        places = self._node("LabelEncoder", self.inputs[name], domain="ai.onnx.ml", **table)
        return self._node("Gather", self.constant([*known.values(), math.nan if other is None else other]), places)

    def power(self, base: str, exponent: float) -> str:
        return self._node("Pow", base, self.constant(exponent))

    def inverse_logit(self, score: str) -> str:
        one, odds_against = self.constant(1.0), self._node("Exp", self._node("Mul", score, self.constant(-1.0)))
        return self._node("Div", one, self._node("Add", odds_against, one))

    def bounded(self, operand: str, degree: float) -> str:
        return operand

    def apply(self, operation: str, *operands: str) -> str:
        result = self._node(operation, *operands)
        # ∞ − ∞ is NaN, so this makes an infinite score undefined, as it is to the server.
        return self._node("Add", result, self._node("Sub", result, result)) if operation == "Sum" else result
