"""The figures that suit a fit, for a report."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from ...posterior.conditional_coefficients import main_grouping
from ...posterior.draws import Posterior
from ...posterior.effect_curves import choose_effects
from .accumulation import plot_accumulation
from .effects import plot_effects
from .individuals import plot_groups
from .predictive_checks import pp_check
from .traces import plot_draws, sampled_names

_EFFECTS, _TRACES, _CHECK_DRAWS = 6, 4, 100


class Entry(NamedTuple):
    title: str
    caption: str  # each figure says itself what its intervals are
    make: Callable[[], Figure]


def standard_figures(posterior: Posterior, level: float = 0.95) -> list[Entry]:
    """Nothing is drawn until an entry's `make` is called."""
    structure, found = posterior.structure, []
    if choose_effects(structure, None, None, None):
        make = partial(plot_effects, posterior, None, None, "auto", True, None, level, _EFFECTS)
        found.append(Entry("Effects", "What the model estimates at each value of the predictors.", make))
    if structure.family.name == "wiener":
        make = partial(plot_accumulation, posterior, None, level)
        found.append(Entry("Evidence accumulation", "The diffusion process with the fitted values.", make))
    if structure.groupings:
        group = main_grouping(structure).name
        if posterior.effects[group].any():
            make = partial(plot_groups, posterior, None, None, level)
            found.append(Entry("Individual differences", f"The coefficients of each {group}.", make))
    make = partial(pp_check, posterior, None, None, _CHECK_DRAWS, level)
    found.append(Entry("Posterior predictive check", "The data against data simulated from the fit.", make))
    if names := sampled_names(posterior):
        sizes = posterior.convergence.table["ess_bulk"].reindex(names)
        slowest = set(sizes.sort_values(kind="stable").index[:_TRACES])
        make = partial(plot_draws, posterior, [name for name in names if name in slowest], level)
        caption = "The parameters with the smallest effective sample sizes. Their chains should overlap."
        found.append(Entry("Chains", caption, make))
    return found
