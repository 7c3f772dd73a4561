"""The diffusion model's diagram, drawn with the fitted values."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...apa import decimals_for, format_interval, format_level, format_number
from ...arguments import check_level
from ...arrays import Floats
from ...errors import Error
from ...families.base.values import Values
from ...posterior import grid
from ...posterior.conditions import plain_text
from ...posterior.draws import Posterior
from ...posterior.intervals import describe_draws
from .. import parts
from ..style import GREY, INK

_MOST_CONDITIONS = 24
_STEPS = 400


def plot_accumulation(posterior: Posterior, at: grid.At, level: float) -> Figure:
    check_level(level)
    structure = posterior.structure
    if structure.family.name != "wiener":
        raise Error(
            f"the accumulation diagram needs a fit of the wiener family, not {structure.family.name}."
        )
    rows, labels = grid.observed(structure, grid.read_at(structure, at), most=_MOST_CONDITIONS)
    if len(labels) > _MOST_CONDITIONS:
        raise Error(f"the diagram holds {_MOST_CONDITIONS} conditions, not {len(labels)}. Give at= fewer.")

    def process(v: Values) -> Floats:
        return np.stack([v.mu, v.bs, v.ndt, v.bias * v.bs], axis=-1)

    draws = rows.measured(posterior.parameters, process)
    summary = describe_draws(draws.reshape(len(draws), -1), level)[["estimate", "lower", "upper"]]
    values = summary.to_numpy().reshape(len(labels), 4, 3)
    # Conditions that differ only in their drift share a panel.
    frames = pd.factorize(pd.Series([tuple(x[1:, 0].round(10)) for x in values]))[0]
    titled = [x for x in labels if frames.max() and labels.groupby(frames)[x].nunique().max() == 1]
    coloured = [x for x in labels if x not in titled]
    with np.errstate(divide="ignore"):
        rise = np.where(values[:, 0, 0] > 0, values[:, 1, 0], 0) - values[:, 3, 0]
        times = np.minimum(rise / values[:, 0, 0], 0.3 * values[:, 1, 0] ** 2)
    end = float(np.max(values[:, 2, 0] + 1.5 * np.abs(times)))
    note = (
        f"{'Population' if structure.groupings else 'Posterior'} estimates with {format_level(level)} "
        f"credible intervals (bands, bars and brackets). Faint lines are simulated trials.{rows.note}"
        + " Drawn for a trial whose right answer is the upper one."
        * structure.outcome.settings["has_target"]
    )
    count, rng = frames.max() + 1, posterior.rng("accumulation")
    size = (6.0 if count == 1 else 4.2, 3.6 + 0.17 * np.bincount(frames).max())
    with parts.panels(count, note, size=size, columns=2 + (count == 3)) as (figure, panels):
        for frame, axes in enumerate(panels):
            own, names = values[frames == frame], labels[frames == frame]
            _draw_frame(
                axes,
                own[0],
                end,
                structure.outcome.labels,
                plain_text(structure.design.outcome.terms["dec"]["x"]),
            )
            dot = Line2D([], [], marker="o", linestyle="", color=INK, markersize=5)
            handles = {f"Start {_with_interval(own[0, 3])}": dot}
            for k, colour in enumerate(parts.colours(len(own))):
                name = _condition(names, k, coloured, named=_is_numeric(labels, coloured))
                label = (
                    f"{parts.wrapped(name, 36, 1)}{': d' if name else 'D'}rift {_with_interval(own[k, 0])}"
                )
                handles[label] = _draw_drift(axes, own[k], end, colour, rng, paths=max(1, 4 // len(own)))
            axes.legend(
                handles.values(), handles, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8.5
            )
            parts.label_axes(
                figure, axes, x="Time (s)", y="Evidence", title=_condition(names, 0, titled, named=True)
            )
            top = values[:, 1, 2].max()
            axes.set(xlim=(0, end), ylim=(-0.13 * top, 1.13 * top))
    return figure


def _is_numeric(labels: pd.DataFrame, columns: list[Any]) -> bool:
    return any(pd.api.types.is_numeric_dtype(labels[x]) for x in columns)


def _condition(labels: pd.DataFrame, row: int, columns: list[Any], *, named: bool) -> str:
    values = [labels[x].iloc[row] for x in columns]
    texts = [f"{x:g}" if isinstance(x, float) else str(x) for x in values]
    return ", ".join(f"{x} = {text}" if named else text for x, text in zip(columns, texts, strict=True))


def _with_interval(numbers: Floats) -> str:
    mean, lower, upper = numbers
    decimals = decimals_for(upper - lower if upper - lower > 1e-9 else 1)
    return format_number(mean, decimals) + f" {format_interval(lower, upper, decimals)}" * bool(
        upper - lower > 1e-9
    )


def _draw_frame(axes: Axes, values: Floats, end: float, answers: tuple[str, ...], column: str) -> None:
    _, bs, ndt, start = values
    axes.axhspan(bs[1], bs[2], color=GREY, alpha=0.2, linewidth=0, label="boundary interval")
    axes.plot([0, end], [bs[0], bs[0]], color=INK, label="boundary")
    axes.plot([0, end], [0, 0], color=INK)
    axes.fill_betweenx([0, bs[0]], ndt[1], ndt[2], color=GREY, alpha=0.2, linewidth=0, label="ndt interval")
    axes.plot([ndt[0], ndt[0]], [0, bs[0]], ":", color=INK, linewidth=1.1, label="ndt")
    axes.plot([0, ndt[0]], [start[0], start[0]], color=GREY, linewidth=1.1)
    axes.plot([ndt[0], ndt[0]], start[1:], color=INK, linewidth=2.4, zorder=6, label="start interval")
    axes.plot(ndt[:1], start[:1], "o", color=INK, markersize=5, zorder=6, label="start")
    lower, upper = (parts.wrapped(f"{column}: {answer}", 26, 1) for answer in answers)
    for text, place, offset in (
        (f"Boundary {_with_interval(bs)}", (0, bs[2]), (4, 3)),
        (upper, (end, bs[2]), (-2, 3)),
        (f"Non-decision time {_with_interval(ndt)}", (0, 0), (4, -4)),
        (lower, (end, 0), (-2, -4)),
    ):
        align = {"ha": "left" if offset[0] > 0 else "right", "va": "bottom" if offset[1] > 0 else "top"}
        axes.annotate(text, place, offset, textcoords="offset points", fontsize=8, **align)  # type: ignore[arg-type]


def _draw_drift(
    axes: Axes, values: Floats, end: float, colour: Any, rng: np.random.Generator, paths: int
) -> Any:
    drift, (bs, *_), (ndt, *_), (start, *_) = values
    elapsed = np.linspace(0, end - ndt, _STEPS)
    for _ in range(paths):
        noise = np.cumsum(np.append(0, rng.normal(0, np.sqrt(elapsed[1]), _STEPS - 1)))
        path = start + drift[0] * elapsed + noise
        stop = np.append(np.flatnonzero((path <= 0) | (path >= bs)), _STEPS)[0] + 1
        axes.plot(ndt + elapsed[:stop], path[:stop].clip(0, bs), color=colour, linewidth=0.5, alpha=0.35)
    lower, upper = ((start + x * elapsed).clip(0, bs) for x in drift[1:])
    axes.fill_between(
        ndt + elapsed, lower, upper, color=colour, alpha=0.25, linewidth=0, label="drift interval"
    )
    last = min(end - ndt, (bs * (drift[0] > 0) - start) / drift[0] if drift[0] else np.inf)
    return axes.plot(
        [ndt, ndt + last], [start, start + drift[0] * last], color=colour, lw=2.2, label="drift"
    )[0]
