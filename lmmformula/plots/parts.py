"""Pieces that the figures of a fit share."""

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..arrays import Floats
from ..errors import Error
from .style import GREY, INK, PALETTE, given_axes, new_figure, require_panels

MOST_PANELS, MOST_TICKS = 36, 60
_GRID = 256
_CHARACTERS_PER_INCH = 12  # at the size of a title or an axis label


def text_width(text: str) -> int:
    """In Latin characters, of which a Japanese one takes two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def wrapped(text: object, width: float, most_lines: int = 3) -> str:
    """Break a label into lines, after a space or sign if possible. A very long one loses its middle."""
    lines = [""]
    for character in str(text):
        if character != " " and text_width(lines[-1] + character) > width:
            line = lines.pop()
            cut = max(line.rfind(sign) for sign in " _:,、") + 1
            lines += [line[:cut], line[cut:]] if cut > len(line) // 3 else [line, ""]
        lines[-1] += character
    if len(lines) > most_lines:
        head = lines[: most_lines - 1] or [lines[0][: len(lines[0]) // 2]]
        room, tail = (
            width - 1 - (text_width(head[0]) if most_lines == 1 else 0),
            "".join(lines)[-int(width) :],
        )
        while text_width(tail) > room:
            tail = tail[1:]
        lines = [*head, f"…{tail}"] if most_lines > 1 else [f"{head[0]}…{tail}"]
    return "\n".join(line.rstrip() for line in lines)


def fitted_to(text: object, inches: float, most_lines: int = 3) -> str:
    """Wrap a title or an axis label to a panel's size."""
    return wrapped(text, _CHARACTERS_PER_INCH * inches, most_lines)


@contextmanager
def panels(
    count: int, note: str, *, size: tuple[float, float] = (2.9, 2.5), columns: int = 3, **options: Any
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Open a figure of `count` panels of about `size` inches, with a note on its intervals underneath."""
    if count > MOST_PANELS:
        raise Error(f"this needs {count} panels, and a figure holds {MOST_PANELS}. Ask for fewer at a time.")
    if given := given_axes():
        require_panels(given, count)
        with new_figure(1, count, squeeze=False) as (figure, _):
            yield figure, list(given)
        return
    rows = math.ceil(count / (columns if count <= 4 * columns else columns + 1))
    columns = math.ceil(count / rows)
    width = max(5.2, 0.5 + size[0] * columns)
    text = wrapped(note, 15 * width, 8)
    height = max(3.3, 0.4 + size[1] * rows) + 0.14 * len(text.splitlines())
    with new_figure(rows, columns, size=(width, height), squeeze=False, **options) as (figure, grid):
        for position in range(count, grid.size):
            grid.flat[position].remove()
            grid.flat[position - columns].tick_params(labelbottom=True)
        for axes in grid.flat[:count]:
            axes.xaxis.set_major_locator(MaxNLocator(round(1.6 * width / columns), steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.06)
        figure.supxlabel(text, fontsize=8, color=INK)
        yield figure, list(grid.flat[:count])


def panel_size(figure: Figure, axes: Axes) -> tuple[float, float]:
    """Roughly the inches that a panel will have once it is laid out."""
    if given_axes():
        return axes.bbox.width / figure.dpi, axes.bbox.height / figure.dpi
    grid = axes.get_gridspec()
    assert grid is not None
    width, height = figure.get_size_inches()
    return width / grid.ncols - 0.5, (height - 0.4) / grid.nrows - 0.4


def label_axes(figure: Figure, axes: Axes, *, x: str = "", y: str = "", title: str = "") -> None:
    width, height = panel_size(figure, axes)
    axes.set_xlabel(fitted_to(x, width))
    axes.set_ylabel(fitted_to(y, height))
    # A given height spares Matplotlib from measuring every artist to place the title.
    axes.set_title(fitted_to(title, width), y=1.0)


def label_outer(panels: Sequence[Axes]) -> None:
    """Keep the labels of shared axes only at the left and at the bottom."""
    for position, axes in enumerate(() if given_axes() else panels):
        place = axes.get_subplotspec()
        assert place is not None
        if not place.is_first_col():
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
        if position + place.get_gridspec().ncols < len(panels):
            axes.set_xlabel("")
            axes.tick_params(labelbottom=False)


def tick_at_values(axes: Axes, values: Floats) -> None:
    """Put the x ticks at a design's own values, if they are few, round and far enough apart."""
    is_round = all(len(f"{value:g}") <= 4 for value in values)
    if 1 < len(values) <= 7 and is_round and np.diff(values).min() > 0.12 * np.ptp(values):
        axes.set_xticks(values, [f"{value:g}".replace("-", "−") for value in values])


def width_for(conditions: int) -> float:
    """The inches that a panel needs for so many conditions side by side."""
    return float(np.clip(0.5 * conditions, 4.7, 11)) if conditions <= MOST_TICKS else 7.0


def name_ticks(axes: Axes, labels: Sequence[object], inches: float) -> None:
    """Name the positions 0, 1, ... along the x axis, slanted and then thinned if they are crowded."""
    step = math.ceil(len(labels) / (6 * inches))
    shown = [str(label) for label in labels[::step]]
    room = 12.5 * inches / len(shown)
    words = [word for label in shown for word in label.split(", ")]
    style: dict[str, Any] = {}
    if max(map(text_width, words)) <= room:
        shown = [label.replace(", ", "\n") for label in shown]
    else:
        shown = [wrapped(label, 24, 2 if room > 9 else 1) for label in shown]
        style = {"rotation": 90} if room < 6 else {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        # The panels of a row share the height that the labels take.
        figure, grid = axes.figure, axes.get_gridspec()
        if isinstance(figure, Figure) and grid and not given_axes():
            longest = max(text_width(line) for label in shown for line in label.split("\n"))
            figure.set_figheight(figure.get_figheight() + 0.04 * longest / grid.ncols)
    axes.set_xticks(range(0, len(labels), step), shown, **style)
    axes.set_xlim(-0.5, len(labels) - 0.5)


def add_legend(figure: Figure, handles: Mapping[str, Any], title: str | None = None) -> None:
    """Put a legend above the panels, in as many columns as fit."""
    labels = [wrapped(label, 36, 2) for label in handles]
    if given := given_axes():
        given[0].legend(list(handles.values()), labels, title=title)
        return
    widest = max(text_width(line) for label in labels for line in label.splitlines() or [""])
    columns = max(1, min(len(labels), int(13.5 * figure.get_figwidth() / (widest + 7))))
    rows = math.ceil(len(labels) / columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * (rows + bool(title)))
    figure.legend(
        list(handles.values()),
        labels,
        title=title and fitted_to(title, figure.get_figwidth()),
        loc="outside upper center",
        ncols=math.ceil(len(labels) / rows),
        columnspacing=1.4,
    )


def colours(count: int, *, ordered: bool = False) -> list[Any]:
    """Distinct colours, or a gradient for values that have an order or are too many to tell apart."""
    if count < len(PALETTE) and not (ordered and count > 2):
        return list(PALETTE[:count])
    from matplotlib import colormaps

    return list(colormaps["viridis"](np.linspace(0, 0.85, count)))


def smooth_density(draws: Floats, tail: float = 0.0) -> tuple[Floats, Floats]:
    """A binned kernel estimate over all but `tail` of the draws at each end.

    It is reflected at the ends, so that an SD near zero keeps its height there.
    """
    low, first, third, high = np.quantile(draws, [tail, 0.25, 0.75, 1 - tail])
    counts, edges = np.histogram(draws, _GRID, (low, high) if high > low else (low - 0.5, low + 0.5))
    step = edges[1] - edges[0]
    spread = min(draws.std(), (third - first) / 1.34) or draws.std()
    bandwidth = np.clip(1.2 * spread * draws.size**-0.2 / step, 1, _GRID / 5)
    reach = math.ceil(4 * bandwidth)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / bandwidth) ** 2)
    smooth = np.convolve(np.pad(counts, reach, "symmetric"), kernel / kernel.sum(), "valid")
    return edges[:-1] + step / 2, smooth / (draws.size * step)


def shade(axes: Axes, x: Floats, height: Floats, low: float, high: float, **style: Any) -> None:
    """Fill under a curve from exactly `low` to exactly `high`."""
    inside = np.concatenate([[low], x[(x > low) & (x < high)], [high]])
    axes.fill_between(inside, np.interp(inside, x, height), linewidth=0, **style)


def mark_zero(axes: Axes) -> None:
    """Draw a line at zero if it is in view."""
    low, high = axes.get_xlim()
    if low < 0 < high:
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")


def hide_y_axis(axes: Axes) -> None:
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
