"""Recognise an expression that is linear in the parameters, or that is zero just where a linear one is.

The syntax tree is evaluated in algebra: as a sum of products of parameters, of their exponentials, and of
functions that are left as they are.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..arrays import Floats
from ..families.base.links import NUMERIC, Namespace
from ..formula import Expression, evaluate, names_in
from ..model.response_scale import response_scale_draws
from ..posterior.conditional_coefficients import DrawScope
from ..posterior.draws import Posterior

type _Atom = tuple[str, Any]  # ("name", "b_x"), ("exp", "b_x"), ("sum", a sum), or a function of a sum
type _Product = frozenset[tuple[_Atom, float]]  # atoms with their powers

_ONE: _Product = frozenset()
_INVERSES: dict[str, Callable[[float], float]] = {
    "log": np.exp,
    "expit": special.logit,
    "logit": special.expit,
    "ndtr": special.ndtri,
    "ndtri": special.ndtr,
    "tanh": np.arctanh,
    "arctanh": np.tanh,
    "sinh": np.arcsinh,
    "arcsinh": np.sinh,
    "softplus": lambda x: np.log(np.expm1(x)),
}
_LARGEST_POWER = 3  # of a sum that is multiplied out
_MOST_PRODUCTS = 2000


@dataclass(frozen=True)
class LinearForm:
    weights: Mapping[str, float]  # by the summary's names
    constant: float

    def __call__(self, draws: Mapping[str, Floats]) -> Floats:
        return np.sum([weight * draws[name] for name, weight in self.weights.items()], axis=0) + self.constant

    def __str__(self) -> str:
        parts = [f"{weight:.4g} * {name}" for name, weight in self.weights.items()]
        parts += [f"{self.constant:.4g}"] * bool(self.constant)
        return f" {' + '.join(parts)}".replace("+ -", "- ").replace(" 1 * ", " ").strip()


class _NotAlgebra(Exception):
    pass


@dataclass(frozen=True)
class _Sum:
    terms: frozenset[tuple[_Product, float]]
    __array_ufunc__ = None  # so that NumPy's numbers leave arithmetic to the methods below

    @classmethod
    def of(cls, value: Any) -> "_Sum":
        return value if isinstance(value, _Sum) else _collected([(_ONE, float(value))])

    @classmethod
    def atom(cls, kind: str, inner: Any, power: float = 1.0) -> "_Sum":
        return _collected([(frozenset({((kind, inner), power)}), 1.0)])

    @property
    def constant(self) -> float | None:
        """Its value, if it depends on nothing."""
        return None if any(product for product, _ in self.terms) else sum(x for _, x in self.terms)

    def __add__(self, other: Any) -> "_Sum":
        return _collected([*self.terms, *_Sum.of(other).terms])

    def __mul__(self, other: Any) -> "_Sum":
        others = _Sum.of(other).terms
        if len(self.terms) * len(others) > _MOST_PRODUCTS:
            raise _NotAlgebra
        return _collected([(frozenset(_totals([*a, *b])), x * y) for a, x in self.terms for b, y in others])

    def __pow__(self, other: Any) -> "_Sum":
        if (power := _Sum.of(other).constant) is None:
            return _exp(other * _log(self))
        if len(self.terms) == 1:
            ((product, weight),) = self.terms
            if power % 1 and (weight < 0 or any(k != 1 and kind != "exp" for (kind, _), k in product)):
                raise _NotAlgebra  # such as the root of a square
            return _collected([(frozenset(_totals([(x, k * power) for x, k in product])), weight**power)])
        if power in range(_LARGEST_POWER + 1):
            return math.prod([self] * int(power), start=_Sum.of(1))
        return _Sum.atom("sum", self, power)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "_Sum":
        return self * -1

    def __sub__(self, other: Any) -> "_Sum":
        return self + -other

    def __rsub__(self, other: Any) -> "_Sum":
        return -self + other

    def __truediv__(self, other: Any) -> "_Sum":
        return self * _Sum.of(other) ** -1

    def __rtruediv__(self, other: Any) -> "_Sum":
        return self**-1 * other

    def __rpow__(self, other: Any) -> "_Sum":
        return _Sum.of(other) ** self


def _totals[T](pairs: list[tuple[T, float]]) -> list[tuple[T, float]]:
    """Add the numbers of equal keys, and drop those that cancel."""
    groups: dict[T, list[float]] = {}
    for key, number in pairs:
        groups.setdefault(key, []).append(number)
    return [(key, sum(x)) for key, x in groups.items() if not abs(sum(x)) <= 1e-12 * max(map(abs, x))]


def _collected(terms: list[tuple[_Product, float]]) -> _Sum:
    return _Sum(frozenset(_totals(terms)))


def _exp(value: _Sum) -> _Sum:
    inner: Any
    found = _Sum.of(1)
    for product, weight in value.terms:
        (((kind, inner), power), *others) = product or [(("constant", None), 1.0)]
        if others or power != 1 or kind not in ("constant", "name", "log"):
            return _Sum.atom("exp of", value)
        found *= (
            np.exp(weight)
            if kind == "constant"
            else _Sum.atom("exp", inner, weight)
            if kind == "name"
            else inner**weight
        )
    return found


def _log(value: _Sum) -> _Sum:
    if len(value.terms) != 1 or next(iter(value.terms))[1] < 0:
        return _Sum.atom("log", value)
    ((product, weight),) = value.terms
    logs = [
        power
        * (
            _Sum.atom("name", x)
            if kind == "exp"
            else x
            if kind == "exp of"
            else _Sum.atom("log", _Sum.atom(kind, x))
        )
        for (kind, x), power in product
    ]
    return sum(logs, _Sum.of(np.log(weight)))


class _Algebra(Namespace):
    def __getattr__(self, name: str) -> Any:
        rules: dict[str, Callable[[_Sum], _Sum]] = {
            "exp": _exp,
            "log": _log,
            "sqrt": lambda x: x**0.5,
            "log1p": lambda x: _log(x + 1),
            "expm1": lambda x: _exp(x) - 1,
            "log2": lambda x: _log(x) / math.log(2),
            "log10": lambda x: _log(x) / math.log(10),
        }

        def apply(*arguments: Any) -> Any:
            if not any(isinstance(x, _Sum) for x in arguments):
                return getattr(NUMERIC, name)(*arguments)
            if name not in (*rules, *_INVERSES):
                raise _NotAlgebra
            return rules[name](*arguments) if name in rules else _Sum.atom(name, *arguments)

        return apply


def _in_algebra(posterior: Posterior, expression: Expression, prefix: str, *, expands: bool) -> _Sum | None:
    """If it `expands`, a derived quantity counts as the function of the model's parameters that it is."""
    scope, structure = DrawScope(posterior), posterior.structure
    if not (used := names_in(expression, coefficients=True)):
        raise expression.error("this names none of the fit's parameters.")
    full = {name: scope.full_name(prefix + name, expression) for name in used}
    symbols: dict[str, Any] = {name: _Sum.atom("name", name) for name in posterior.draws}
    try:
        with np.errstate(all="ignore"):
            if expands and not set(full.values()) <= set(structure.parameters):
                symbols |= response_scale_draws(structure, symbols, _Algebra())
            return _Sum.of(evaluate(expression, {name: symbols[x] for name, x in full.items()}, _Algebra()))
    except (_NotAlgebra, TypeError, ArithmeticError):  # a TypeError is an operator that sums lack, such as %%
        return None


def _as_linear(value: _Sum, posterior: Posterior) -> LinearForm | None:
    terms = dict(value.terms)
    constant = terms.pop(_ONE, 0.0)
    keys = {name: frozenset({(("name", name), 1.0)}) for name in posterior.draws}
    weights = {name: terms.pop(key) for name, key in keys.items() if key in terms}
    return (
        None
        if terms or not np.isfinite([constant, *weights.values()]).all()
        else LinearForm(weights, constant)
    )


def linear_form(posterior: Posterior, expression: Expression) -> LinearForm | None:
    """None if the expression is not linear in the parameters that it names."""
    value = _in_algebra(posterior, expression, "", expands=False)
    return None if value is None else _as_linear(value, posterior)


def zero_plane(posterior: Posterior, expression: Expression, prefix: str = "") -> LinearForm | None:
    """A linear form of the parameters with the same zeros, as `a - b` has for `exp(a) / exp(b) - 1`."""
    value = _in_algebra(posterior, expression, prefix, expands=True)
    positive = {name for name, row in posterior.structure.parameters.items() if row.bounds[0] >= 0}
    with np.errstate(all="ignore"):
        for _ in range(12):
            if value is None:
                return None
            if form := _as_linear(value, posterior):
                return form if form.weights else None
            value = _simpler(value, positive)
    return None


def _simpler(value: _Sum, positive: set[str]) -> _Sum | None:
    """One step towards a linear sum, which keeps the zeros."""

    def is_positive(atom: _Atom) -> bool:
        return atom[0] in ("exp", "exp of") or (atom[0] == "name" and atom[1] in positive)

    products = [dict(product) for product, _ in value.terms]
    for atom in sorted({atom for product in products for atom in product}, key=str):
        least = min(product.get(atom, 0.0) for product in products)
        if least < 0 or (
            least > 0 and is_positive(atom)
        ):  # clear a denominator, or a factor that is never zero
            cleared = value * _Sum.atom(*atom, -least)
            parts = (
                math.prod(
                    (x**k if kind == "sum" else _Sum.atom(kind, x, k) for (kind, x), k in product),
                    start=_Sum.of(weight),
                )
                for product, weight in cleared.terms
            )
            return sum(parts, _Sum.of(0))
    if all(len(x) <= 1 and all(atom[0] == "log" and k == 1 for atom, k in x.items()) for x in products):
        return _exp(value * (1 / max(abs(weight) for product, weight in value.terms if product))) - 1
    if len(value.terms) > 2:
        return None
    (first, a), (second, b), *_ = [*sorted(value.terms, key=lambda term: -len(term[0])), (_ONE, 0.0)]
    kinds, powers = {kind for (kind, _), _ in first | second}, {k for _, k in first | second}
    if len(first) == 1 and len(kinds) == 1 and len(powers) == 1:
        (((kind, inner), power),) = first
        other = next(iter(second))[0][1] if second else None
        if kind in _INVERSES and power == 1 and (not second or math.isclose(a, -b)):
            return inner - (other or _INVERSES[kind](-b / a))
        if kind in ("name", "sum") and -b / a > 0 and (is_positive((kind, inner)) or power % 2):
            bases = [x if isinstance(x, _Sum) else _Sum.atom("name", x) if x else 1.0 for x in (inner, other)]
            is_unique = power % 2 or not second or other in positive
            return _Sum.of(bases[0]) - (-b / a) ** (1 / power) * bases[1] if is_unique else None
    if kinds <= {"exp", "exp of"} and -b / a > 0:
        return _log(_collected([(first, 1.0)])) - _log(_collected([(second, -b / a)]))
    return None
