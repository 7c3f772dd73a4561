import datetime
import decimal
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.api import running
from lmmformula.io.fits import data_frames
from lmmformula.terms import coefficients

FORMULA = "`反応/時間` ~ 条件 + scale(x) + (1 | id)"
QUICK = {"chains": 2, "draws": 300, "cores": 1, "seed": 3}
FIXTURE = Path(__file__).with_name("format_1") / "gaussian.nc"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(
        {"id": np.repeat(range(10), 8), "x": rng.normal(size=80), "age": rng.normal(size=80)}
    )
    table["条件"] = pd.Categorical(np.tile(["統制", "a/b"], 40), ["統制", "unused", "a/b"])
    table["反応/時間"] = table.x + rng.normal(size=10)[table.id] + rng.normal(size=80)
    table.loc[5, "x"] = np.nan
    return table.set_axis([f"行{k}" for k in range(80)])


@pytest.fixture(scope="module")
def arguments(data):
    return {
        "formula": FORMULA,
        "data": data,
        "exclude": {"far": "x > 2"},
        "prior": lmm.prior("normal(0, 1/3)"),
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("fits") / "結果.nc"


@pytest.fixture(scope="module")
def fit(arguments, saved):
    return lmm.fit(**arguments, **QUICK, file=saved)


@pytest.fixture
def copied(fit, saved, tmp_path):
    return Path(shutil.copy(saved, tmp_path / "fit.nc"))


class Sampling(Exception):
    pass


@pytest.fixture
def no_sampling(fit, monkeypatch):
    def refuse(*arguments, **options):
        raise Sampling

    monkeypatch.setattr(running, "sample_posterior", refuse)


@pytest.mark.filterwarnings("ignore:.*no varying slope")
def test_a_loaded_fit_gives_the_same_answers(fit, saved):
    loaded = lmm.load(saved)
    assert str(loaded) == str(fit) and loaded.text(bayes_factors=False) == fit.text(bayes_factors=False)
    pd.testing.assert_frame_equal(loaded.predict(kind="response"), fit.predict(kind="response"))
    pd.testing.assert_frame_equal(loaded.pairs("条件"), fit.pairs("条件"))
    assert loaded.log_marginal_likelihood().value == fit.log_marginal_likelihood().value
    assert loaded.idata.sample_stats.to_dataset().identical(fit.idata.sample_stats.to_dataset())


def test_a_fit_opens_in_another_process(fit, saved):
    code = "import sys, lmmformula as lmm; print(float(lmm.load(sys.argv[1]).predict().estimate.sum()))"
    printed = subprocess.run([sys.executable, "-c", code, saved], capture_output=True, text=True, check=True)
    assert float(printed.stdout) == fit.predict().estimate.sum()


def test_later_defaults_do_not_change_a_loaded_fit(fit, saved, monkeypatch):
    monkeypatch.setattr(coefficients, "COEFFICIENT_WIDTH", 77.0)
    assert str(lmm.load(saved).priors) == str(fit.priors)


def test_the_first_format_still_opens():
    loaded = lmm.load(FIXTURE)
    assert loaded.fixef().loc["x", "estimate"] == pytest.approx(0.900138982384, rel=1e-9)
    assert loaded.predict()["estimate"].iloc[0] == pytest.approx(1.39534701416, rel=1e-9)
    assert list(loaded.means("condition").index) == ["low", "high"]


@pytest.mark.parametrize(
    "values",
    [
        np.array([1, 2, 255], np.uint8),
        np.array([0.1, np.nan, -np.inf], np.float32),
        np.array([0.1, 1, 2], np.float16),
        [True, False, True],
        pd.array([1, None, 2**62], "Int64"),
        pd.array([True, None, False], "boolean"),
        pd.array(["a", None, ""], "string"),
        pd.array([1, None, 3], "int32[pyarrow]"),
        ["NA", None, "日本/語\0"],
        np.array(["a", "b", "c"], object),
        np.array([1, "1", None], object),
        np.array([2.5, pd.NA, True], object),
        [datetime.date(2020, 1, 2), decimal.Decimal("1.10"), b"\xff"],
        [(1, "a"), (2, "b"), (3, None)],
        pd.Categorical([3, 1, None], [3, 2, 1], ordered=True),
        pd.Categorical(["b", 1, "b"], ["b", 1]),
        pd.cut([1, 5, 9], 2),
        pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo", unit="s"),
        pd.to_timedelta([1, None, 3], "ms"),
        pd.period_range("2020-01", periods=3, freq="M"),
    ],
)
def test_every_kind_of_column_and_index_survives(values):
    column = pd.Series(values, dtype=getattr(values, "dtype", None))
    table = pd.DataFrame({"a/b": column, 7: column})
    index = pd.Index(column.astype(float) if column.dtype == np.float16 else column, tupleize_cols=False)
    for labelled in (
        table,
        table.set_axis(index),
        table.set_index(pd.Index(list("xyx"), name="名"), append=True),
    ):
        vectors = []
        description = data_frames.take_apart(labelled, vectors)
        blobs = [data_frames.as_bytes(vector) for vector in vectors]
        back = data_frames.put_together(description, lambda k, blobs=blobs: data_frames.from_bytes(blobs[k]))
        pd.testing.assert_frame_equal(back, labelled, check_exact=True, check_freq=False)


def test_file_reuses_a_fit_only_if_nothing_changed(fit, arguments, data, copied, no_sampling):
    same = [{}, {"seed": None}, {"cores": 2}, {"data": data.assign(age=0)}]
    for changes in same:
        assert str(lmm.fit(**arguments | QUICK | changes, file=copied)) == str(fit)
    reordered = data["条件"].cat.reorder_categories(["a/b", "統制", "unused"])
    different = [
        {"data": data.assign(x=np.nextafter(data.x, 9))},
        {"data": data.assign(条件=reordered)},
        {"data": data.iloc[::-1]},
        {"formula": FORMULA + " + age"},
        {"family": "student"},
        {"prior": lmm.prior("normal(0, 0.333333333333333)")},
        {"contrasts": {"条件": "sum"}},
        {"exclude": {"far": "x > 1"}},
        {"draws": 301},
        {"seed": 4},
    ]
    for changes in different:
        with pytest.raises(Sampling):
            lmm.fit(**arguments | QUICK | changes, file=copied)


def test_other_files_are_never_overwritten(fit, arguments, tmp_path, no_sampling):
    text, foreign = tmp_path / "notes.nc", tmp_path / "other.nc"
    text.write_text("my notes")
    h5netcdf.File(foreign, "w").close()
    for path in (text, foreign):
        before = path.read_bytes()
        for write in (fit.save, lambda path: lmm.fit(**arguments, file=path), lmm.load):
            with pytest.raises(lmm.Error, match="not a saved fit"):
                write(path)
        assert path.read_bytes() == before
    with pytest.raises(lmm.Error, match="no folder"):
        lmm.fit(**arguments, file=tmp_path / "absent" / "fit.nc")


def test_damaged_and_newer_files_are_named(copied):
    whole = copied.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(lmm.load(copied)._posterior.flat("sigma")[:4].tobytes())] ^= 1
    for content in (whole[:20], whole[: len(whole) // 2], whole[:-1], flipped):
        copied.write_bytes(content)
        with pytest.raises(lmm.Error, match="cut short or damaged"):
            lmm.load(copied)
    copied.write_bytes(whole)
    with h5netcdf.File(copied, "a") as file:
        file.attrs["lmmformula_format"] = 99
    with pytest.raises(lmm.Error, match="newer format"):
        lmm.load(copied)


def test_a_failed_save_keeps_the_earlier_file(fit, copied, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(28, "No space left on device")

    before = copied.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(lmm.Error, match="No space"):
        fit.save(copied)
    assert copied.read_bytes() == before and list(copied.parent.iterdir()) == [copied]


def test_a_family_of_ones_own_must_be_passed_again(data, tmp_path):
    def family(sd):
        return lmm.custom_family("mine", {"mu": "identity"}, logp=lambda y, mu: -0.5 * ((y - mu) / sd) ** 2)

    path = tmp_path / "own.nc"
    fitted = lmm.fit("age ~ 1", data, family(1), **QUICK, file=path)
    assert str(lmm.load(path, family=family(1))) == str(fitted)
    with pytest.raises(lmm.Error, match="family="):
        lmm.load(path)
    with pytest.raises(lmm.Error, match="another density"):
        lmm.load(path, family=family(2))


def test_pooled_fits_keep_every_table(data, tmp_path):
    tables = [data.fillna({"x": value}) for value in (0, 1)]
    pooled = lmm.fit("age ~ x", tables, **QUICK, file=tmp_path / "pooled.nc")
    loaded = lmm.load(tmp_path / "pooled.nc")
    assert str(loaded) == str(pooled) == str(loaded.update(cores=1))
    assert "pooled" in repr(loaded.slopes("x"))


@pytest.fixture
def updated(fit, monkeypatch):
    """The model and settings that an update would sample."""
    monkeypatch.setattr(
        "lmmformula.api.fit.sample_or_reuse", lambda model, _, **settings: (model.request, settings)
    )
    return lambda *arguments, **changes: fit.update(*arguments, **changes)._posterior


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (". ~ . + age", FORMULA + " + age"),
        ("~ . - (1 | id)", FORMULA + " - (1 | id)"),
        ("age ~ .", "age ~ 条件 + scale(x) + (1 | id)"),
        ("abs(.) ~ age + .", "abs(`反応/時間`) ~ age + (条件 + scale(x) + (1 | id))"),
        ("sigma ~ 条件", [FORMULA, "sigma ~ 条件"]),
        ("sigma = 1", [FORMULA, "sigma = 1"]),
        (["age ~ x"], ["age ~ x"]),
    ],
)
def test_update_fills_in_the_dots(updated, change, expected):
    assert updated(change)[0].formula == expected


def test_update_keeps_what_is_not_changed(updated, saved):
    request, settings = updated(prior=lmm.prior("exponential(1)", "sigma"), draws=50)
    assert [prior.class_ for prior in request.prior] == ["b", "sigma"]
    assert request.exclude == {"far": "x > 2"}
    assert settings == {"chains": 2, "draws": 50, "warmup": 300, "seed": 3, "backend": "compiled"}
    assert updated(". ~ 1")[0].prior == updated(prior=[])[0].prior == ()
    with pytest.raises(lmm.Error, match="give data="):
        lmm.load(saved).update(". ~ . + age")
    with pytest.raises(lmm.Error, match="Did you mean 'prior'"):
        updated(priors=[])


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_arviz_functions_work_on_idata(fit, tmp_path):
    import arviz as az

    idata = fit.idata
    assert az.summary(idata, var_names="sigma", round_to="none")["mean"].item() == pytest.approx(
        fit.summary().to_frame().loc["sigma", "estimate"]
    )
    assert az.loo(idata).elpd == pytest.approx(fit.loo().elpd, abs=0.1)
    assert az.plot_trace(idata, var_names=["sigma"]).viz["figure"].item().axes
    assert az.plot_ppc_dist(idata, num_samples=5).viz["figure"].item().axes
    idata.to_netcdf(tmp_path / "idata.nc")
    assert az.from_netcdf(tmp_path / "idata.nc").equals(pickle.loads(pickle.dumps(idata)))
