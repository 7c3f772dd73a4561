"""A result's script gives the very same result, wherever the data came from."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lmmformula as lmm

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(80, 3)), columns=["pre", "post", "age"]).assign(
    group=pd.Categorical(["b", "a"] * 40, categories=["b", "a"]),
    dose=pd.Categorical([10, 2, 5, 5] * 20, categories=[10, 5, 2], ordered=True),
    sex=["f"] * 30 + ["m"] * 49 + [None],
    hit=RNG.random(80) < 0.7,
    count=pd.array([None, *range(79)], dtype="Int64"),
    single=RNG.normal(size=80).astype("float32"),
    secret=[f"Name {k}" for k in range(80)],
)
COUNTS = pd.DataFrame([[3, 9], [8, 2]], index=["x", "y"], columns=["no", "yes"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)


@pytest.mark.parametrize(
    "call",
    [
        lambda: lmm.ttest("pre ~ group", data=TABLE, alternative="less", exclude={"old": "age > 1"}),
        lambda: lmm.ttest("pre ~ sex", data=pl.read_csv("data.csv"), null=(-0.1, 0.1), equal_var=False),
        lambda: lmm.ttest("single", "count", data=TABLE, paired=True, prior="normal(0.3, 0.15)"),
        lambda: lmm.ttest(TABLE["pre"], TABLE["post"].to_numpy(), mu=np.float32(0.1)),
        lambda: lmm.ttest([1.5, np.nan, 2, 4]),
        lambda: lmm.ttest("y", data={"y": [1, 2, 4]}),
        lambda: lmm.ttest_from_stats(2.1, 20),
        lambda: lmm.meta_ttest(np.array([2.1, 1.0]), pd.Series([20, 30])),
        lambda: lmm.correlation(TABLE[["pre", "post", "age"]], method="kendall"),
        lambda: lmm.correlation(["pre", "age", "count"], data=TABLE),
        lambda: lmm.correlation(TABLE[["pre", "post"]].to_numpy()),
        lambda: lmm.correlation(x="data.csv"),
        lambda: lmm.binomial_test("hit", data=TABLE, p0=0.25),
        lambda: lmm.binomial_test(TABLE["hit"].to_numpy()),
        lambda: lmm.contingency(COUNTS, sampling="total"),
        lambda: lmm.contingency([[3, 9], [8, 2]]),
        lambda: lmm.contingency("~ group + sex", data=TABLE),
        lambda: lmm.anova("pre ~ dose + age", TABLE, covariates=["age"], prior=1),
        lambda: lmm.regression(data=TABLE[["pre", "post", "age"]], formula="pre ~ ."),
        lambda: lmm.ttest("pre + post ~ group", data=TABLE),
        lambda: lmm.correlation("pre", "post", data=TABLE, control=["age", "sex"]),
        lambda: lmm.regression("pre ~ post", TABLE, null="age + sex", weights="exp(single)"),
        lambda: lmm.multinomial_test(TABLE["dose"].value_counts(), prior=2),
        lambda: lmm.multinomial_test("group", data=TABLE),
        lambda: lmm.ab_test("hit ~ sex", data=TABLE),
        lambda: lmm.meta_analysis(TABLE["pre"], np.exp(TABLE["age"].to_numpy())),
        lambda: lmm.meta_analysis("pre", "exp(age)", data=TABLE, labels="group"),
        lambda: lmm.reliability(TABLE, ["pre", "post", "age"], "age"),
        lambda: lmm.reliability(TABLE[["pre", "post"]].to_numpy()),
        lambda: lmm.describe("log(abs(pre)) ~ dose", TABLE),
    ],
)
def test_the_script_gives_the_same_result_and_holds_no_unused_column(call, run_script, tmp_path):
    result = call()
    names = run_script(result.script())
    assert names["result"].to_dict() == result.to_dict()
    assert "secret" not in result.script()
    assert all(table.to_latex() for table in result.tables().values())


def test_a_file_is_read_again_with_its_options_and_reshaped_again(run_script):
    Path("wide.csv").write_text("pre;post\n1,100;2,300\n1,900;2,000\n1,200;-99\n3,000;3,700\n")
    wide = lmm.read("wide.csv", decimal=",", missing=[-99])
    result = lmm.ttest(
        "y ~ time", data=lmm.from_wide(wide, ["pre", "post"], within="time", response="y"), paired="id"
    )
    assert 'lmm.read("wide.csv", decimal=",", missing=[-99])' in result.script()
    assert "DataFrame" not in result.script()
    assert run_script(result.script())["result"].to_dict() == result.to_dict()


def change_a_value(table):
    table.loc[0, "pre"] = 9.0


def reverse_the_levels(table):
    table["group"] = table["group"].cat.reorder_categories(["a", "b"])


@pytest.mark.parametrize("change", [change_a_value, reverse_the_levels])
def test_a_table_that_was_changed_after_reading_is_not_taken_for_its_file(change, run_script):
    TABLE[["pre", "group"]].to_parquet("data.parquet")
    table = lmm.read("data.parquet")
    change(table)
    result = lmm.ttest("pre ~ group", data=table)
    assert result.text() != lmm.ttest("pre ~ group", data="data.parquet").text()
    assert run_script(result.script())["result"].to_dict() == result.to_dict()


def test_changes_after_the_test_do_not_reach_its_script(run_script):
    values, table = np.array([1.0, 2, 4]), TABLE.copy()
    results = [lmm.ttest("pre", data="data.csv"), lmm.ttest(values), lmm.ttest("pre", data=table)]
    TABLE.head().to_csv("data.csv")
    values[0] = table.loc[0, "pre"] = 50
    for result in results:
        assert run_script(result.script())["result"].log_bf10 == result.log_bf10


def test_data_can_be_kept_out_of_the_script():
    for result in (lmm.ttest([1.25, 2.5, 4.75]), lmm.ttest("y", data={"y": [1.25, 2.5, 4.75]})):
        assert "4.75" in result.script()
        assert "4.75" not in result.script(embed_data=False)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text("\"'\\{}\n#%x)左", min_size=1, max_size=6))
def test_no_label_or_reason_can_break_out_of_its_quotes(run_script, text):
    table = pd.DataFrame({"y": [1.0, 2, 4, 3, 7, 5], "g": [f"a{text}a", "b"] * 3})
    result = lmm.ttest("y ~ g", data=table, exclude={text: "y > 99"})
    assert run_script(result.script())["result"].to_dict() == result.to_dict()


def test_a_report_holds_no_raw_data_unless_asked(tmp_path):
    result = lmm.ttest([1.25, 2.5, 3.0, 4.7531, 6.0])
    assert "4.7531" not in result.report(tmp_path / "default.html").read_text(encoding="utf-8")
    assert "4.7531" in result.report(tmp_path / "asked.html", embed_data=True).read_text(encoding="utf-8")
