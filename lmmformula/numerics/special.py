"""Symbolic special functions for densities, accurate far into the tails."""

import importlib
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.tensor.elemwise import Elemwise

type Tensor = Any  # a PyTensor scalar, or a number that stands in for one

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Compiled(ps.ScalarOp):
    """A numba function from a module of this folder, with its symbolic derivatives."""

    def __init__(
        self, module: str, name: str, derivatives: Callable[..., Sequence[Any]], *, picks: bool = False
    ) -> None:
        self.module, self.name, self.derivatives = module, name, derivatives
        self.picks = picks  # the function gives an array, from which a further argument picks one number

    def resolve_dtypes(self, input_dtypes: Sequence[Any]) -> Any:
        return ("float64",) * len(input_dtypes), ("float64",)

    @cached_property
    def function(self) -> Any:
        import numba

        module = importlib.import_module(f"{__package__}.{self.module}")
        whole = numba.njit(getattr(module, str(self.name)).py_func, error_model="numpy")
        return numba.njit(lambda *inputs: whole(*inputs[:-1])[int(inputs[-1])]) if self.picks else whole

    def impl(self, *inputs: float) -> float:
        return self.function(*inputs)

    def c_code(self, *_: Any) -> str:
        raise NotImplementedError  # PyTensor's signal that an operation has no C form

    def pullback(self, inputs: Any, outputs: Any, output_gradients: Any) -> list[Any]:
        return [output_gradients[0] * slope for slope in self.derivatives(outputs[0], *inputs)]

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return hash(self.name)


def with_own_derivatives(module: str, name: str, *, picks: bool = False) -> Callable[..., Tensor]:
    """For a function whose last argument asks for its value, with 0, or for one of its derivatives."""

    def slopes(_: Any, *inputs: Any) -> list[Any]:
        *arguments, wrt = inputs
        return [
            *(operation(*arguments, ps.constant(k + 1.0, dtype="float64")) for k in range(len(arguments))),
            0.0 * wrt,
        ]

    operation = Compiled(module, name, slopes, picks=picks)
    return lambda *arguments: Elemwise(operation)(*(pt.cast(x, "float64") for x in (*arguments, 0.0)))


normal_excess = Elemwise(Compiled("functions", "normal_excess", lambda e, x: [(x + e) * e - 1]))


def magnitude(x: Tensor) -> Tensor:
    """abs(x) with slope one at zero, which keeps a density that is smooth there differentiable."""
    return pt.switch(x < 0, -x, x)


def log_ndtr_parts(z: Tensor) -> Tensor:
    """log Phi(z), leaving out the term -z^2 / 2 where z is negative.

    Callers that would cancel that term against another square do so exactly instead.
    """
    distance = magnitude(z)
    ratio = math.exp(-LOG_SQRT_2PI) / (distance + normal_excess(distance))
    return pt.log(pt.switch(z < 0, ratio, 1 - ratio * pt.exp(-0.5 * z * z)))


def log_ndtr(z: Tensor) -> Tensor:
    """The log of the standard normal distribution function."""
    return log_ndtr_parts(z) - pt.switch(z < 0, 0.5 * z * z, 0.0)


def ndtr(z: Tensor) -> Tensor:
    """The standard normal distribution function."""
    distance = magnitude(z)
    tail = pt.exp(-0.5 * z * z - LOG_SQRT_2PI) / (distance + normal_excess(distance))
    return pt.switch(z < 0, tail, 1 - tail)


def log_add(a: Tensor, b: Tensor) -> Tensor:
    """log(exp(a) + exp(b)); either may be minus infinity."""
    return pt.switch(a > b, a, b) + pt.log1p(pt.exp(pt.switch(a > b, b - a, a - b)))


def log_subtract(a: Tensor, b: Tensor) -> Tensor:
    """log(exp(a) - exp(b)), for a > b."""
    return a + pt.log1mexp(b - a)


def log_between(lower: tuple[Tensor, Tensor], upper: tuple[Tensor, Tensor]) -> Tensor:
    """The log probability between two points, given each one's log probabilities below and above."""
    in_left_tail = upper[0] < lower[1]
    return log_subtract(
        pt.switch(in_left_tail, upper[0], lower[1]), pt.switch(in_left_tail, lower[0], upper[1])
    )


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    return pt.gammaln(a) + pt.gammaln(b) - pt.gammaln(a + b)


def log_choose(n: Tensor, k: Tensor) -> Tensor:
    return pt.gammaln(n + 1) - pt.gammaln(k + 1) - pt.gammaln(n - k + 1)
