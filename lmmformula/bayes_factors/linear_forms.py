"""Recognise an expression that is linear in the parameters, or that is zero just where a linear one is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..backends.compiled.memory_layout import Slots
from ..backends.numpy.response_scale import response_scale_draws
from ..formula import Expression, evaluate, names_in
from ..posterior.conditional_coefficients import DrawScope
from ..posterior.draws import Posterior

_COEFFICIENTS = ("b_", "bsp_")
_PROBES = 400
_REACHES = (3.0, 30.0, 300.0, 3e4)  # in posterior SDs
_HALVINGS = 70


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


def full_names(posterior: Posterior, expression: Expression, prefix: str = "") -> dict[str, str]:
    """Each name that an expression uses, with the summary's name for it."""
    scope = DrawScope(posterior)
    used = names_in(expression, coefficients=True)
    if not used:
        raise expression.error("this names none of the fit's parameters.")
    return {name: scope.full_name(prefix + name, expression) for name in used}


def linear_form(posterior: Posterior, expression: Expression, prefix: str = "") -> LinearForm | None:
    """None if the expression is not linear in the parameters that it names."""
    used = full_names(posterior, expression, prefix)
    known = list(dict.fromkeys(used.values()))
    sizes = np.array([np.abs(posterior.draws[name]).mean() or 1.0 for name in known])
    probes = np.random.default_rng(0).normal(size=(24, len(known))) * np.geomspace(0.1, 100, 24)[:, None]
    points = np.vstack([np.zeros(len(known)), np.eye(len(known)), probes]) * sizes
    with np.errstate(all="ignore"):
        values = evaluate(expression, {name: points[:, known.index(x)] for name, x in used.items()}) * 1.0
        weights = (values[1 : len(known) + 1] - values[0]) / sizes
        is_linear = np.abs(points @ weights + values[0] - values) <= 1e-9 * np.abs(values).max()
    if not (np.isfinite(values).all() and is_linear.all()):
        return None
    return LinearForm({name: _rounded(x) for name, x in zip(known, weights, strict=True)}, float(values[0]))


def zero_plane(posterior: Posterior, expression: Expression, prefix: str = "") -> LinearForm | None:
    """A linear form of sampled parameters with the same zeros, as `a - b` has for `exp(a) / exp(b) - 1`.

    A derived quantity counts as the function of the sampled parameters that it is.
    """
    structure, used = posterior.structure, full_names(posterior, expression, prefix)
    constants = [parameter.name for parameter in structure.constants]
    sampled = [
        x for x in posterior.draws if x.startswith((*_COEFFICIENTS, "sd_", "cor_", "simo_")) or x in constants
    ]
    is_derived = not set(used.values()) <= set(sampled)
    if not is_derived and (form := linear_form(posterior, expression, prefix)):
        return form
    sampled = sampled if is_derived else list(dict.fromkeys(used.values()))
    draws = np.column_stack([posterior.flat(name) for name in sampled])

    def function(points: Floats) -> Floats:
        values = dict(zip(sampled, points.T, strict=True))
        with np.errstate(all="ignore"):
            values |= response_scale_draws(structure, values) if is_derived else {}
            unknown = np.full(len(points), np.nan)
            return evaluate(expression, {name: values.get(x, unknown) for name, x in used.items()}) * 1.0

    # Only the parameters that move the expression are varied.
    start, sds = draws[0], draws.std(axis=0)
    nudged = function(np.vstack([start, start + np.diag(sds / 10)]))
    moves = np.flatnonzero(nudged[1:] != nudged[0])
    is_signed = np.array([name.startswith((*_COEFFICIENTS, "cor_")) for name in sampled])
    roots = _roots(function, draws, moves, is_signed)
    if not len(moves) or len(roots) < len(moves) + 10:
        return None
    middle = np.median(roots[:, moves], axis=0)
    standard = (roots[:, moves] - middle) / sds[moves]
    normal = np.linalg.svd(standard - standard.mean(axis=0), full_matrices=False)[2][-1]
    if np.ptp(standard @ normal) > 1e-6:
        return None
    # A parameter can scale the expression and leave its zeros alone, as an intercept does on a log link.
    moves, normal = moves[np.abs(normal) > 1e-7], normal[np.abs(normal) > 1e-7]
    weights = normal / sds[moves] / (normal[0] / sds[moves[0]])
    constant = -float(np.median(roots[:, moves] @ weights))
    return LinearForm(
        {sampled[k]: _rounded(x) for k, x in zip(moves, weights, strict=True)},
        _rounded(constant) if abs(constant) > 1e-7 * sds[moves[0]] else 0.0,
    )


def _roots(
    function: Callable[[Floats], Floats], draws: Floats, moves: Slots, is_signed: NDArray[np.bool_]
) -> Floats:
    """Zeros on the lines between scattered points of opposite sign, shaped (zero, parameter)."""
    rng, means, sds = np.random.default_rng(0), draws.mean(axis=0), draws.std(axis=0)
    for reach in _REACHES:
        steps = np.zeros((_PROBES, len(means)))
        steps[:, moves] = reach * sds[moves] * rng.standard_normal((_PROBES, len(moves)))
        # Mirror images find a second root, as of x^2 - 1. What must be positive stays so.
        signs = np.where((steps != 0) & (rng.random(steps.shape) < 0.3), -1, 1)
        positive = means * np.exp((steps / np.where(means, means, 1)).clip(-20, 20))
        points = np.where(is_signed, (means + steps) * signs, positive)
        values = function(points)
        below, above = points[values < 0], points[values > 0]
        if (count := min(len(below), len(above))) >= _PROBES // 10:
            break
    else:
        return np.empty((0, len(means)))
    below, above = below[:count], above[:count]
    for _ in range(_HALVINGS):
        middle = (below + above) / 2
        is_below = (function(middle) < 0)[:, None]
        below, above = np.where(is_below, middle, below), np.where(is_below, above, middle)
    # The sign also changes at a pole or a jump, where the function does not come near zero.
    spread = np.ptp(np.quantile(function(draws), [0.25, 0.75]))
    return below[np.abs(function(below)) + np.abs(function(above)) < 1e-6 * spread]


def _rounded(number: float) -> float:
    return float(f"{number:.11g}")
