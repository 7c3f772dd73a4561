"""Half-eye plots: each parameter's posterior density above its median and intervals."""

import numpy as np
from matplotlib.figure import Figure

from ...apa import format_level
from ...arguments import check_level
from ...errors import Error
from ...posterior.conditional_coefficients import DrawScope
from ...posterior.derivation import Expressions, labelled
from ...posterior.draws import Posterior
from .. import parts
from ..style import BLUE, INK

_MOST_ROWS = 40
_INNER = 0.66


def plot_halfeye(posterior: Posterior, parameters: Expressions | None, level: float) -> Figure:
    check_level(level)
    if parameters is None:
        rows = [
            x
            for x in posterior.structure.parameters.values()
            if x.is_coefficient and np.ptp(posterior.draws[x.name])
        ]
        # An intercept lies far from the effects, and would leave them no room.
        draws = {
            x.label: posterior.flat(x.name) for x in [x for x in rows if "Intercept" not in x.label] or rows
        }
    else:
        draws = {
            label: DrawScope(posterior).compute(text).ravel() for label, text in labelled(parameters).items()
        }
    if not 0 < len(draws) <= _MOST_ROWS:
        raise Error(f"a half-eye plot holds 1 to {_MOST_ROWS} parameters, not {len(draws)}. Name some.")
    inner = _INNER * min(1, level / 0.95)
    levels = f"{format_level(inner)} and {format_level(level)}"
    note = f"Posterior densities, with medians and {levels} equal-tailed intervals."
    with parts.panels(1, note, size=(5.2, 0.8 + 0.5 * len(draws))) as (figure, (axes,)):
        for place, values in enumerate(reversed(draws.values())):
            x, height = parts.smooth_density(values, 0.001)
            axes.fill_between(
                x,
                place,
                place + 0.8 * height / height.max(),
                color=BLUE,
                alpha=0.35,
                linewidth=0,
                label="density",
            )
            for share, width in ((level, 1.2), (inner, 3.2)):
                ends = np.quantile(values, [(1 - share) / 2, (1 + share) / 2])
                axes.plot(
                    ends, [place, place], color=INK, linewidth=width, solid_capstyle="butt", label="interval"
                )
            axes.plot(np.median(values), place, "o", color=INK, markersize=6, label="estimate")
        axes.set_yticks(range(len(draws)), [parts.wrapped(label, 28, 2) for label in reversed(draws)])
        axes.set_ylim(-0.3, len(draws))
        parts.mark_zero(axes)
    return figure
