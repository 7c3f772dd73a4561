"""Simulation-based calibration: draw from the priors, simulate, fit, and see where the truth falls."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..api.fit import Fit
from ..api.model import Model
from ..arguments import whole_number
from ..backends.numpy.parameters import Parameters
from ..bayes_factors.hypotheses import Hypothesis
from ..bayes_factors.prior_choice import PriorChoice, TestOptions
from ..bayes_factors.testing import with_measured_unit
from ..default_tests.array_inputs import as_finite
from ..errors import Error, warn
from ..io.files import PathLike
from ..model.request import Request
from ..model.specification import Specification, specify
from ..posterior.conditional_coefficients import find_grouping
from ..posterior.draws import as_posterior
from ..posterior.pointwise import pointwise_log_likelihood
from ..posterior.simulation import prior_scalars, simulate_data
from .calibration_results import RANKED_DRAWS, BayesFactorCalibration, Calibration
from .frozen import refuse_unsimulable, with_data
from .journal import Key, Result, open_journal
from .refits import Sampling, Test, fingerprint, input_files, specification_of, used_rows
from .runner import choose_workers, quietly, run_studies
from .truths import describe_prior, draw_null, hypothesis_of, is_measured, with_effect

_FEWEST_SIMULATIONS = 10
_WORRYING_SHARE = 0.1


def calibrate(
    model: Model | Fit,
    test: str | None = None,
    *,
    simulations: int = 500,
    null: float = 0,
    alternative: str = "two-sided",
    prior: PriorChoice = None,
    unit: str = "participant",
    chains: int = 2,
    draws: int = 500,
    seed: int | None = None,
    cores: int | None = None,
    executor: Any = None,
    file: PathLike | None = None,
    progress: bool = True,
) -> Calibration | BayesFactorCalibration:
    """Check on simulated data that a model's posteriors, or one of its Bayes factors, are computed rightly.

    Each simulation draws the parameters from the priors, simulates responses for the model's rows and fits
    them with those same priors: default priors stay as the model's own data scaled them.

    Parameters
    ----------
    model
        A `Model` or a `Fit`.
    test
        Without it, the true values' ranks among the posterior draws are checked to be uniform. With it,
        half the data sets come from this test's null model and half from its alternative, and the
        posterior probability of the effect is checked to average one half.
    null, alternative, prior, unit
        As in `Fit.bayes_factor`. The null is a point, and the model is tested as it is written.
    simulations, chains, draws
        The number of data sets, and the length of each fit.
    seed, cores, executor, file, progress
        As in `plan`.

    References
    ----------
    Talts, Betancourt, Simpson, Vehtari and Gelman (2018), arXiv:1804.06788.
    Schad, Nicenboim, Bürkner, Betancourt and Vasishth (2023), Psychological Methods 28, 1404-1426.
    """
    if not isinstance(model, Model | Fit):
        raise Error("calibrate takes a model or a fit, as in lmm.calibrate(lmm.Model(formula, data)).")
    if test is None and (null, alternative, prior) != (0, "two-sided", None):
        raise Error(
            "null=, alternative= and prior= belong to a test. Name one, or give the Model its priors."
        )
    count, sampling = whole_number("simulations", simulations, _FEWEST_SIMULATIONS), Sampling(chains, draws)
    if test is None and chains * draws < 5 * RANKED_DRAWS:
        raise Error(f"ranks need nearly independent draws, so chains × draws must reach {5 * RANKED_DRAWS}.")
    workers, specification = choose_workers(executor, cores, progress), specification_of(model)
    refuse_unsimulable(specification.structure)
    asked = (
        None
        if test is None
        else Test(test, as_finite(null, "null"), alternative, TestOptions(prior, unit, as_written=True))
    )
    study = _Simulation(*used_rows(specification), sampling, asked)
    frozen = _Prepared(study)
    frozen.check()

    mark = fingerprint(frozen.model, {"calibrate": asked, "sampling": sampling})
    journal = open_journal(file, mark, seed, input_files(model))
    results = run_studies(study, [(index,) for index in range(count)], journal, workers)
    failed = [result["failed"] for result in results if "failed" in result]
    if count - len(failed) < _FEWEST_SIMULATIONS // 2:
        raise Error(
            f"{len(failed)} of {count} simulations failed, the first because {failed[0]} "
            "Give priors under which the data are plausible; Model.simulate shows what they imply."
        )
    if len(failed) > _WORRYING_SHARE * count:
        warn(
            f"{len(failed)} of {count} simulations failed, and the check covers only the rest. See .failures."
        )
    if asked is None:
        return Calibration(results, frozen.model.priors, journal.seed)
    described = f"{asked.what}, with the prior {describe_prior(frozen.model, frozen.hypothesis, asked)}"
    return BayesFactorCalibration(results, frozen.model.priors, journal.seed, described)


@dataclass(frozen=True)
class _Simulation:
    """Plain data, which can be sent to a worker."""

    request: Request
    table: pd.DataFrame
    sampling: Sampling
    test: Test | None

    @cached_property
    def _prepared(self) -> "_Prepared":
        return _Prepared(self)

    def __call__(self, key: Key, rng: np.random.Generator) -> Result:
        model, has_effect = self._prepared.model, key[0] % 2 == 0
        values = self._prepared.draw(has_effect, rng) if self.test else None
        table, truth = simulate_data(model, rng, values)
        posterior = self.sampling.fit(with_data(model, table), rng)
        if self.test:
            return {"has_effect": has_effect, "log_bf10": self.test.run(posterior)}
        return _locate(posterior.specification, truth, posterior.parameters, rng)


class _Prepared:
    def __init__(self, study: _Simulation) -> None:
        self.test, self.sampling = study.test, study.sampling
        with quietly():
            self.model = specify(study.request, study.table)

    @cached_property
    def hypothesis(self) -> Hypothesis:
        assert self.test
        return hypothesis_of(self.model, prior_scalars(self.model, np.random.default_rng(0), 1), self.test)

    def draw(self, has_effect: bool, rng: np.random.Generator) -> dict[str, Any]:
        assert self.test
        hypothesis, values = self.hypothesis, prior_scalars(self.model, rng, 1)
        values = draw_null(hypothesis, self.test, values, rng)
        if is_measured(self.model, hypothesis, self.test):
            # The true unit is that of another study of this population. Both arms run one, to fail alike.
            other = self.sampling.fit(with_data(self.model, simulate_data(self.model, rng, values)[0]), rng)
            hypothesis = with_measured_unit(other, hypothesis)
        return with_effect(hypothesis, self.test, values, rng) if has_effect else values

    def check(self) -> None:
        if not self.test:
            return
        rng = np.random.default_rng(0)
        with_effect(self.hypothesis, self.test, prior_scalars(self.model, rng, 1), rng)
        name, structure = getattr(self.hypothesis, "name", ""), self.model.structure
        if name in structure.scales and np.isfinite(structure.scales[name].upper):
            raise Error(
                f"the data bound '{name}', and so its test's prior, which therefore cannot be frozen."
            )
        row = structure.parameters.get(name)
        if row and row.class_ == "cor" and len(find_grouping(structure, row.group).correlated_pairs) > 1:
            raise Error("the test of a correlation can be calibrated only if its group has no other.")


def _locate(model: Specification, truth: Parameters, draws: Parameters, rng: np.random.Generator) -> Result:
    """For each quantity: the truth's rank among thinned draws, and the share of all draws below it."""
    scalars = {
        name: np.append(truth.scalars[name], x) for name, x in draws.scalars.items() if name in truth.scalars
    }
    effects = {name: np.concatenate([truth.effects[name], x]) for name, x in draws.effects.items()}
    # The true values of predictors were drawn apart from `truth`, so every draw gets the typical ones.
    known = {x.name for x in model.structure.groupings}
    known |= {x.scaled_effects or "" for x in model.structure.terms if not any(x.responses())}
    effects = {name: x * (name in known) for name, x in effects.items()}
    quantities = dict(scalars)
    for grouping in model.structure.groupings:
        for k, effect in enumerate(grouping.effects):
            name = f"r_{grouping.name}[{grouping.levels[0]},{effect.name}]"
            quantities[name] = effects[grouping.name][:, k, 0]
    # A posterior that ignored the data would give every parameter uniform ranks, but not the likelihood.
    chunks = pointwise_log_likelihood(
        as_posterior(model, Parameters(model.structure, draws.count + 1, scalars, effects))
    )
    quantities["log likelihood"] = np.sum([chunk.sum(axis=1) for chunk in chunks], axis=0)
    thinned = 1 + np.linspace(0, draws.count - 1, RANKED_DRAWS).round().astype(np.intp)
    ranks, shares = {}, {}
    for name, x in quantities.items():
        if np.ptp(x):
            ties = rng.integers(np.sum(x[thinned] == x[0]) + 1)
            ranks[name], shares[name] = int(np.sum(x[thinned] < x[0]) + ties), float(np.mean(x[1:] < x[0]))
    return {"ranks": ranks, "shares": shares}
