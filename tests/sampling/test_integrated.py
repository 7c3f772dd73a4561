"""Normal models with their effects integrated out, held to the compiled density and to dense algebra."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from lmmformula.sampling import integrated_target
from tests.sampling.agreement import assert_same_posterior, without_integration

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
P = lmm.prior


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    person, item = np.nonzero(rng.random((24, 20)) < 0.7)
    x, age = rng.normal(size=len(person)), rng.uniform(20, 60, 24)[person]
    kind, own = (person + item) % 3, rng.normal(0, [0.8, 0.4], (24, 2))[person]
    y = (
        own[:, 0]
        + (0.3 + own[:, 1]) * x
        + rng.normal(0, 0.5, 20)[item]
        + 0.2 * kind
        + rng.normal(size=len(x))
    )
    table = pd.DataFrame({"id": person, "item": item, "x": x, "age": age, "y": y, "school": person // 4})
    return table.assign(kind=np.array(list("abc"))[kind], rt=np.exp(y / 4), w=rng.uniform(0.5, 2, len(x)))


MODELS = {
    "no groups": ("y ~ x + kind", {}),
    "no coefficients": ("y ~ 0 + (1 | id)", {}),
    "crossed": ("y ~ x + age + (x | id) + (x || item)", {}),
    "nested": ("y ~ x + (1 | school/id)", {}),
    "three effects": ("rt ~ kind + (kind | id) + (1 | item)", {"family": "lognormal"}),
    "weights and offset": ("y | weights(w) ~ kind + offset(x / 3) + (1 | id)", {}),
    "normal priors": ("y ~ x + (x | id)", {"prior": [P("normal(1, 0.1)"), P("normal(2, 0.5)", "Intercept")]}),
    "a bound": ("y ~ x + (x | id)", {"prior": [P("normal(0, 1)", lb=0.2)]}),
    "constants": ("y ~ x + (x | id)", {"prior": [P("constant(0.3)"), P("constant(0.5)", "sd", coef="x")]}),
    "a smooth": ("rt ~ s(age, k = 5) + (1 | id)", {"family": "lognormal"}),
    "several members": ("y | weights(w) ~ x + (1 | mm(id, item)) + (1 | school)", {}),
    "covarying levels": ("y ~ x + (x | gr(id, cov = A))", {"data2": {"A": 0.5 + 0.5 * np.eye(24)}}),
    "sigma's own intercept": (["y ~ x + (1 | item)", "sigma ~ 1"], {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_is_that_of_the_compiled_density(data, name):
    formula, options = MODELS[name]
    integrated = lmm.fit(formula, data, seed=1, **options)
    with without_integration():
        sampled = lmm.fit(formula, data, seed=2, cores=1, **options)
    assert integrated.summary().to_dict()["sampler"]["backend"] == "integrated"
    assert_same_posterior(integrated, sampled)


@pytest.mark.parametrize("formula", ["y ~ x + kind + (x | id) + (x | item)", "y ~ x + (1 | id) + (1 | item)"])
def test_one_anchor_gives_the_same_posterior_and_bayes_factor(data, monkeypatch, formula):
    exact = lmm.fit(formula, data, prior=P("normal(0, 0.5)"), seed=1)
    expected = exact.bayes_factor("x", as_written=True)
    monkeypatch.setattr(integrated_target, "_COSTLIEST_SYSTEM", 0)
    anchored = lmm.fit(formula, data, prior=P("normal(0, 0.5)"), seed=2)
    assert anchored._posterior.get_sampled().run.target.anchor
    assert_same_posterior(exact, anchored)
    found = anchored.bayes_factor("x", as_written=True)
    assert found.log_bf10 == pytest.approx(
        expected.log_bf10, abs=4 * np.hypot(found.log_bf10_se, expected.log_bf10_se)
    )


def test_an_anchor_that_cannot_reach_an_sds_tail_is_given_up(data, monkeypatch):
    monkeypatch.setattr(integrated_target, "_COSTLIEST_SYSTEM", 0)
    fit = lmm.fit("y ~ x + (1 | id) + (1 | item) + (1 | kind)", data, seed=1, cores=1)
    assert fit.summary().to_dict()["sampler"]["backend"] != "integrated"


@pytest.mark.parametrize("shift", [-0.3, 0.0, 3.0])
def test_a_bayes_factor_is_that_of_dense_algebra_in_any_tail(data, shift):
    data = data[data.id < 10].assign(y=lambda d: d.y + shift * d.x)
    priors = [P("normal(0, 1)"), P("normal(0, 1)", "sd"), P("normal(0, 2)", "sigma")]
    fit = lmm.fit("y ~ 0 + x + (1 | id)", data, prior=priors, seed=3)
    same = np.equal.outer(*[data.id.to_numpy()] * 2)

    def log_evidence(variance):
        sds, sigmas = np.linspace(0.01, 3, 150), np.linspace(0.6, 5, 300)
        found = []
        for sd in sds:
            sizes, axes = np.linalg.eigh(sd**2 * same + variance * np.outer(data.x, data.x))
            spreads = np.sqrt(sizes + sigmas[:, None] ** 2)
            found.append(
                stats.norm.logpdf(data.y.to_numpy() @ axes, 0, spreads).sum(axis=1)
                - sd**2 / 2
                - sigmas**2 / 8
            )
        return special.logsumexp(found)

    result = fit.bayes_factor("x", as_written=True)
    assert result.log_bf10 == pytest.approx(
        log_evidence(1) - log_evidence(0), abs=4 * result.log_bf10_se + 0.002
    )


@pytest.mark.parametrize("term", ["x", "kind", "age"])
def test_a_default_bayes_factor_is_that_of_the_compiled_density(data, term):
    formula = "y ~ x + kind + age + (x + kind | id)"
    found = lmm.fit(formula, data, seed=1).bayes_factor(term)
    with without_integration():
        expected = lmm.fit(formula, data, seed=2, cores=1).bayes_factor(term)
    assert found.log_bf10 == pytest.approx(
        expected.log_bf10, abs=4 * np.hypot(found.log_bf10_se, expected.log_bf10_se)
    )


@pytest.mark.parametrize(
    ("formula", "prior"),
    [
        (["y ~ x + (1 | id)", "sigma ~ kind"], ()),
        ("y ~ x + (1 | id)", P("cauchy(0, 0.001)")),
        ("y | se(w) ~ x", ()),
    ],
    ids=["several sigmas", "a spike of a prior", "known errors"],
)
def test_what_has_no_closed_form_is_left_to_the_compiled_density(data, formula, prior):
    fit = lmm.fit(formula, data, prior=prior, seed=1, draws=200, cores=1)
    assert fit.summary().to_dict()["sampler"]["backend"] != "integrated"


def test_a_first_fit_and_its_tests_compile_nothing(data, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    script = "import lmmformula as lmm; lmm.fit('y ~ x + kind + (x + kind | id)', 'data.csv', seed=1).tests()"
    environment = os.environ | {"LMMFORMULA_CACHE": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert not (tmp_path / "cache").exists()


def test_the_text_names_the_sampler_that_ran(data):
    text = str(lmm.fit("y ~ x + (x | id)", data, seed=1).text())
    assert "independence Metropolis-Hastings" in text and "No-U-Turn" not in text and "nutpie" not in text
