"""Rewrite a foreign PyTensor graph, such as PyMC's log density, in the scalar operations that can be printed.

Each short vector, such as a mixture's components, becomes a NumPy array of scalar symbols. Constants stay
numeric arrays.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import CAReduce, Elemwise

from ..errors import Error
from .log_cdfs import beta_tails, gamma_tails, log_i0e
from .special import Tensor

# Operations that only move elements, and the arguments that hold them. The other arguments say where.
_MOVING = dict.fromkeys(("DimShuffle", "Alloc", "Subtensor", "Reshape", "SpecifyShape"), slice(1))
_MOVING |= {"MakeVector": slice(None), "Join": slice(None)}
_PASSING = ("ScalarFromTensor", "TensorFromScalar", "ViewOp", "DeepCopyOp")


def _log(x: Tensor) -> Tensor:
    """Undo an exp exactly, which keeps the far tails of the replacements below."""
    return x.owner.inputs[0] if x.owner and x.owner.op == pt.exp else pt.log(x)


_REPLACED: dict[str, Callable[..., Tensor]] = {
    "Log": _log,
    "GammaInc": lambda a, x: pt.exp(gamma_tails(a, pt.log(x))[0]),
    "GammaIncC": lambda a, x: pt.exp(gamma_tails(a, pt.log(x))[1]),
    "BetaInc": lambda a, b, x: pt.exp(beta_tails(a, b, pt.log(x), pt.log1p(-x))[0]),
    "I0e": lambda x: pt.exp(log_i0e(pt.abs(x))),
    "I0": lambda x: pt.exp(log_i0e(pt.abs(x)) + pt.abs(x)),
}


def as_scalar_graph(output: Tensor) -> Tensor:
    """An equal graph of scalars. Where one of PyMC's checks of a parameter fails, it is minus infinity."""
    checks: list[Tensor] = []
    (result,) = _rewrite([pt.as_tensor(output)], {}, checks)
    if result.size != 1:
        raise Error(f"the density must give one number for one row, but it gives {result.size}.")
    value = pt.as_tensor(result.item())
    return pt.switch(reduce(pt.and_, checks), value, -math.inf) if checks else value


def _boxed(symbol: Tensor) -> NDArray[Any]:
    box = np.empty((), object)
    box[()] = symbol
    return box


def _symbols(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.dtype == object else _each(lambda x: pt.constant(x, dtype=array.dtype), [array])


def _each(function: Callable[..., Tensor], arguments: Sequence[NDArray[Any]]) -> NDArray[Any]:
    together = np.broadcast(*arguments)
    result = np.empty(together.shape, object)
    for place, elements in zip(np.ndindex(together.shape), together, strict=True):
        result[place] = function(*elements)
    return result


def _rewrite(outputs: Sequence[Any], known: dict[Any, Any], checks: list[Tensor]) -> list[NDArray[Any]]:
    def find(variable: Any) -> NDArray[Any]:
        if isinstance(variable, Constant):
            return np.asarray(variable.data)
        return known[variable] if variable in known else _boxed(variable)

    for node in toposort(outputs):
        arguments = [find(variable) for variable in node.inputs]
        if isinstance(node.op, OpFromGraph):
            inner = dict(zip(node.op.inner_inputs, arguments, strict=True))
            known.update(zip(node.outputs, _rewrite(node.op.inner_outputs, inner, checks), strict=True))
        elif isinstance(node.op, CheckAndRaise):
            checks += [pt.neq(x, 0) for condition in arguments[1:] for x in _symbols(condition).flat]
            known[node.outputs[0]] = arguments[0]
        else:
            known[node.outputs[0]] = _apply(node, arguments)
    return [find(output) for output in outputs]


def _perform(node: Any, arguments: Sequence[NDArray[Any]]) -> NDArray[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, arguments, storage)
    return np.asarray(storage[0][0])


def _apply(node: Any, arguments: list[NDArray[Any]]) -> NDArray[Any]:
    operation, kind = node.op, type(node.op).__name__
    if kind in _PASSING:
        return arguments[0]
    if isinstance(operation, Elemwise):
        function = _REPLACED.get(type(operation.scalar_op).__name__, operation)
        return _each(function, [_symbols(argument) for argument in arguments])
    if kind in ("Shape", "Shape_i") or all(argument.dtype != object for argument in arguments):
        return _perform(node, arguments)
    if isinstance(operation, CAReduce):
        axes = range(arguments[0].ndim) if operation.axis is None else operation.axis
        moved = np.moveaxis(arguments[0], list(axes), range(len(axes)))
        parts = moved.reshape(-1, *moved.shape[len(axes) :])
        combine = Elemwise(operation.scalar_op)
        return _each(lambda *elements: reduce(combine, elements), [parts[k, ...] for k in range(len(parts))])
    if kind in _MOVING:
        # Move the elements' numbers with the operation itself, and then look them up.
        sources = [_symbols(argument) for argument in arguments[_MOVING[kind]]]
        starts = np.cumsum([0, *(source.size for source in sources)])
        numbers = [starts[k] + np.arange(x.size).reshape(x.shape) for k, x in enumerate(sources)]
        places = (
            np.array(numbers) if kind == "MakeVector" else _perform(node, numbers + arguments[len(sources) :])
        )
        elements = np.concatenate([source.ravel() for source in sources])
        return elements[places.astype(int).ravel()].reshape(places.shape)
    raise Error(
        f"the density uses the PyTensor operation {operation}, which cannot be compiled here. "
        "Write one row's density with arithmetic, switch and elementary functions."
    )
