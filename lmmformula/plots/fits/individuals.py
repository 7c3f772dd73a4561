"""Individual differences: each fitted level's coefficients, and their spread over new levels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...apa import format_level
from ...arguments import check_level
from ...errors import Error
from ...model import names
from ...model.groups import Grouping
from ...model.wording import describe_parameters, in_formula
from ...posterior.conditional_coefficients import DrawScope, main_grouping
from ...posterior.derivation import Expressions, NewLevels, grouping_that_varies, labelled
from ...posterior.draws import Posterior
from ...posterior.intervals import describe_draws
from .. import parts
from ..estimates import MOST_NAMED, draw_forest, forest_height, name_rows
from ..style import BLUE, INK, ORANGE

_MOST_BY_DEFAULT = 12
_NEW_LEVELS = 100_000  # over all draws
_TAIL = 0.002


def plot_groups(
    posterior: Posterior, coefficients: Expressions | None, group: str | None, level: float
) -> Figure:
    check_level(level)
    grouping, texts, omitted = _choose(posterior, coefficients, group)
    count, new = len(grouping.levels), NewLevels(posterior, grouping)
    own = DrawScope(posterior, grouping, like=np.arange(count))
    note = (
        f"Posterior means with {format_level(level)} credible intervals, for each {grouping.name} (points "
        f"and bars) and for the population (line and band).{omitted}"
    )
    is_named = count <= MOST_NAMED
    size = (
        2.3 + (min(30, max(map(parts.text_width, grouping.levels))) / 15 / len(texts)),
        forest_height(count),
    )
    with parts.panels(len(texts), note, size=size, columns=4) as (figure, panels):
        order = None
        for axes, (label, text) in zip(panels, texts.items(), strict=True):
            table = describe_draws(np.broadcast_to(own.compute(text), (posterior.count, count)), level)
            # Named rows keep the first panel's order, so that a person can be followed across.
            if order is None or not is_named:
                order = np.argsort(-table["estimate"].to_numpy(), kind="stable")
            mean, _, lower, upper = describe_draws(new.typical(text)[:, None], level).iloc[0]
            axes.axvspan(lower, upper, color=ORANGE, alpha=0.15, linewidth=0, label="population interval")
            axes.axvline(mean, color=ORANGE, linewidth=1.1, label="population")
            axes.use_sticky_edges = False
            draw_forest(axes, table.iloc[order])
            parts.label_axes(figure, axes, x=label)
            if (place := axes.get_subplotspec()) and place.is_first_col():
                name_rows(axes, [grouping.levels[k] for k in order], grouping.name)
    return figure


def plot_new_participant(
    posterior: Posterior, coefficients: Expressions | None, group: str | None, level: float
) -> Figure:
    check_level(level)
    grouping, texts, omitted = _choose(posterior, coefficients, group)
    grouping.require_one_population("this figure")
    new = NewLevels(posterior, grouping)
    note = (
        f"Predicted distribution for a new {grouping.name}. Point and bar: the population's value with its "
        f"{format_level(level)} credible interval (CI).{omitted}"
    )
    with parts.panels(len(texts), note, size=(2.9, 2.1)) as (figure, panels):
        for axes, (label, text) in zip(panels, texts.items(), strict=True):
            parts.label_axes(figure, axes, x=label)
            _draw_spread(axes, new, text, max(2, _NEW_LEVELS // posterior.count), level)
    return figure


def _draw_spread(axes: Axes, new: NewLevels, text: str, count: int, level: float) -> None:
    values = new.sample(text, count).ravel()
    # A few people leave the SD with a tail so long that it would squeeze the bulk into a spike.
    low, first, third, high = np.quantile(values, [_TAIL, 0.25, 0.75, 1 - _TAIL])
    x, height = parts.smooth_density(values, _TAIL if high - low < 10 * (third - first) else 5 * _TAIL)
    axes.fill_between(x, height, color=BLUE, alpha=0.12, linewidth=0)
    axes.plot(x, height, color=BLUE, label="density")
    if x[0] < 0 < x[-1]:
        parts.shade(axes, x, height, 0, x[-1], color=BLUE, alpha=0.3, label="above zero")
        share, _, lower, upper = 100 * describe_draws(new.share_above(text, 0)[:, None], level).iloc[0]
        words = f"Above zero: {share:.1f}%\n{format_level(level)} CI [{lower:.1f}, {upper:.1f}]"
        axes.set_title(words, fontsize=9, y=1.0)
    mean, _, lower, upper = describe_draws(new.typical(text)[:, None], level).iloc[0]
    base = 0.07 * height.max()
    axes.plot([lower, upper], [base, base], color=INK, solid_capstyle="butt", label="population interval")
    axes.plot([mean], [base], "o", color=INK, markersize=5, label="population")
    axes.set_ylim(0, 1.05 * height.max())
    parts.hide_y_axis(axes)
    parts.mark_zero(axes)


def _choose(
    posterior: Posterior, coefficients: Expressions | None, group: str | None
) -> tuple[Grouping, dict[str, str], str]:
    """The grouping factor, the expressions by their labels, and a sentence on any that are left out."""
    if coefficients is not None:
        texts = labelled(coefficients)
        return grouping_that_varies(posterior, list(texts.values()), group), texts, ""
    grouping = main_grouping(posterior.structure, group)
    new = NewLevels(posterior, grouping)
    found = [
        _shown_as(posterior, name) for name in DrawScope(posterior, grouping).varying if new.varies(name)
    ]
    if not found:
        raise Error(f"every SD of '{grouping.name}' is fixed at zero, so its levels do not differ.")
    omitted = f" The first {_MOST_BY_DEFAULT} of {len(found)} coefficients." * (len(found) > _MOST_BY_DEFAULT)
    return grouping, dict(found[:_MOST_BY_DEFAULT]), omitted


def _shown_as(posterior: Posterior, name: str) -> tuple[str, str]:
    """A coefficient's label and expression. A parameter with only an intercept has its natural scale."""
    structure = posterior.structure
    predictors, effects = structure.matrices.predictors, [x for g in structure.groupings for x in g.effects]
    columns = [(key, x) for key, own in predictors.items() for x in own.matrix.names]
    columns += [(x.parameter, x.coefficient) for x in effects]
    parameter, column = next(pair for pair in columns if names.coefficient_name(*pair) == name)
    is_alone = name == names.coefficient_name(parameter, "Intercept") and not predictors[parameter].terms
    if is_alone and parameter in posterior.draws and f"b_{parameter}" not in posterior.draws:
        return structure.family.word_for(parameter), parameter
    is_latent = parameter == "mu" and structure.outcome.is_ordinal
    link = "latent" if is_latent else structure.wiring.links.get(parameter, "identity")
    words = describe_parameters(structure).get(name) or in_formula(structure, parameter, column, "on")
    return words + ("" if link == "identity" else f" ({link} scale)"), name
