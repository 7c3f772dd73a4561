import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lmmformula as lmm


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"x": rng.normal(size=60), "c": ["lo", "hi", "mid"] * 20, "g": np.repeat(range(6), 10)}
    )
    return table.assign(y=table.x + rng.normal(size=60), dummy=(rng.random(60) < 0.2) * 1)


@pytest.fixture(scope="module")
def fit(data):
    return lmm.fit("y ~ x * dummy + c + (1 | g)", data, chains=2, draws=200, seed=1, cores=1)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("iter", "draws="),
        ("control", "repeated more carefully"),
        ("algorithm", "sampler is chosen"),
        ("weights", r"weights\(w\)"),
        ("tune", "warmup="),
        ("priors", "Did you mean 'prior'"),
    ],
)
def test_other_packages_arguments_are_answered_with_ours(data, fit, name, remedy):
    calls = [lambda **x: lmm.fit("y ~ x", data, **x), fit.update]
    for call in calls + [lmm.Model("y ~ x", data).fit] * (name != "priors"):
        with pytest.raises(lmm.Error, match=f"no argument '{name}'.*{remedy}"):
            call(**{name: 1})
    assert "draws" in inspect.signature(lmm.fit).parameters


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data, fit: lmm.fit("y ~ x", data, ["gaussian", "poisson"]), "one name"),
        (lambda data, fit: lmm.design("y ~ x", data, ["gaussian"]), "takes a name"),
        (lambda data, fit: lmm.fit(data, "y ~ x"), "formula must be a string"),
        (lambda data, fit: lmm.fit("y ~ (1 | g)", data.set_index("g")), "reset_index"),
        (lambda data, fit: lmm.fit("y ~ x", data, file=True), "name of a file"),
        (lambda data, fit: fit.save(None), "name of a file"),
        (lambda data, fit: fit.predict(re_formula=None), "groups=False"),
        (lambda data, fit: fit.means("c", type="response"), "Give scale="),
        (lambda data, fit: fit.pp_check(ndraws=10), "no argument 'ndraws'"),
        (lambda data, fit: fit.summary(prob=0.9), "level="),
    ],
)
def test_slips_name_their_remedy(data, fit, call, message):
    with pytest.raises(lmm.Error, match=message):
        call(data, fit)


def test_an_arrow_dictionary_is_a_factor_in_its_own_order(data, tmp_path):
    plain = data.assign(c=pd.Categorical(data.c.mask(data.index == 4), ["mid", "lo", "hi"]))
    arrow = pa.table(plain).to_pandas(types_mapper=pd.ArrowDtype)
    pd.testing.assert_frame_equal(lmm.design("y ~ c", arrow).X, lmm.design("y ~ c", plain).X)
    arrow["x"] = pd.array(
        pa.array(data.x.round(1)).cast(pa.decimal128(4, 1)), pd.ArrowDtype(pa.decimal128(4, 1))
    )
    fit = lmm.fit("y ~ c + x", arrow, draws=200, seed=1, cores=1, file=tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lmm.load(tmp_path / "fit.nc").means("c"), fit.means("c"))


def test_a_fit_can_come_back_from_a_worker_process(fit):
    for other in (pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
        pd.testing.assert_frame_equal(other.predict(kind="response"), fit.predict(kind="response"))


def test_a_model_and_its_bayes_factor_can_travel_between_processes(fit):
    model = lmm.Model("y ~ x", fit._source.table)
    assert repr(pickle.loads(pickle.dumps(model)).priors) == repr(model.priors)
    result = model.fit(seed=1, cores=1).bayes_factor("x")
    copied = pickle.loads(pickle.dumps(result))
    assert copied.to_dict() == result.to_dict()
    np.testing.assert_array_equal(copied.robustness.log_bf10, result.robustness.log_bf10)


def test_effect_curves_and_marginal_means_average_a_dummy_code_alike(fit):
    from lmmformula.posterior.effect_curves import choose_effects

    parameters = fit._posterior.parameters
    (effect,) = choose_effects(parameters.structure, "c", None, None)
    np.testing.assert_allclose(effect.population(parameters, 0.95)[0][0], fit.means("c")["estimate"])


def test_ordered_categories_converge_under_perfect_separation(data):
    fit = lmm.fit("k ~ x", data.assign(k=1 + np.digitize(data.x, [-0.4, 0.4])), "cumulative", seed=1, cores=1)
    assert fit.priors.to_frame()["prior"].str.startswith("student_t(7").all()
    assert fit.convergence.converged


@pytest.mark.parametrize(
    ("call", "unwanted"),
    [
        ("lmm.design('y ~ x + (x | g)', data, 'poisson').X", "pymc pytensor numba"),
        (
            "print(lmm.fit('y ~ x + (1 | g)', data, draws=100, cores=1))",
            "pymc bambi matplotlib xarray jinja2 h5py scipy.stats scipy.optimize scipy.interpolate",
        ),
    ],
)
def test_slow_libraries_load_only_where_they_are_needed(data, fit, call, unwanted):
    code = f"import sys, lmmformula as lmm; data = {data.to_dict('list')}; {call}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(unwanted.split()) & set(loaded.splitlines()[-1].split()) == set()
