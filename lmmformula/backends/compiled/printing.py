"""Write a scalar PyTensor graph as straight-line Python that numba can vectorise."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pytensor.scalar as ps
from pytensor.gradient import DisconnectedGrad
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from ...errors import Error
from ...numerics.special import Compiled
from ...numerics.symbols import ROUNDING

_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*", "TrueDiv": "/", "LT": "<", "LE": "<=", "GT": ">"}
_OPERATORS |= {"GE": ">=", "EQ": "==", "NEQ": "!=", "AND": "&", "OR": "|", "XOR": "^", "Mod": "%"}
_OPERATORS |= {"Pow": "**", "IntDiv": "//"}
_VECTORISED = ("Exp", "Log", "Log1p", "Expm1", "Sigmoid", "Softplus", "Log1mexp", "Erfcx", "GammaLn", "Psi")
_FROM_MATH = ("Sqrt", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "Erf", "Erfc", "Log2", "Log10", "IsNan")
_TEMPLATES = {name: f"functions.{name.lower()}({{0}})" for name in _VECTORISED}
_TEMPLATES |= {name: f"math.{name.lower()}({{0}})" for name in (*_FROM_MATH, "IsInf", "Gamma")}
_TEMPLATES |= {f"Arc{name}": f"math.a{name.lower()}({{0}})" for name in ("Sin", "Cos", "Tan", "Sinh", "Tanh")}
_TEMPLATES |= {
    "ArcTan2": "math.atan2({0}, {1})",
    "Exp2": "2.0 ** {0}",
    "Neg": "-{0}",
    "Abs": "abs({0})",
    "Sqr": "{0} * {0}",
    "Reciprocal": "1.0 / {0}",
    "Invert": "not {0}",
    "Floor": "{0} // 1.0",
    "Ceil": "-(-{0} // 1.0)",
    "Sign": "select({0} > 0, 1.0, select({0} < 0, -1.0, 0.0))",
    "Maximum": "select({0} > {1}, {0}, {1})",
    "Minimum": "select({0} < {1}, {0}, {1})",
    "Clip": "select({0} < {1}, {1}, select({0} > {2}, {2}, {0}))",
    "Switch": "select({0}, {1}, {2})",
}
_ZERO, _ONE = "(0.0)", "(1.0)"


class _Value(NamedTuple):
    """A local variable that counts as zero unless each guard holds.

    The gradient of a switch is zero in the branch not taken. Carrying the condition along, in place
    of the zero, keeps an infinite slope in that branch from turning the product into NaN.
    """

    name: str
    guards: frozenset[str] = frozenset()


class Printer:
    """Collects assignments, each distinct expression once."""

    def __init__(self, leaves: Mapping[Any, str], *, rounded: bool = False) -> None:
        self._rounded = rounded
        self.assigned: dict[str, str] = {}
        self.modules = {"functions"}
        self._values = {variable: _Value(name) for variable, name in leaves.items()}

    def write(self, outputs: Sequence[Any]) -> list[str]:
        """Assign everything that `outputs` need, and give the names that hold them."""
        for node in toposort(outputs):
            self._values[node.outputs[0]] = self._apply(node, [self._find(x) for x in node.inputs])
        return [self._settle(self._find(output)) for output in outputs]

    def _find(self, variable: Any) -> _Value:
        if not isinstance(variable, Constant):
            return self._values[variable]
        number = float(self._rounded) if variable is ROUNDING else variable.data.item()
        if isinstance(number, bool):
            return _Value(repr(number))
        return _Value(f"({float(number)!r})" if math.isfinite(number) else f"({number})")

    def _assign(self, expression: str) -> str:
        return self.assigned.setdefault(expression, f"t{len(self.assigned)}")

    def _settle(self, value: _Value, keep: frozenset[str] = frozenset()) -> str:
        name = value.name
        for guard in sorted(value.guards - keep):
            name = self._assign(f"select({guard}, {name}, 0.0)")
        return name

    def _apply(self, node: Any, arguments: list[_Value]) -> _Value:
        if isinstance(node.op, DimShuffle | DisconnectedGrad) and node.outputs[0].ndim == 0:
            return arguments[0]
        operation = node.op.scalar_op if isinstance(node.op, Elemwise) else node.op
        kind = type(operation).__name__
        if kind in ("Second", "Identity"):
            return arguments[-1]
        if kind == "Cast":
            return self._cast(node, arguments[0])
        if kind == "Switch" and _ZERO in (arguments[1].name, arguments[2].name):
            condition, taken = self._settle(arguments[0]), arguments[1]
            if taken.name == _ZERO:
                condition, taken = self._assign(f"not {condition}"), arguments[2]
            return _Value(taken.name, taken.guards | {condition})
        if kind in ("Mul", "TrueDiv", "Neg", "Add", "Sub"):
            return self._arithmetic(kind, arguments)
        return _Value(self._assign(self._call(operation, [self._settle(value) for value in arguments])))

    def _cast(self, node: Any, value: _Value) -> _Value:
        if node.outputs[0].dtype == "bool":
            return _Value(self._assign(f"{self._settle(value)} != 0"))
        if node.inputs[0].dtype == "bool":
            return _Value(_ONE, frozenset({self._settle(value)}))
        if node.inputs[0].dtype.startswith("float") and "int" in node.outputs[0].dtype:
            return _Value(self._assign(f"float(int({self._settle(value)}))"))
        return value

    def _arithmetic(self, kind: str, arguments: list[_Value]) -> _Value:
        # A comparison's gradient is a literal zero. Added to a guarded value, it would strip the guards.
        is_zero = [value.name == _ZERO for value in arguments]
        if all(is_zero) or (kind == "Mul" and any(is_zero)) or (kind == "TrueDiv" and is_zero[0]):
            return _Value(_ZERO)
        if kind == "Add":
            arguments = [value for value in arguments if value.name != _ZERO]
        if kind in ("Add", "Sub"):
            guards = frozenset.intersection(*(value.guards for value in arguments))
        elif kind == "Mul":
            guards = frozenset().union(*(value.guards for value in arguments))
        else:
            guards = arguments[0].guards
        names = [self._settle(value, keep=guards) for value in arguments]
        if kind == "Neg":
            return _Value(self._assign(f"-{names[0]}"), guards)
        if kind == "TrueDiv":
            # One reciprocal serves a quotient and all of its derivatives.
            names[1], kind = self._assign(f"1.0 / {names[1]}"), "Mul"
        if kind == "Mul":
            names = [name for name in names if name != _ONE] or [_ONE]
        expression = f" {_OPERATORS[kind]} ".join(names)
        return _Value(self._assign(expression) if len(names) > 1 else expression, guards)

    def _call(self, operation: Any, names: list[str]) -> str:
        kind = type(operation).__name__
        if isinstance(operation, Compiled):
            self.modules.add(operation.module)
            call = f"{operation.module}.{operation.name}({', '.join(names[: len(names) - operation.picks])})"
            return f"{self._assign(call)}[int({names[-1]})]" if operation.picks else call
        if isinstance(operation, ps.ScalarOp) and kind in _OPERATORS:
            return f" {_OPERATORS[kind]} ".join(names)
        if isinstance(operation, ps.ScalarOp) and kind in _TEMPLATES:
            return _TEMPLATES[kind].format(*names)
        raise Error(
            f"the density uses the PyTensor operation {operation}, which cannot be compiled here. "
            "Write one row's density with arithmetic, switch and elementary functions."
        )
