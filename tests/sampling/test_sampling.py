import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.sampling import memory


def simulate(people, trials, sds=(1, 0.5), seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": np.repeat(np.arange(people), trials), "x": rng.normal(size=people * trials)})
    effects = rng.normal(0, sds, (people, 2))[frame.id]
    return frame.assign(y=(0.5 + effects[:, 1]) * frame.x + effects[:, 0] + rng.normal(size=len(frame)))


@pytest.mark.filterwarnings("error::lmmformula.AnalysisWarning")
@pytest.mark.parametrize(
    ("formula", "data", "family"),
    [
        ("x > 0 ~ x", simulate(1, 60), "bernoulli"),
        ("x > 0 ~ x + (1 | id)", simulate(10, 20), "bernoulli"),
        ("y ~ x + (x | id)", simulate(20, 20, (0, 0)), "gaussian"),
        ("y ~ x + (x | id)", simulate(3, 30), "gaussian"),
        ("y ~ x + (x | id)", simulate(30, 8).query("id < 15 or index % 8 == 0"), "gaussian"),
    ],
    ids=["separation", "separation in groups", "no spread", "three groups", "people with one trial"],
)
def test_awkward_data_give_a_converged_fit(formula, data, family):
    fit = lmm.fit(formula, data, family, seed=1)
    assert fit.convergence.converged
    assert not fit.idata.sample_stats.diverging.any()


def test_an_intercept_for_every_row_is_refused():
    with pytest.raises(lmm.DataError, match="sum of the two variances"):
        lmm.Model("y ~ x + (1 | id)", simulate(30, 1))


def test_seconds_and_milliseconds_give_the_same_answer():
    data = simulate(12, 40).assign(
        y=lambda d: 1 + 0.1 * d.y + np.random.default_rng(0).exponential(0.2, len(d))
    )
    a, b = (
        lmm.fit("y ~ x + (x | id)", data.assign(y=k * data.y), "exgaussian", seed=1).summary().to_frame()
        for k in (1, 1000)
    )
    b.loc["b_beta_Intercept", "estimate"] -= np.log(1000)
    factor = np.where(
        a.index.str.contains("^cor|_beta_"), 1, np.where(a.index.str.startswith("rate"), 1e-3, 1000)
    )
    assert (np.abs(b.estimate / factor - a.estimate) < 4 * a.est_error * np.sqrt(2 / a.ess_bulk)).all()


def test_a_probit_curve_on_a_narrow_stimulus_keeps_its_steepness():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"length": np.tile(np.linspace(0.5, 1.5, 11), 100)})
    data["longer"] = rng.normal(1, 0.12, len(data)) < data.length
    slope = lmm.fit("longer ~ length", data, "bernoulli", link="probit", seed=1).fixef().loc["length"]
    assert slope.estimate == pytest.approx(1 / 0.12, abs=2.5 * slope.est_error)


def test_chains_that_cannot_be_mended_name_their_parameters():
    priors = [lmm.prior("normal(0, 50)", nlpar=name) for name in "pq"]
    data = simulate(1, 100).assign(y=lambda d: 5 + d.y / 1000)
    with pytest.warns(lmm.AnalysisWarning) as caught:
        fit = lmm.fit(["y ~ p * q", "p + q ~ 1", "nl = TRUE"], data, prior=priors, draws=30, seed=1)
    assert any("b_p_Intercept (R-hat" in str(warning.message) for warning in caught)
    assert "NOT CONVERGED" in str(fit)


@pytest.mark.parametrize(
    "options", [{"chains": 0}, {"draws": 2.5}, {"seed": -1}, {"cores": 0}, {"warmup": "many"}]
)
def test_a_setting_that_is_no_count_is_refused(options):
    with pytest.raises(lmm.Error, match=f"{next(iter(options))} must be a whole number"):
        lmm.fit("y ~ x", simulate(1, 20), **options)


def test_a_job_too_large_for_memory_is_refused_with_its_need(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    with pytest.raises(lmm.Error, match=r"need about \d+\.\d GB, and 1\.0 GB are free"):
        lmm.fit("y ~ x + (x | id)", simulate(500, 4), draws=100_000)


SCRIPT = """
import sys, numpy as np, pandas as pd, lmmformula as lmm
rng = np.random.default_rng(0)
data = pd.DataFrame(rng.normal(size=(200, 2)), columns=["x", "y"])
data = data.assign(g=data.index % 10, h=data.index % 7)
formula = "y ~ x + (x | g) + (1 | h)"
"""


def run(code, **environment):
    command = [sys.executable, "-c", SCRIPT + code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def test_a_seed_gives_the_same_draws_on_any_cores_hash_seed_and_cache(tmp_path):
    code = """
fit = lmm.fit(formula, data, "exgaussian", seed=3, cores={}, draws=100)
print(fit.summary().to_frame().estimate.tolist())
"""
    compiling = run(code.format(1), LMMFORMULA_CACHE=str(tmp_path), PYTHONHASHSEED="1")
    compiled = sorted(tmp_path.rglob("*.bin"))
    other = """
lmm.fit(["y ~ x + I(x^2) + (x + I(x^2) || h)", "sigma ~ x", "beta = 0.4"], data[:150], "exgaussian", draws=20,
        prior=[lmm.prior("gamma(2, 1)", "sd"), lmm.prior("normal(0, 7)")])
"""
    assert run(code.format(2) + other, LMMFORMULA_CACHE=str(tmp_path), PYTHONHASHSEED="2") == compiling
    assert compiled and sorted(tmp_path.rglob("*.bin")) == compiled, (
        "new data, terms and priors compiled something"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_sampling_and_returns_no_fit():
    code = 'lmm.fit(formula, data, draws=50)\nprint("go", flush=True)\n'
    code += 'lmm.fit(formula, data, draws=300_000)\nprint("fit")'
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    with subprocess.Popen(
        [sys.executable, "-c", restore + SCRIPT + code], stdout=-1, stderr=-1, text=True
    ) as process:
        assert process.stdout.readline() == "go\n"
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        out, error = process.communicate(timeout=60)
    assert "KeyboardInterrupt" in error and "fit" not in out


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, lmmformula; print({'numpy', 'pandas', 'numba', 'pymc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
