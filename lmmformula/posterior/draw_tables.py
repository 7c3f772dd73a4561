"""The draws as a table under brms's names, and bayestestR's description of them."""

import math
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from ..apa import format_level
from ..arguments import check_level
from ..arrays import Floats
from ..errors import Error, did_you_mean, list_some
from ..sampling.memory import require_bytes
from .conditional_coefficients import fitted_effects
from .draws import Posterior
from .noted import noted

_ROPE = 0.1  # SDs of the response, or of the link's latent distribution (Kruschke, 2018)


def draw_table(posterior: Posterior, variables: str | Sequence[str] | None) -> pd.DataFrame:
    columns: dict[str, Callable[[], Floats]] = {
        name: partial(posterior.flat, name) for name in posterior.draws
    }
    for grouping in posterior.structure.groupings:
        effects = fitted_effects(posterior, grouping)
        for effect in grouping.effects:
            stem = f"r_{grouping.name}" + f"__{effect.parameter}" * (effect.parameter != "mu")
            # With gr(by = ), a level has the effect of one stratum, and the others are zero.
            same = [
                k
                for k, x in enumerate(grouping.effects)
                if (x.parameter, x.coefficient) == (effect.parameter, effect.coefficient)
            ]
            for place, level in enumerate(grouping.levels):
                name = f"{stem}[{re.sub(r'\s', '.', level)},{effect.coefficient}]"
                columns[name] = partial(_summed, effects, same, place)
    chosen = list(columns) if variables is None else _matching(variables, list(columns))
    require_bytes(
        16 * len(chosen) * posterior.count, f"the draws of {len(chosen):,} variables", "Name fewer."
    )
    chain, iteration = np.indices(posterior.statistics["diverging"].shape).reshape(2, -1) + 1
    places = {".chain": chain, ".iteration": iteration, ".draw": np.arange(1, posterior.count + 1)}
    return pd.DataFrame({name: columns[name]() for name in chosen} | places)


def _summed(effects: Floats, chosen: list[int], level: int) -> Floats:
    return effects[:, chosen, level].sum(axis=1)


def _matching(wanted: str | Sequence[str], known: list[str]) -> list[str]:
    """A name stands for itself and for all its elements, and * for any characters."""
    found: list[str] = []
    for pattern in map(str, wanted if isinstance(wanted, list | tuple) else [wanted]):
        literal = pattern.replace("[", "[[]")
        if not (own := [x for x in known if pattern == x.partition("[")[0] or fnmatchcase(x, literal)]):
            hint = did_you_mean(pattern, known) or f" It has {list_some(known, 12)}."
            raise Error(f"this fit has no variable '{pattern}'.{hint}")
        found += own
    return list(dict.fromkeys(found))


def highest_density(ordered: Floats, level: float) -> tuple[float, float]:
    """The shortest interval that holds this share of some sorted draws."""
    span = min(math.ceil(level * len(ordered)), len(ordered) - 1)
    start = int(np.argmin(ordered[span:] - ordered[: len(ordered) - span]))
    return float(ordered[start]), float(ordered[start + span])


def describe_posterior(posterior: Posterior, rope: Sequence[float] | None, level: float) -> pd.DataFrame:
    check_level(level)
    if rope is not None and not (
        isinstance(rope, list | tuple)
        and len(rope) == 2
        and all(isinstance(x, Real) for x in rope)
        and rope[0] < rope[1]
    ):
        raise Error(f"rope is an interval in the coefficients' units, such as (-0.1, 0.1), not {rope!r}.")
    structure, rows, ropes = posterior.structure, {}, {}
    for name in posterior.draws:
        draws, row = np.sort(posterior.flat(name)), structure.parameters.get(name)
        low, high = highest_density(draws, level)
        region = rope if row and row.is_coefficient else None
        if rope is None and row and row.is_coefficient and row.formula in structure.scales:
            width = _ROPE * structure.scales[row.formula].effect
            region = ropes[row.formula] = (-width, width)
        inside = draws[(draws >= low) & (draws <= high)]
        rows[name] = {
            "median": np.median(draws),
            "hdi_lower": low,
            "hdi_upper": high,
            "pd": max(np.mean(draws > 0), np.mean(draws < 0)),
            "in_rope": np.mean((inside >= region[0]) & (inside <= region[1])) if region else np.nan,
        }
    regions = (
        f"[{rope[0]:g}, {rope[1]:g}]"
        if rope
        else ", ".join(f"±{x[1]:.3g} for {name}" for name, x in ropes.items())
    )
    return noted(
        pd.DataFrame.from_dict(rows, orient="index"),
        f"Medians with {format_level(level)} highest-density intervals (HDI). pd is the probability of "
        "direction.",
        f"in_rope is the share of the HDI's draws in the region of practical equivalence: {regions}."
        * bool(regions),
    )
