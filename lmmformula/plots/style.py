"""The look that every figure shares. Matplotlib's global settings are never changed."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import metadata
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager, pyplot
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..errors import Error

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
BLUE, ORANGE, GREEN = PALETTE[:3]
INK, GREY, LIGHT_GREY = "#222222", "#777777", "#DDDDDD"
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

_IS_OFF_SCREEN = ContextVar("off screen", default=False)
_GIVEN_AXES: ContextVar[Sequence[Axes]] = ContextVar("given axes", default=())
_SETTINGS: dict[Any, Any] = {
    # Labels come from users' columns, where `$x_1$` is text. So log axes need a plain formatter.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
    "axes.facecolor": "white",
    "figure.facecolor": "white",
    "lines.linewidth": 1.6,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
}


@cache
def _font_families() -> list[str]:
    # Importing the font's package would change the global settings, so only its file is used.
    path = str(metadata.distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf"))
    font_manager.fontManager.addfont(path)
    # It has one weight. Listed as bold too, it spares every bold title a logged warning.
    bold = font_manager.FontEntry(fname=path, name="IPAexGothic", weight=700, size="scalable")
    font_manager.fontManager.ttflist.append(bold)
    return ["DejaVu Sans", "IPAexGothic"]


def _styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_SETTINGS | {"font.family": _font_families()})


class StyledFigure(Figure):
    """A figure that keeps its look when drawn later, which is when Matplotlib makes tick labels."""

    def draw(self, renderer: Any) -> None:
        with _styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _styled():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()

    def _ipython_display_(self) -> None:
        from IPython.display import display_png

        # A notebook shows both a cell's value and pyplot's open figures; this must appear once.
        pyplot.close(self)
        display_png(self._repr_png_(), raw=True)


@contextmanager
def off_screen() -> Iterator[None]:
    """Within this block figures do not belong to pyplot, so they need no display and open no window."""
    token = _IS_OFF_SCREEN.set(True)
    try:
        yield
    finally:
        _IS_OFF_SCREEN.reset(token)


@contextmanager
def drawing_in(ax: Any) -> Iterator[None]:
    """Within this block a figure is drawn in the user's axes, if there are any."""
    axes = [] if ax is None else list(np.ravel(ax))
    if not all(isinstance(x, Axes) for x in axes):
        raise Error(f"ax takes Matplotlib's axes, or one for each panel, not {ax!r}.")
    token = _GIVEN_AXES.set(axes)
    try:
        yield
    finally:
        _GIVEN_AXES.reset(token)


def given_axes() -> Sequence[Axes]:
    return _GIVEN_AXES.get()


def require_panels(given: Sequence[Axes], count: int) -> None:
    if len(given) != count:
        raise Error(
            f"this figure has {count} panel{'s' * (count > 1)}, so ax needs as many axes, not {len(given)}."
        )


def _in_given_axes(
    given: Sequence[Axes], rows: int, columns: int, options: dict[str, Any]
) -> tuple[Any, Any]:
    if (
        len(given) == 1 and (rows, columns) == (2, 1) and "height_ratios" in options
    ):  # a heading and its panel
        given = [given[0].inset_axes((0, 1.04, 1, 0.24)), given[0]]
    require_panels(given, rows * columns)
    grid = np.array(given, object).reshape(rows, columns)
    return given[-1].get_figure(root=True), grid if options.get("squeeze") is False else grid.squeeze()[()]


@contextmanager
def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (6.0, 4.0), **options: Any
) -> Iterator[tuple[Figure, Any]]:
    """Open a figure and its axes, as `pyplot.subplots` does; draw inside the `with` block.

    `size` is in inches. The figure belongs to pyplot, so `pyplot.show()` shows it and
    `pyplot.close(figure)` frees it.
    """
    if given := given_axes():
        with _styled():
            yield _in_given_axes(given, rows, columns, options)
        return
    if _IS_OFF_SCREEN.get():
        with _styled():
            FigureCanvasAgg(unseen := StyledFigure(size, layout="constrained"))
            yield unseen, unseen.subplots(rows, columns, **options)
        return
    # This starts the backend. Started inside the style, a notebook's own setup would be undone with it.
    pyplot.draw_if_interactive()
    with _styled():
        figure, axes = pyplot.subplots(
            rows, columns, figsize=size, layout="constrained", FigureClass=StyledFigure, **options
        )
        try:
            yield figure, axes
        except BaseException:
            pyplot.close(figure)
            raise
