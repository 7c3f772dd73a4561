"""Simulated studies of a mixed model, each analysed as the real one will be."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..api.fit import Fit
from ..api.model import Model
from ..arrays import Floats
from ..bayes_factors.hypotheses import Hypothesis
from ..bayes_factors.result import ALTERNATIVES
from ..errors import Error, list_some
from ..io.files import PathLike
from ..model.request import Request
from ..model.specification import Specification, specify
from ..posterior.simulation import assume, simulate_data
from .journal import Key, Result, open_journal
from .plans import Arm, Goal, Plan
from .refits import Sampling, Test, fingerprint, input_files, specification_of, used_rows
from .resizing import Codes, StudyLayout
from .runner import Workers, quietly, run_studies
from .shared import TRUTHS, sizes
from .truths import describe_prior, hypothesis_of, with_value

_PILOT_DRAWS = 1000


@dataclass(frozen=True)
class _Studies:
    """A study's key is its truth, its index, and then its size along each of `axes`."""

    request: Request
    layout: StudyLayout
    axes: tuple[Any, ...]  # grouping columns
    has_trials: bool  # then the last size is the number of trials
    looks: tuple[int, ...]  # along the first axis; none in a fixed design
    threshold: float
    values: Mapping[str, Floats]
    test: Test
    sampling: Sampling
    _designs: dict[Key, tuple[Specification, Codes, Hypothesis]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_designs": {}}  # they hold compiled code, and are quick to build again

    def design(self, size: Key) -> tuple[Specification, Codes, Hypothesis]:
        if size not in self._designs:
            counts = dict(zip(self.axes, size, strict=False))
            table, order = self.layout.resized(counts, size[-1] if self.has_trials else None)
            model = specify(self.request, table)
            first = assume(model, np.random.default_rng(0), {name: x[0] for name, x in self.values.items()})
            self._designs[size] = model, order, hypothesis_of(model, first.scalars, self.test)
        return self._designs[size]

    def __call__(self, key: Key, rng: np.random.Generator) -> Result:
        model, order, hypothesis = self.design(key[2:])
        draw = rng.integers(len(next(iter(self.values.values()))))
        values = {name: x[draw : draw + 1] for name, x in self.values.items()}
        if TRUTHS[key[0]] == "null":
            values = with_value(hypothesis, values, self.test.null)
        table, _ = simulate_data(model, rng, values)
        path: list[float | None] = []
        reasons = []
        for n in self.looks or key[2:3]:
            try:
                value = self.test.run(self.sampling.fit(specify(self.request, table[order < n]), rng))
            except Error as error:
                # As in a real study, the next look goes ahead.
                reasons.append(str(error))
                path.append(None)
                continue
            path.append(value)
            if abs(value) >= math.log(self.threshold):
                break
        return {"log_bf10": path, "failures": reasons}


def plan_model(
    model: Model | Fit,
    test: Test,
    values: Any,
    n: Any,
    trials: Any,
    goal: Goal,
    sampling: Sampling,
    workers: Workers,
    seed: int | None,
    file: PathLike | None,
) -> Plan:
    specification = specification_of(model)
    request, table = used_rows(specification)
    layout = StudyLayout.of(specification.structure.design, table)
    asked = n.items() if isinstance(n, Mapping) and n else [(None, n)]
    axes = {layout.counted(name): sizes("n", counts, 2) for name, counts in asked}
    grid = [*axes.values(), *([] if trials is None else [sizes("trials", trials, 1)])]
    if trials is not None and specification.structure.outcome.columns.get("trials", np.ones(1)).max() > 1:
        raise Error(
            "trials= counts rows, but each of these holds several trials. Change that column instead."
        )
    looks = grid[0] if goal.sequential else ()
    assumed = _assumed_values(model, values)
    # A fixed design's Bayes factors do not depend on the threshold, so its file serves any.
    threshold = goal.threshold if looks else math.inf
    studies = _Studies(
        request, layout, tuple(axes), trials is not None, looks, threshold, assumed, test, sampling
    )
    labels = ["n", *map(str, list(axes)[1:]), "trials"][: len(grid)]
    hypothesis = hypothesis_of(specification, {name: x[:1] for name, x in assumed.items()}, test)
    effect = hypothesis.effect(assumed)
    if "effect" in goal.truths and np.allclose(effect, test.null, rtol=1e-12, atol=0):
        raise Error(f"the values give '{test.what}' no effect. Assume one: the null is simulated as well.")
    _check_designs(studies, grid, labels)

    settings = {"plan": test, "axes": list(axes), "trials": studies.has_trials, "looks": looks}
    settings |= {"threshold": threshold, "values": assumed, "sampling": sampling}
    journal = open_journal(file, fingerprint(specification, settings), seed, input_files(model))
    arms = list(product(map(TRUTHS.index, goal.truths), product(looks[-1:] or grid[0], *grid[1:])))
    keys = [(truth, index, *size) for index in range(goal.studies) for truth, size in arms]
    results = run_studies(studies, keys, journal, workers)

    found = []
    for k, (truth, size) in enumerate(arms):
        paths = np.full((goal.studies, len(looks) or 1), np.nan)
        for path, result in zip(paths, results[k :: len(arms)], strict=True):
            seen = result.get("log_bf10", [])
            path[: len(seen)] = np.array(seen, float)
        others = dict(zip(labels[1:], size[1:], strict=True))
        found.append(Arm(TRUTHS[truth], looks or size[:1], others, paths))
    reasons = [reason for x in results for reason in x.get("failures", [x.get("failed")])]
    description = _describe(studies, keys[0][2:], effect) + f" n counts '{next(iter(axes))}'."
    return Plan(found, goal, description, journal.seed, reasons)


def _describe(studies: _Studies, size: Key, effect: Floats) -> str:
    test, values = studies.test, {name: x[:1] for name, x in studies.values.items()}
    with quietly():
        model, _, hypothesis = studies.design(size)
        # The responses scale some default priors, and the design's own may be stand-ins.
        with suppress(Error):
            table, _ = simulate_data(model, np.random.default_rng(0), values)
            hypothesis = hypothesis_of(specify(studies.request, table), values, test)
    spread = f" on average (SD {_listed(effect.std(axis=0))})" if np.ptp(effect, axis=0).any() else ""
    return (
        f"The test of {test.what} {ALTERNATIVES[test.alternative][0]} {test.null:g} in the "
        f"{model.structure.family.name} model, with the prior {describe_prior(model, hypothesis, test)}. "
        f"The effect is {_listed(effect.mean(axis=0))}{spread}."
    )


def _listed(numbers: Floats) -> str:
    return ", ".join(f"{x:.3g}" for x in numbers)


def _assumed_values(model: Model | Fit, values: Any) -> dict[str, Floats]:
    """Equally many draws of every scalar, of which each study takes one."""
    if values is None and isinstance(model, Model):
        raise Error(
            'give the values to assume, as in values={"b_Intercept": 0.7, "b_x": 0.05, "sigma": 0.2}, under '
            "the names of the summary; or plan from a fit."
        )
    if values is not None and not isinstance(values, Mapping | pd.Series | pd.DataFrame):
        raise Error('values maps the names in the summary to numbers, as in {"b_x": 0.05}.')
    given = {} if values is None else dict(values.items())
    count = max((np.size(x) for x in given.values()), default=1)
    if isinstance(model, Fit):
        if not model.convergence.converged:
            raise Error(f"the pilot cannot be planned from. {model.convergence}")
        pilot = model._posterior.parameters
        own = pilot.scalars.keys() & pilot.structure.parameters.keys()
        # A whole column of the summary may be given, but a derived row cannot replace anything.
        if (derived := given.keys() & (pilot.scalars.keys() - own)) and not own <= given.keys():
            raise Error(f"'{min(derived)}' follows from other parameters. Set those: {list_some(own, 20)}.")
        count = count if count > 1 else min(pilot.count, _PILOT_DRAWS)
        picked = np.linspace(0, pilot.count - 1, count).round().astype(np.intp)
        given = {name: x[picked] for name, x in pilot.scalars.items()} | given
    return dict(assume(specification_of(model), np.random.default_rng(0), given, count).scalars)


def _check_designs(studies: _Studies, grid: list[tuple[int, ...]], labels: list[str]) -> None:
    """A design that cannot be analysed is refused before any is fitted. A larger one has what it lacks."""
    for size in product(grid[0][:1], *grid[1:]):
        try:
            with quietly():
                studies.design(size)
        except Error as error:
            place = " and ".join(f"{label} = {count}" for label, count in zip(labels, size, strict=True))
            raise type(error)(f"the design with {place} cannot be analysed: {error}") from None
