"""Stand a few weighted times in for all the trials of a cell, so that a fit's time does not grow with them.

Trials that share their parameters add up one smooth function of their times. A Gauss rule for those times'
empirical distribution gives that sum from a few nodes. Each cell is cut into panels with a rule each. The
fastest trials stay exact, since the density bends sharply near the non-decision time. A panel is
halved until its rule matches its trials wherever the posterior may lie.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats
from ..backends.compiled.builder import kernel_sum
from ..backends.compiled.memory_layout import Slots
from ..backends.compiled.program import KernelSum, Program
from ..model.cells import distinct, interleaved

_NODES = 6
_PILOT_CUTS = _NODES ** np.arange(2, 10)  # ranks at which a cell is cut, until its errors can be measured
_LEAST_ROWS, _WORTHWHILE = 1000, 0.7  # the rule must leave at most this share of the rows
_PROBES, _PROBE_SPREAD = 24, 1.6
_CHECKED_DRAWS = 100
# SDs of the error in the whole log density. The second bounds the error of any posterior mean, in its SDs.
_AIM, _TOLERANCE = 0.015, 0.04


def gauss_rules(x: Floats, weights: Floats, starts: Slots) -> tuple[Floats, Floats]:
    """Nodes and weights shaped (panel, node), for the panels of `x` that begin at `starts`.

    Stieltjes's recurrence gives each panel's Jacobi matrix, whose eigenvalues are the nodes (Golub and
    Welsch, 1969).
    """
    sizes = np.diff(starts, append=len(x))
    low, span = x[starts], (x[starts + sizes - 1] - x[starts]).clip(1e-300)
    totals, unit = np.add.reduceat(weights, starts), (x - low.repeat(sizes)) / span.repeat(sizes)
    jacobi = np.zeros((len(starts), _NODES + 1, _NODES + 1))
    before, current = np.zeros(len(x)), np.sqrt(weights / totals.repeat(sizes))
    for j in range(_NODES):
        jacobi[:, j, j] = np.add.reduceat(unit * current**2, starts)
        following = (unit - jacobi[:, j, j].repeat(sizes)) * current - jacobi[:, j, j - 1].repeat(
            sizes
        ) * before
        jacobi[:, j + 1, j] = np.sqrt(np.add.reduceat(following**2, starts))
        before, current = current, following / jacobi[:, j + 1, j].clip(1e-150).repeat(sizes)
    nodes, vectors = np.linalg.eigh(jacobi[:, :-1, :-1])
    return low[:, None] + span[:, None] * nodes.clip(0, 1), totals[:, None] * vectors[:, 0] ** 2


@dataclass(frozen=True)
class _Rule:
    trials: Slots  # for each node, one trial of its panel
    times: Floats
    weights: Floats
    panels: Slots


class _Cells:
    """One sum's trials, by cell and then by time. A set of panels is a mask of the trials that begin one."""

    def __init__(self, term: KernelSum) -> None:
        assert term.time is not None
        self.term, rows = term, len(term.weights)
        others = [x[:rows] for k, x in enumerate(term.data) if k != term.time]
        cell = distinct([*term.slots[:, :rows], *others], rows)[0]
        self.order = np.lexsort([term.data[term.time, :rows], cell])
        self.cell, self.times, self.weights = (
            cell[self.order],
            term.data[term.time, self.order],
            term.weights[self.order],
        )
        firsts = np.flatnonzero(np.diff(self.cell, prepend=-1))
        sizes = np.diff(firsts, append=rows)
        rank = np.arange(rows) - firsts.repeat(sizes)
        self.fewest_panels = (rank == 0) | (rank == _NODES)
        self.first_panels = self.fewest_panels | (
            np.isin(rank, _PILOT_CUTS) & (sizes.repeat(sizes) > 1.5 * rank)
        )
        # The rules are for log times, from a little before the fastest.
        fastest, middle = self.times[firsts], self.times[firsts + sizes // 2]
        self.origin = (fastest - 0.5 * (middle - fastest) - 1e-9 * (np.abs(middle) + 1e-200)).repeat(sizes)

    def rule(self, panels: Flags) -> _Rule:
        starts = np.flatnonzero(panels)
        sizes, panel = np.diff(starts, append=len(panels)), np.cumsum(panels) - 1
        exact, wide = np.flatnonzero((sizes <= _NODES)[panel]), np.flatnonzero(sizes > _NODES)
        nodes, weights = (
            x[wide].ravel() for x in gauss_rules(np.log(self.times - self.origin), self.weights, starts)
        )
        trials = np.r_[exact, starts[wide].repeat(_NODES)]
        times = np.r_[self.times[exact], self.origin[trials[len(exact) :]] + np.exp(nodes)]
        return _Rule(trials, times, np.r_[self.weights[exact], weights], panel[trials])

    def summed(self, panels: Flags) -> KernelSum:
        rule, term = self.rule(panels), self.term
        if len(rule.trials) > _WORTHWHILE * len(self.times):
            return term
        order = interleaved(self.cell[rule.trials])
        data = term.data[:, self.order[rule.trials[order]]]
        data[term.time] = rule.times[order]
        return kernel_sum(
            term.kernel, term.slots[:, self.order[rule.trials[order]]], data, rule.weights[order]
        )

    def refined(self, whitened: Program, probes: Floats, variance: float) -> Flags:
        """Panels whose errors over the `probes` add up to about this variance."""
        term, panels = self.term, self.fewest_panels.copy()
        slots, places = np.unique(term.slots[:, self.order], return_inverse=True)
        values, places = (
            whitened.values(probes, slots.astype(np.intp)),
            places.reshape(len(term.slots), len(self.order)),
        )

        def log_densities(trials: Slots, times: Floats) -> Floats:
            data = dict(zip(term.kernel.data, term.data[:, self.order[trials]], strict=True))
            data[term.kernel.data[term.time or 0]] = times
            inputs = places[:, trials]
            return np.array(
                [term.kernel(dict(zip(term.kernel.inputs, x[inputs], strict=True)) | data) for x in values]
            )

        exact = log_densities(np.arange(len(self.times)), self.times) * self.weights
        while True:
            starts, rule = np.flatnonzero(panels), self.rule(panels)
            at_nodes = log_densities(rule.trials, rule.times) * rule.weights
            errors = np.add.reduceat(exact, starts, axis=1) - [np.bincount(rule.panels, x) for x in at_nodes]
            sizes = np.diff(starts, append=len(panels))
            variances = np.where(sizes > _NODES, np.nan_to_num(errors.var(axis=0), nan=1.0), 0.0)
            # The best panels stay, as far as the allowance reaches.
            order = np.argsort(variances)
            poor = order[np.cumsum(variances[order]) > variance]
            if not len(poor):
                return panels
            panels[starts[poor] + sizes[poor] // 2] = True


@dataclass(frozen=True)
class CellQuadrature:
    """Swaps a program's sums over trials for rules. Without many trials a cell, it changes nothing."""

    full: Program

    @cached_property
    def _cells(self) -> dict[int, _Cells]:
        terms = enumerate(self.full.terms)
        found = {k: _Cells(x) for k, x in terms if x.time is not None and len(x.weights) >= _LEAST_ROWS}
        return {k: x for k, x in found.items() if x.summed(x.first_panels) is not x.term}

    def _with(self, program: Program, panels: dict[int, Flags]) -> Program:
        terms = (
            self._cells[k].summed(panels[k]) if k in panels else x for k, x in enumerate(self.full.terms)
        )
        return replace(program, terms=tuple(terms))

    def exact(self, program: Program) -> Program:
        """With every trial."""
        return self._with(program, {}) if self._cells else program

    def for_pilot(self) -> Program:
        return self._with(self.full, {k: x.first_panels for k, x in self._cells.items()})

    def around_pilot(self, shaped: Program) -> Program:
        """With rules that are accurate somewhat beyond the pilot's approximation."""
        if not self._cells:
            return shaped
        assert shaped.preconditioner
        probes = []
        for x in np.random.default_rng(0).normal(0, _PROBE_SPREAD, (_PROBES, shaped.size)):
            while not np.isfinite(shaped(x)[0]) and np.abs(x).max() > 1e-9:
                x *= 0.7
            probes.append(shaped.preconditioner.apply(x))
        return self._around(shaped, np.array(probes), _AIM)

    def around_draws(self, shaped: Program, positions: Floats, *, is_exact: bool) -> Program:
        """After a failed check, with finer rules for those `positions`, or with none."""
        if is_exact:
            return self.exact(shaped)
        return self._around(shaped, positions[:: max(1, len(positions) // (2 * _PROBES))], _AIM / 3)

    def _around(self, shaped: Program, probes: Floats, error: float) -> Program:
        whitened = replace(shaped, preconditioner=None)
        with np.errstate(invalid="ignore"):
            panels = {
                k: x.refined(whitened, probes, error**2 / len(self._cells)) for k, x in self._cells.items()
            }
        return self._with(shaped, panels)

    def check(self, whitened: Program, positions: Floats) -> tuple[float, bool]:
        """By how much the full log density exceeds the rules' at some draws, and whether that is steady."""
        if not self._cells:
            return 0.0, True
        taken = positions[:: max(1, len(positions) // _CHECKED_DRAWS)]
        errors = self.exact(whitened).log_densities(taken) - whitened.log_densities(taken)
        if not np.isfinite(errors).all():
            return 0.0, False
        # Chains that are stuck have a steady error too, but a large one.
        most = 3 + sum(len(term.weights) for term in whitened.terms) / 2000
        return float(errors.mean()), bool(errors.std() < _TOLERANCE and abs(errors.mean()) < most)
