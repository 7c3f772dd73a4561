"""`plan`: how likely is a study to give strong evidence?"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import choose_seed, whole_number
from ..default_tests.array_inputs import as_finite
from ..errors import Error, did_you_mean
from ..io.files import PathLike
from .plans import Arm, Goal, Plan
from .shared import TRUTHS, sizes

if TYPE_CHECKING:
    from ..api.fit import Fit
    from ..api.model import Model
    from ..bayes_factors.prior_choice import PriorChoice
    from ..families.base.family import Family

_SIMPLE_TESTS = ("ttest", "correlation")
_SIMPLE_STUDIES, _MODEL_STUDIES = 10_000, 200


def plan(
    study: "str | Sequence[str] | Model | Fit",
    test: str | None = None,
    *,
    n: int | Sequence[int] | Mapping[str, int | Sequence[int]],
    trials: int | Sequence[int] | None = None,
    effect: Any = None,
    paired: bool = False,
    values: Mapping[str, Any] | None = None,
    data: Any = None,
    family: "str | Family | None" = None,
    sequential: bool = False,
    threshold: float = 10,
    null: float = 0,
    alternative: str = "two-sided",
    prior: "PriorChoice" = None,
    unit: str = "participant",
    under: str = "both",
    studies: int | None = None,
    chains: int = 2,
    draws: int = 500,
    seed: int | None = None,
    cores: int | None = None,
    executor: Any = None,
    file: PathLike | None = None,
    progress: bool = True,
) -> Plan:
    """Find by simulation the chances that a study gives strong, weak and misleading evidence.

    Parameters
    ----------
    study
        "ttest" or "correlation"; a pilot `Fit`; a `Model`; or a formula, with `data` and `family`.
    test
        For a model, what `Fit.bayes_factor` is to test, such as "angle".
    n
        The numbers of people, for each group in an independent t-test. For a model with several grouping
        factors, a mapping such as `{"participant": [20, 40], "item": [16, 32]}`.
    trials
        For a model, the numbers of trials that each person has in all. By default those of the data.
    effect, paired
        For a t-test δ, and for a correlation ρ: a number, or an array of draws from which each study takes
        one. `paired` is for pairs or one sample, where δ is in SDs of the differences.
    values
        For a model, a number or an array of draws for each name of its summary. With a pilot, each study
        takes one posterior draw, and `values` replaces some parameters.
    data, family
        With a formula, the design. It needs no responses, and if it has no column of people it is one
        person's trials.
    sequential
        Look after each `n`, and stop once the Bayes factor passes `threshold` in either direction.
    threshold
        The Bayes factor, for the effect or for the null, that counts as strong.
    null, alternative, prior, unit
        As in the test itself. `null` is a point, and only for models.
    under : {"both", "effect", "null"}
        The truths to simulate. The null takes the tested effect out and keeps the other values.
    studies
        The number for each design and truth: by default 10,000 for a simple test and 200 for a model.
    chains, draws
        The length of each fit.
    seed
        The same seed gives the same plan, whatever runs it. By default one is drawn.
    cores, executor
        Fits run in processes on all cores, or on a `concurrent.futures` executor or a Dask client.
    file
        Keep each fitted study here as it ends. The same call again, also with more `studies`, goes on
        from there. A file of any other plan is refused.
    progress
        Whether to show a progress bar in a terminal or notebook.

    References
    ----------
    Schönbrodt and Wagenmakers (2018), Psychonomic Bulletin & Review 25, 128-142.
    """
    is_simple = isinstance(study, str) and "~" not in study
    if not as_finite(threshold, "threshold") > 1:
        raise Error(
            f"threshold must be above 1, such as 10; it applies in both directions. It is {threshold}."
        )
    if under not in (*TRUTHS, "both"):
        raise Error(f"under must be 'both', 'effect' or 'null', not {under!r}.")
    usual = _SIMPLE_STUDIES if is_simple else _MODEL_STUDIES
    count = usual if studies is None else whole_number("studies", studies, 2)
    goal = Goal(float(threshold), bool(sequential), TRUTHS if under == "both" else (under,), count)
    if is_simple:
        if study not in _SIMPLE_TESTS:
            hint = did_you_mean(str(study), _SIMPLE_TESTS)
            raise Error(
                f"plan takes 'ttest', 'correlation', a formula, a model or a fit, not '{study}'.{hint}"
            )
        unused = {
            "test": test,
            "trials": trials,
            "values": values,
            "data": data,
            "family": family,
            "file": file,
        }
        _refuse("is for models", **unused, null=null or None)
        _refuse("is for a t-test", paired=(study == "correlation" and paired) or None)
        return _plan_simple(str(study), effect, paired, alternative, prior, n, goal, choose_seed(seed))

    from ..bayes_factors.prior_choice import TestOptions
    from .model_studies import plan_model
    from .refits import Sampling, Test
    from .runner import choose_workers

    _refuse("is for simple tests; a model takes values=", effect=effect, paired=paired or None)
    model = _as_model(study, data, family, values)
    if test is None:
        raise Error('name what the study will test, as in lmm.plan(pilot, "angle", n=[20, 40]).')
    asked, workers = (
        Test(test, as_finite(null, "null"), alternative, TestOptions(prior, unit)),
        choose_workers(executor, cores, progress),
    )
    return plan_model(model, asked, values, n, trials, goal, Sampling(chains, draws), workers, seed, file)


def _refuse(reason: str, **given: Any) -> None:
    for name, value in given.items():
        if value is not None:
            raise Error(f"{name}= {reason}. Leave it out.")


def _as_model(study: Any, data: Any, family: Any, values: Any) -> "Model | Fit":
    from ..api.fit import Fit
    from ..api.model import Model
    from .placeholders import model_of_design

    if isinstance(study, Model | Fit):
        _refuse("goes with a formula, and this model has its own", data=data, family=family)
        return study
    if not isinstance(study, str | list | tuple):
        raise Error(
            f"plan takes 'ttest', 'correlation', a formula, a model or a fit, not {type(study).__name__}."
        )
    if data is None:
        raise Error('a formula needs its design, such as one person\'s trials: data={"angle": [0, 60, 120]}.')
    return model_of_design(study, data, family or "gaussian", values)


def _plan_simple(
    name: str, effect: Any, paired: bool, alternative: str, prior: Any, n: Any, goal: Goal, seed: int
) -> Plan:
    from .simple_tests import SimpleTest

    test, arms = SimpleTest(name, effect, paired, alternative, prior), []
    looks = sizes("n", n, test.least)
    for truth in goal.truths:
        rng = np.random.default_rng([seed, TRUTHS.index(truth)])
        paths = test.simulate(rng, truth == "effect", goal.studies, looks)
        parts = [slice(None)] if goal.sequential else [slice(k, k + 1) for k in range(len(looks))]
        arms += [Arm(truth, looks[part], {}, paths[:, part]) for part in parts]
    return Plan(arms, goal, test.description, seed)
