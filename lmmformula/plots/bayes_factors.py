"""JASP's three figures for a Bayes factor: prior and posterior, robustness, and sequential analysis."""

import math
import textwrap
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from .. import apa
from ..results import BayesFactorLike, Curves
from .style import BLUE, GREY, INK, LIGHT_GREY, ORANGE, new_figure

_SIZE = (6.0, 4.4)
_GRADED_SPAN = math.log(3e4)  # on a longer axis the grades' labels would collide


def plot_prior_and_posterior(result: BayesFactorLike) -> Figure:
    """Draw the effect's densities under the alternative, below the evidence wheel."""
    curves = result.curves
    with new_figure(2, size=_SIZE, height_ratios=(1, 4.5)) as (figure, (header, axes)):
        estimate = (
            f"Median under {result.hypotheses[0][:2]}\n{result.describe_estimate(restricted=True)}"
            if result.find_quantiles
            else ""
        )
        _draw_header(header, result, estimate)
        draw_densities(axes, curves)
        top = _height_to_show(curves)
        if result.find_quantiles:
            lower, upper = result.interval
            spread = [[result.median - lower], [upper - result.median]]
            axes.errorbar(
                result.median, 1.03 * top, xerr=spread, color=INK, marker="o", ms=3, capsize=3, lw=1
            )
        axes.set(ylim=(0, 1.28 * top), ylabel="Density")
        axes.set_xlabel(textwrap.fill(f"{result.symbol}, {result.effect}", 75))
        axes.legend(loc="upper center", ncols=3, borderaxespad=0)
    return figure


def _height_to_show(curves: Curves) -> float:
    """Give the densities' top, short of any spike at the end of a bounded effect's range."""
    masses = np.cumsum(curves.posterior * np.gradient(curves.effect))
    middle = np.searchsorted(masses, masses[-1] / 2)
    at_null = np.interp(curves.null, curves.effect, curves.prior).max()
    top = min(max(curves.posterior.max(), curves.prior.max()), 4 * curves.posterior[middle])
    return 1.05 * max(top, at_null)


def draw_densities(axes: Axes, curves: Curves) -> None:
    """Draw a prior and a posterior, and mark the null."""
    axes.plot(curves.effect, curves.prior, color=GREY, linestyle="--", label="Prior")
    axes.plot(curves.effect, curves.posterior, color=BLUE, label="Posterior")
    axes.fill_between(curves.effect, curves.posterior, color=BLUE, alpha=0.12, linewidth=0)
    low, high = curves.null
    if low < high:
        axes.axvspan(
            low, high, ymax=0.88, color=LIGHT_GREY, alpha=0.7, linewidth=0, zorder=0, label="Null interval"
        )
    else:
        for density, colour in ((curves.prior, GREY), (curves.posterior, BLUE)):
            height = np.interp(low, curves.effect, density)
            axes.plot(low, height, "o", color=colour, markeredgecolor="white", clip_on=False, zorder=4)
    axes.set_ylim(bottom=0)
    axes.margins(x=0.01)


def plot_robustness(result: BayesFactorLike) -> Figure:
    """Draw the Bayes factor against the prior's setting, and mark the one that was used."""
    curve = result.robustness
    with new_figure(2, size=_SIZE, height_ratios=(1, 4.5)) as (figure, (header, axes)):
        least, most = (apa.format_bayes_factor(pick(curve.log_bf10)) for pick in (np.nanmin, np.nanmax))
        _draw_header(header, result, f"{result.names[0]} over this range\n{least} to {most}")
        axes.plot(curve.setting, curve.log_bf10, color=BLUE)
        axes.plot(curve.used, result.log_bf10, "o", color=ORANGE, markeredgecolor="white", ms=8)
        axes.set_xlabel(f"{curve.label} (dot: the one used, {curve.used:.3g})")
        _label_evidence(axes, result, curve.log_bf10)
    return figure


def plot_sequential(result: BayesFactorLike) -> Figure:
    """Draw the Bayes factor against the number of observations."""
    path = result.sequential
    with new_figure(2, size=_SIZE, height_ratios=(1, 4.5)) as (figure, (header, axes)):
        _draw_header(header, result, "\n".join(textwrap.fill(text, 30) for text in result.hypotheses))
        axes.plot(path.n, path.log_bf10, color=BLUE, marker="o" if len(path.n) <= 60 else "", markersize=3.5)
        axes.set_xlabel(path.label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=7))
        _label_evidence(axes, result, path.log_bf10)
    return figure


def _draw_header(axes: Axes, result: BayesFactorLike, remark: str) -> None:
    axes.set_axis_off()
    values = (apa.format_bayes_factor(sign * result.log_bf10) for sign in (1, -1))
    both = "\n".join(f"{name} = {value}" for name, value in zip(result.names, values, strict=True))
    axes.text(0, 0.5, both, va="center", linespacing=1.6, fontsize=9)
    axes.text(1, 0.5, remark, va="center", ha="right", linespacing=1.6, fontsize=9)

    share = (1 + math.tanh(result.log_bf10 / 2)) / 2
    wheel = axes.inset_axes((0.33, 0.1, 0.2, 0.8))
    wheel.pie([share, 1 - share], colors=[BLUE, "white"], startangle=90 - 180 * share)
    wheel.add_artist(Circle((0, 0), 1, fill=False, edgecolor=INK, linewidth=0.8))
    for height, hypothesis, side in zip((1.15, -1.2), result.hypotheses, ("bottom", "top"), strict=True):
        wheel.text(0, height, f"data | {hypothesis.partition(':')[0]}", ha="center", va=side, fontsize=8)


def draw_evidence_axis(axis: Axis, log_bf10: Any, margin: float = 0.07) -> tuple[float, float]:
    """Label an axis of natural logs as Bayes factors, and give its limits."""
    low, high = min(np.nanmin(log_bf10), -math.log(3)), max(np.nanmax(log_bf10), math.log(3))
    low, high = low - margin * (high - low), high + margin * (high - low)
    if high - low < _GRADED_SPAN:
        limits = [1, 3, 10, 30, 100, 1000, 10_000]
        ticks = {-math.log(x): f"1/{x:,}" for x in limits} | {math.log(x): f"{x:,}" for x in limits}
    else:
        powers = MaxNLocator(6, integer=True).tick_values(low / math.log(10), high / math.log(10))
        ticks = {power * math.log(10): apa.format_power_of_ten(int(power)) for power in powers}
    axis.set_ticks(list(ticks), list(ticks.values()))
    axis.grid(color=LIGHT_GREY, linewidth=0.6)
    axes = axis.axes
    is_upright = axis is axes.yaxis
    (axes.set_ylim if is_upright else axes.set_xlim)(low, high)
    (axes.axhline if is_upright else axes.axvline)(0, color=GREY, linewidth=0.9, zorder=1)
    return low, high


def _label_evidence(axes: Axes, result: BayesFactorLike, log_bf10: Any) -> None:
    """Draw the upright axis, with Jeffreys's grades where they fit."""
    low, high = draw_evidence_axis(axes.yaxis, log_bf10)
    axes.set_ylabel(f"{result.names[0]} (above 1 favours {result.hypotheses[0].partition(':')[0]})")
    edges = [math.log(limit) for limit, _ in apa.GRADES] + [math.inf]
    place = axes.get_yaxis_transform()
    for (start, end), (_, grade) in zip(pairwise(edges), apa.GRADES, strict=True):
        for bottom, top in ((start, min(end, high)), (max(-end, low), -start)):
            if 0.05 * (high - low) < top - bottom and high - low < _GRADED_SPAN:
                axes.text(1.01, (bottom + top) / 2, grade, transform=place, va="center", color=GREY, size=8)
