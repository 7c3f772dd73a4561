"""The figures that suit a fit, for a report."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ...posterior.conditional_coefficients import main_grouping
from ...posterior.draws import Posterior
from ...posterior.effect_curves import choose_effects
from ...posterior.one_response import one_response
from .. import parts
from .accumulation import plot_accumulation
from .effects import plot_effects
from .individuals import plot_groups
from .predictive_checks import pp_check

_EFFECTS, _TRACES, _CHECK_DRAWS = 6, 4, 100


class Entry(NamedTuple):
    title: str
    caption: str  # each figure says itself what its intervals are
    make: Callable[[], Figure]


def standard_figures(posterior: Posterior, level: float = 0.95) -> list[Entry]:
    """Nothing is drawn until an entry's `make` is called."""
    found = [
        entry._replace(title=f"{entry.title}: {name}" if name else entry.title)
        for name in [*posterior.structure.parts] or [None]  # type: ignore[list-item]
        for entry in _of_response(one_response(posterior, name), level)
    ]
    if names := sampled_names(posterior):
        sizes = posterior.convergence.table["ess_bulk"].reindex(names)
        slowest = set(sizes.sort_values(kind="stable").index[:_TRACES])
        make = partial(_plot_chains, posterior, [name for name in names if name in slowest])
        caption = "The parameters with the smallest effective sample sizes. Their chains should overlap."
        found.append(Entry("Chains", caption, make))
    return found


def _of_response(posterior: Posterior, level: float) -> Iterator[Entry]:
    structure = posterior.structure
    if choose_effects(structure, None, None, None):
        make = partial(plot_effects, posterior, None, None, "auto", True, None, level, _EFFECTS)
        yield Entry("Effects", "What the model estimates at each value of the predictors.", make)
    if structure.family.name == "wiener":
        make = partial(plot_accumulation, posterior, None, level)
        yield Entry("Evidence accumulation", "The diffusion process with the fitted values.", make)
    if structure.groupings:
        group = main_grouping(structure).name
        if posterior.effects[group].any():
            make = partial(plot_groups, posterior, None, None, level)
            yield Entry("Individual differences", f"The coefficients of each {group}.", make)
    make = partial(pp_check, posterior, None, None, _CHECK_DRAWS, level)
    yield Entry("Posterior predictive check", "The data against data simulated from the fit.", make)


def _plot_chains(posterior: Posterior, names: list[str]) -> Figure:
    """Without ArviZ, whose import would take longer than the rest of a report."""
    diverged = np.flatnonzero(posterior.statistics["diverging"].any(axis=0))
    note = "Each chain's draws in order." + " Black lines mark divergences." * bool(len(diverged))
    with parts.panels(len(names), note, size=(3.4, 1.7), columns=2) as (figure, grid):
        for axes, name in zip(grid, names, strict=True):
            axes.set_prop_cycle(color=parts.colours(len(posterior.draws[name])))
            axes.plot(posterior.draws[name].T, linewidth=0.4, alpha=0.7)
            axes.vlines(diverged, 0, 0.08, color="black", transform=axes.get_xaxis_transform())
            parts.label_axes(figure, axes, x="", y="", title=name)
    return figure


def sampled_names(posterior: Posterior) -> list[str]:
    """The summary's parameters without the derived and the fixed; correlations, which can be many, last."""
    structure = posterior.structure
    names = [
        name for name, draws in posterior.draws.items() if name in structure.parameters and np.ptp(draws) > 0
    ]
    return sorted(names, key=lambda name: structure.class_of(name) == "cor")
