"""Settings, limits and consoles other than the usual ones, each in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

from lmmformula import console
from lmmformula.sampling import memory

START = """
import gc, numpy as np, pandas as pd, pytest
import lmmformula as lmm
data = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 2)), columns=["x", "y"])
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it sets one of Linux's resource limits")


@pytest.fixture
def run(tmp_path):
    def run(code, start=START, **environment):
        (tmp_path / "script.py").write_text(start + textwrap.dedent(code), "utf-8")
        done = subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            timeout=280,
        )
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout

    return run


def test_pandas_options_do_not_change_what_is_read(run):
    run("""
        open("d.csv", "w").write("g,y\\na,1.5\\n,2\\nb,\\nb,4\\na,3\\n")
        usual = lmm.read("d.csv")
        pd.set_option("future.infer_string", False, "mode.string_storage", "python")
        pd.testing.assert_frame_equal(lmm.read("d.csv"), usual, check_column_type=False)
        lmm.fit("y ~ g", "d.csv", seed=1).save("fit.nc")
        assert lmm.load("fit.nc").design.dropped == [1, 2]
    """)


def test_an_older_pandas_is_an_error(run):
    run("""
        pd.__version__ = "2.2.3"
        with pytest.raises(lmm.Error, match="needs pandas 3.*restart"):
            lmm.fit("y ~ x", data)
    """)


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "ascii"])
def test_results_print_to_any_console(run, encoding):
    code = """
        fit = lmm.fit("y ~ x", data.assign(y=data.y + 2.2 * data.x), seed=1)
        test = lmm.ttest_from_stats(12, 45)
        for result in (test, test.text(), fit, fit.tests(), fit.text(), fit.tables()["tests"]):
            print(result)
        print(lmm.regression("y ~ x", data), lmm.correlation(data), f"{test.text()}")
        assert "₁₀" in test.text()
    """
    printed = run(code, PYTHONIOENCODING=encoding).decode(encoding)
    assert "BF10" in printed and "10^12" in printed and "\\u" not in printed


def test_a_console_that_can_show_everything_gets_it(capsys):
    print(console.Prose("BF₁₀ = 10¹⁴"))
    assert capsys.readouterr().out == "BF₁₀ = 10¹⁴\n"


def test_a_report_needs_no_display(run):
    run(
        """
        open("windows.py", "w").write("raise SystemExit('a window was wanted')")
        lmm.fit("y ~ x", data, seed=1).report("fit.html")
        lmm.ttest(data.y).report("test.html")
        assert open("fit.html", encoding="utf-8").read().count("image/svg") > 2
        """,
        MPLBACKEND="module://windows",
    )


@linux_only
def test_a_full_disk_costs_neither_the_fit_nor_the_earlier_file(run):
    run("""
        import os, resource
        fit = lmm.fit("y ~ x", data, seed=1, file="fit.nc")
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        with pytest.raises(lmm.Error, match="cannot write"):
            fit.save("fit.nc")
        with pytest.warns(lmm.AnalysisWarning, match="not saved"):
            other = lmm.fit("y ~ 1", data, seed=1, file="fit.nc")
        gc.collect()
        assert len(other.fixef()) == 1 and len(lmm.load("fit.nc").fixef()) == 2
        assert sorted(os.listdir()) == ["fit.nc", "script.py"]
    """)


def test_a_custom_familys_fit_returns_from_a_pool(run):
    run("""
        import multiprocessing

        def work(seed):
            family = lmm.custom_family("own", {"mu": "identity"}, logp=lambda y, mu: -0.5 * (y - mu) ** 2)
            return lmm.fit("y ~ x", data, family, chains=2, cores=1, seed=seed)

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                fit = pool.apply_async(work, (1,)).get(timeout=240)
            assert fit.family == "own" and np.isfinite(fit.waic().elpd)
    """)


@linux_only
def test_jobs_past_the_address_space_are_refused(run):
    run("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, 8 * 10**9))
        rng = np.random.default_rng(1)
        many = pd.DataFrame({"id": np.repeat(range(50_000), 4), "x": rng.normal(size=200_000)})
        many["y"] = rng.integers(2, size=len(many))
        with pytest.raises(lmm.Error, match="GB are free"):
            lmm.fit("y ~ x + (x | id)", many, "bernoulli")
        with pytest.raises(lmm.Error, match="GB are free"):
            lmm.Model("y ~ x", data).simulate(draws=10**9)
    """)


@linux_only
@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_control_groups_limit_counts(tmp_path, monkeypatch, line, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000\n")
    (tmp_path / "own").write_text(line)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.available_bytes() == 0
