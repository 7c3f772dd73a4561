"""Figures of choices, races and forced-choice questionnaires."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...apa import format_level
from ...backends.numpy.evaluation import Evaluation
from ...posterior.draws import Posterior
from ...posterior.prediction import Prediction
from ...posterior.quantity import Quantity
from ..style import BLUE, GREY, INK, LIGHT_GREY, MARKERS, PALETTE, new_figure

_REPLICATIONS = 100
_MOST_COLUMNS = 3


def plot_shares(predicted: Quantity, observed: pd.Series) -> Figure:
    table = predicted.to_frame()
    places = np.arange(len(table))
    with new_figure(size=(6.0, 1.4 + 0.32 * len(table))) as (figure, axes):
        axes.barh(places, observed.reindex(table.index), color=LIGHT_GREY, label="Observed")
        axes.hlines(places, table["lower"], table["upper"], color=BLUE)
        label = f"Predicted, with {format_level(predicted.level)} CI"
        axes.plot(table["estimate"], places, "o", color=BLUE, markersize=4, label=label)
        axes.set_yticks(places, [str(x) for x in table.index])
        axes.set(xlabel="Share of the choices", ylim=(len(table) - 0.4, -0.6))
        figure.legend(loc="outside upper center", ncols=2)
    return figure


def plot_races(posterior: Posterior, kinds: np.ndarray, panels: np.ndarray) -> Figure:
    """For each kind of response, the share of trials that gave it by each time. Both label every row."""
    structure = posterior.structure
    observed = structure.outcome.columns
    evaluation = Evaluation(posterior.parameters.thinned(_REPLICATIONS))
    drawn = Prediction(evaluation, "response", posterior.rng("responses")).draws()
    grid = np.linspace(0.9 * observed["y"].min(), np.quantile(observed["y"], 0.99), 120)

    def shares(times: np.ndarray, won: np.ndarray, rows: np.ndarray, trials: float) -> np.ndarray:
        return np.searchsorted(np.sort(times[rows & (won > 0)]), grid) / trials

    titles = sorted(set(panels))
    columns = min(len(titles), _MOST_COLUMNS)
    shape = math.ceil(len(titles) / columns), columns
    size = (1.5 + 2.7 * shape[1], 0.9 + 2.5 * shape[0])
    with new_figure(*shape, size=size, sharex=True, sharey=True, squeeze=False) as (figure, grid_axes):
        for axes, title in zip(grid_axes.flat, titles, strict=False):
            trials = observed["dec"][panels == title].sum()
            for k, kind in enumerate(sorted(set(kinds))):
                rows, colour = (panels == title) & (kinds == kind), PALETTE[k % len(PALETTE)]
                curves = [
                    shares(y, won, rows, trials) for y, won in zip(drawn["y"], drawn["dec"], strict=True)
                ]
                low, high = np.quantile(curves, [0.025, 0.975], axis=0)
                axes.fill_between(grid, low, high, color=colour, alpha=0.3, linewidth=0)
                axes.plot(
                    grid, shares(observed["y"], observed["dec"], rows, trials), color=colour, label=kind
                )
            axes.set(title=title, ylim=(0, 1))
        for axes in grid_axes.flat[len(titles) :]:
            axes.set_visible(False)
        grid_axes[0, 0].legend(loc="upper left")
        figure.supxlabel(structure.design.outcome.columns[0].text, fontsize=10)
        figure.supylabel("Cumulative share of trials", fontsize=10)
        figure.suptitle("Observed (lines) and predicted (95% bands)")
    return figure


def plot_traits(loadings: Quantity, scores: pd.DataFrame) -> Figure:
    table = loadings.to_frame()
    traits = list(scores["estimate"].columns)
    table = pd.concat([table.loc[[trait]] for trait in traits])
    places = np.arange(len(table))
    with new_figure(1, 2, size=(8.0, max(3.5, 1.0 + 0.15 * len(table)))) as (figure, (left, right)):
        left.axvline(0, color=GREY, linewidth=0.8)
        for k, trait in enumerate(traits):
            own, colour = table.index.get_level_values(0) == trait, PALETTE[k % len(PALETTE)]
            look = {"marker": MARKERS[k % len(MARKERS)], "color": colour, "linestyle": "", "markersize": 4}
            left.hlines(places[own], table["lower"][own], table["upper"][own], color=colour)
            left.plot(table["estimate"][own], places[own], label=trait, **look)
            right.plot(scores["estimate"][trait], scores["est_error"][trait], alpha=0.4, **look)
        left.set_yticks(places, table.index.get_level_values(1), fontsize=8, color=INK)
        left.set(xlabel=f"Loading, with {format_level(loadings.level)} CI", ylim=(len(table) - 0.4, -0.6))
        right.set(xlabel="Trait score", ylabel="Posterior SD", ylim=(0, 1.05))
        figure.legend(loc="outside upper center", ncols=min(len(traits), 6), title="Trait")
    return figure
