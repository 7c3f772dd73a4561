"""The figures that suit a fit, for a report."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ...apa import join_words
from ...errors import Error
from ...model.wording import describe_parameters, name_groups
from ...posterior.conditional_coefficients import main_grouping
from ...posterior.draws import Posterior
from ...posterior.effect_curves import choose_effects
from ...posterior.misfit import check_predictions
from ...posterior.one_response import each_response
from ...posterior.replicates import REPORTED_DRAWS
from ...posterior.response_labels import is_proportion
from .. import parts
from .accumulation import plot_accumulation
from .effects import plot_effects
from .individuals import plot_groups
from .predictive_checks import pp_check

_EFFECTS, _TRACES = 6, 4


class Entry(NamedTuple):
    title: str
    caption: str  # each figure says itself what its intervals are
    make: Callable[[], Figure]


def standard_figures(posterior: Posterior, level: float = 0.95, *, only_faults: bool = False) -> list[Entry]:
    """Nothing is drawn until an entry's `make` is called. `only_faults` keeps any misfit, and the chains."""
    found = [
        entry._replace(title=f"{entry.title}: {name}" if name else entry.title)
        for name, own in each_response(posterior)
        for entry in (*(() if only_faults else _estimates(own, level)), *_checks(own, level, only_faults))
    ]
    if names := sampled_names(posterior):
        sizes = posterior.convergence.table["ess_bulk"].reindex(names)
        slowest = set(sizes.sort_values(kind="stable").index[:_TRACES])
        make = partial(_plot_chains, posterior, [name for name in names if name in slowest])
        caption = "The parameters with the smallest effective sample sizes. Their chains should overlap."
        found.append(Entry("Chains", caption, make))
    return found


def _estimates(posterior: Posterior, level: float) -> Iterator[Entry]:
    structure = posterior.structure
    if choose_effects(structure, None, None, None):
        make = partial(plot_effects, posterior, None, None, "auto", True, None, level, _EFFECTS)
        yield Entry("Effects", "What the model estimates at each value of the predictors.", make)
    if structure.family.name == "wiener":
        make = partial(plot_accumulation, posterior, None, level)
        yield Entry("Evidence accumulation", "The diffusion process with the fitted values.", make)
    if structure.groupings:
        grouping = main_grouping(structure)
        if posterior.effects[grouping.name].any():
            make = partial(plot_groups, posterior, None, None, level)
            caption = f"The coefficients of each of the {name_groups(structure, grouping)}."
            yield Entry("Individual differences", caption, make)


def _checks(posterior: Posterior, level: float, only_faults: bool) -> Iterator[Entry]:
    """Where the numerical check finds its misfit within conditions, a further figure splits by those."""
    try:
        misfit = check_predictions(posterior).misfit
    except Error:
        misfit = None
    title, caption = "Posterior predictive check", "The data against data simulated from the fit."
    if misfit or not only_faults:
        yield Entry(title, caption, partial(pp_check, posterior, None, None, REPORTED_DRAWS, level))
    # Proportions are drawn along a number or by condition anyway.
    if misfit and misfit.predictors and not is_proportion(posterior.structure):
        make = partial(pp_check, posterior, None, misfit.predictors, REPORTED_DRAWS, level)
        yield Entry(f"{title}, by {join_words(misfit.predictors)}", caption, make)


def _plot_chains(posterior: Posterior, names: list[str]) -> Figure:
    """Without ArviZ, whose import would take longer than the rest of a report."""
    words = describe_parameters(posterior.structure)
    diverged = np.flatnonzero(posterior.statistics["diverging"].any(axis=0))
    note = "Each chain's draws in order." + " Black lines mark divergences." * bool(len(diverged))
    with parts.panels(len(names), note, size=(3.4, 1.7), columns=2) as (figure, grid):
        for axes, name in zip(grid, names, strict=True):
            axes.set_prop_cycle(color=parts.colours(len(posterior.draws[name])))
            axes.plot(posterior.draws[name].T, linewidth=0.4, alpha=0.7)
            axes.vlines(diverged, 0, 0.08, color="black", transform=axes.get_xaxis_transform())
            axes.set_title(parts.wrapped(words[name], 48, 4), fontsize=8, y=1.0)
    return figure


def sampled_names(posterior: Posterior) -> list[str]:
    """The summary's parameters without the derived and the fixed; correlations, which can be many, last."""
    structure = posterior.structure
    names = [
        name for name, draws in posterior.draws.items() if name in structure.parameters and np.ptp(draws) > 0
    ]
    return sorted(names, key=lambda name: structure.class_of(name) == "cor")
