"""One contract for every general family. Dirichlet's rows are vectors, so test_categories.py holds it."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lmmformula as lmm
from lmmformula.backends.compiled.assembly import assemble
from lmmformula.families.base.links import LINKS, NUMERIC
from lmmformula.families.registry import find_family
from lmmformula.model.request import Request
from lmmformula.model.specification import specify
from tests.families import contract
from tests.families.cases import CASES, POSITIVE, REAL


def over(cases):
    ids = [
        f"{case.name}-{case.settings['curve']}" if "curve" in case.settings else case.name for case in cases
    ]
    return pytest.mark.parametrize("case", cases, ids=ids)


def has_categories(case):
    return bool(case.settings)


def experiment(case, rows=300, slope=0.3):
    """A formula, data with a slope on the first parameter's link, and the true values by their names."""
    x = np.linspace(-1, 1, rows)
    links, values, truth = case.row.wiring.links, dict(case.values), {}
    for name, value in case.values.items():
        if name.startswith("mu"):
            link, prefix = LINKS[links[name]], "b_" if name == "mu" else f"b_{name}_"
            values[name] = link.inverse(NUMERIC, link.forward(value) + slope * x)
            truth |= {f"{prefix}x": slope, f"{prefix}Intercept": link.forward(value)}
        elif name not in ("trials", "disc"):
            truth[f"b_{name}" if "[" in name else name] = value
    y = case.row.simulate(rows, **values)["y"]
    if case.name == "cumulative":
        del truth["b_Intercept"]
    data = pd.DataFrame({"x": x, "y": np.array(["A", "B", "C"])[y] if case.name == "categorical" else y})
    return f"y | trials({values['trials']}) ~ x" if "trials" in values else "y ~ x", data, truth


@over(CASES)
def test_the_density_is_scipys_and_its_gradient_is_its_slope(case):
    for values in case.variants:
        expected = case.logpdf(np.array(case.points), **values)
        assert_allclose(case.row.logp(y=case.points, **values), expected, rtol=1e-9, atol=1e-10)
        contract.check_gradient(case.row.density, case.row.linked(y=case.points, **values))


@over([case for case in CASES if case.row.family.tails])
def test_the_tails_are_the_sums_of_the_density_even_outside_the_support(case):
    outside = (
        (-1, 2.5)
        if case.support is None
        else [x for x in (-4, 0, 1, 4) if not case.support[0] < x < case.support[1]]
    )
    points = np.array([*case.points, *outside], float)
    for values in case.variants:
        contract.check_tails(case.row, points, case.log_tails(points, values), **values)


@over(CASES)
def test_the_simulator_follows_the_density_and_the_mean(case):
    for values in case.variants:
        y = case.row.simulate(**values)["y"]
        points = np.unique([*case.points, *np.quantile(y[:100], [0.1, 0.3, 0.5, 0.7, 0.9], method="lower")])
        contract.check_shares(y[:, None] <= points, np.exp(case.log_tails(points, values)[0]))
        mean = case.row.mean(**values)
        if has_categories(case):
            assert_allclose(mean, np.exp(case.logpdf(np.array(case.points), **values)), atol=1e-12)
        elif case.name == "von_mises":
            contract.check_mean(np.sin(y - mean), 0.0)
        elif y.std() > 0:
            contract.check_mean(y, mean)


@over(CASES)
def test_a_fit_recovers_the_true_values(case):
    formula, data, truth = experiment(case)
    link = case.settings.get("curve")
    one_tail = [
        lmm.prior("gamma(2, 0.5)", x.name)
        for x in find_family(case.name).parameters
        if x.implied == "first formula"
    ]
    fit = lmm.fit(
        formula,
        data,
        case.name,
        link=link,
        prior=one_tail,
        chains=2,
        draws=500,
        cores=1,
        seed=1,
        progress=False,
    )
    contract.check_recovery(fit, truth)


@pytest.mark.parametrize("factor", [1000.0, 1 / 60])
@over([case for case in CASES if case.support in (REAL, POSITIVE)])
def test_the_posterior_is_the_same_in_other_units(case, factor):
    formula, data, _ = experiment(case, rows=8)
    others = [f"{name} ~ x" for name in case.values if name in ("sigma", "shape", "beta")]
    for formulas in (formula, [formula, *others]):
        specifications = [
            specify(Request(formulas, case.name), data.assign(y=data.y * k)) for k in (1, factor)
        ]
        programs = [assemble(specification).program for specification in specifications]
        # The sampler's coordinates are free of units, so the log densities may differ only by a constant.
        positions = np.random.default_rng(1).normal(0, 0.1, (20, programs[0].size))
        first, second = (np.array([program(x)[0] for x in positions]) for program in programs)
        is_inside = np.isfinite(first)
        assert is_inside.sum() >= 10
        # Priors are rounded to three digits.
        assert np.ptp(first[is_inside] - second[is_inside]) < 0.02
        scales = [specification.structure.scales["mu"] for specification in specifications]
        assert scales[0].effect / scales[0].unit == pytest.approx(scales[1].effect / scales[1].unit)


def _outside(case):
    if case.name == "cumulative":
        return [2.5]
    if case.support is None:
        return [-1, 2.5, *([21] if "trials" in case.values else [])]
    ends = [end for end in case.support if end in (0, 1) and end not in case.atoms]
    return [np.inf, *ends, *(x for x in (case.support[0] - 0.1, case.support[1] + 0.1) if np.isfinite(x))]


@over([case for case in CASES if case.name not in ("bernoulli", "categorical")])
def test_a_response_outside_the_support_names_its_rows(case):
    formula, data, _ = experiment(case, rows=40)
    for bad in _outside(case):
        spoilt = data.assign(y=data.y.astype(float).mask(data.index.isin([3, 17]), bad)).rename(
            lambda k: k + 100
        )
        with pytest.raises(lmm.DataError, match=re.escape("2 of 40 rows (index 103, 117)")):
            lmm.Model(formula, spoilt, case.name)


@over([case for case in CASES if case.name != "categorical"])
def test_three_labels_are_refused(case):
    formula, data, _ = experiment(case, rows=30)
    with pytest.raises(lmm.DataError, match="high"):
        lmm.Model(formula, data.assign(y=["low", "mid", "high"] * 10), case.name)
