"""Simulated t-tests and correlations. Only their statistics are drawn, so the sample size costs nothing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Floats
from ..default_tests.array_inputs import as_numbers
from ..default_tests.correlations import correlation_from_stats
from ..default_tests.ttests import ttest_from_stats
from ..errors import Error

_NODES = 81
_LARGEST_EFFECT = 1e4


def t_statistics(
    rng: np.random.Generator, effects: Floats, looks: Sequence[int], groups: int
) -> Iterator[Floats]:
    """Each study's t as its sample grows to each size, for one group or the difference of two."""
    shape = (groups, len(effects))
    means, squares, seen = np.zeros(shape), np.zeros(shape), 0
    for n in looks:
        added = n - seen
        gap = rng.normal(0, added**-0.5, shape) - means
        squares += rng.gamma((added - 1) / 2, 2, shape) + gap**2 * seen * added / n
        means, seen = means + gap * added / n, n
        difference = effects + means[0] - means[1:].sum(axis=0)
        yield difference / np.sqrt(squares.sum(axis=0) / (n - 1) / n)


def correlations(rng: np.random.Generator, effects: Floats, looks: Sequence[int]) -> Iterator[Floats]:
    """Each study's r. New pairs add a Wishart matrix to the scatter of x and of y's independent error."""
    xx, xe, ee = np.zeros((3, len(effects)))
    rest, seen = np.sqrt(1 - effects**2), 1
    for n in looks:
        first, second = (rng.gamma((n - seen - k) / 2, 2, len(effects)) for k in (0, 1))
        cross, seen = rng.standard_normal(len(effects)), n
        xx, xe, ee = xx + first, xe + np.sqrt(first) * cross, ee + cross**2 + second
        yy = effects**2 * xx + 2 * effects * rest * xe + rest**2 * ee
        yield (effects * xx + rest * xe) / np.sqrt(xx * yy)


def through_curve(test: Callable[[Floats], Any], statistics: Floats) -> Floats:
    """A log Bayes factor is smooth in its statistic, so a few integrals serve any number of studies."""
    nodes = np.linspace(statistics.min() - 0.01, statistics.max() + 0.01, _NODES)
    return CubicSpline(nodes, test(nodes).log_bf10)(statistics)


class SimpleTest:
    """A t-test or a correlation, with an assumed effect or draws of it."""

    def __init__(self, name: str, effect: Any, paired: bool, alternative: str, prior: Any) -> None:
        self.is_correlation, self.groups = name == "correlation", 1 if paired else 2
        self.options: dict[str, Any] = {"alternative": alternative}
        self.options |= {} if prior is None else {"prior": prior}
        self.least = 3 if self.is_correlation else 2
        symbol, limit = ("ρ", 1) if self.is_correlation else ("δ", _LARGEST_EFFECT)
        if effect is None:
            raise Error(f"give the {symbol} that you expect, as in effect=0.4, or an array of draws of it.")
        self.effects = as_numbers(effect, "effect").ravel()
        if not (np.abs(self.effects) < limit).all():
            raise Error(f"effect is {symbol}, and must lie between -{limit:g} and {limit:g}.")
        if not self.effects.any():
            raise Error("effect must differ from zero. The null hypothesis is simulated as well.")
        example = self._test(self.least, 0.0)
        assumed = f"{self.effects.mean():.3g}"
        assumed += f" on average (SD {self.effects.std():.3g})" if len(self.effects) > 1 else ""
        self.description = (
            f"The {example.test} of {example.h1}, with the prior {example.prior}. The effect is {symbol} = "
            f"{assumed}.{' n is for each group.' if self.groups == 2 and not self.is_correlation else ''}"
        )

    def _test(self, n: int, stretched: Any) -> Any:
        if self.is_correlation:
            return correlation_from_stats(np.tanh(stretched), n, **self.options)
        return ttest_from_stats(np.sinh(stretched), *[n] * self.groups, **self.options)

    def simulate(
        self, rng: np.random.Generator, has_effect: bool, count: int, looks: Sequence[int]
    ) -> Floats:
        """Log Bayes factors shaped (study, look)."""
        effects = rng.choice(self.effects, count) * has_effect
        if self.is_correlation:
            paths = (np.arctanh(r.clip(-1 + 1e-14, 1 - 1e-14)) for r in correlations(rng, effects, looks))
        else:
            paths = (np.arcsinh(t) for t in t_statistics(rng, effects, looks, self.groups))
        tests = (lambda x, n=n: self._test(n, x) for n in looks)
        return np.column_stack([through_curve(*look) for look in zip(tests, paths, strict=True)])
