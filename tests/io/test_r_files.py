"""Files that R wrote. `files/make.R` makes classes.RData."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lmmformula as lmm

FILES = Path(__file__).with_name("files")
pytestmark = pytest.mark.filterwarnings("error")


def listed(column):
    return column.astype(object).where(column.notna(), None).tolist()


def test_long_integers_are_their_values():
    assert_frame_equal(lmm.read(FILES / "ms.rds").astype(float), lmm.read(FILES / "ms.csv"))
    assert lmm.correlation("ms", "y", data=FILES / "ms.rds").statistics["r"] == pytest.approx(0.71, abs=0.005)


def test_havens_missing_codes_are_missing_as_in_the_spss_file():
    assert_frame_equal(lmm.read(FILES / "miss.rds"), lmm.read(FILES / "miss.sav"))


def test_each_known_class_keeps_its_meaning():
    table = lmm.read(FILES / "classes.RData", name="known")
    expected = {
        "long": ["9007199254740993", "9007199254740992", None],
        "short": [-5, None, 1700000000123],
        "day": [pd.Timestamp("2024-02-29"), None, pd.Timestamp("1969-12-31")],
        "moment": [pd.Timestamp("2024-02-29 11:00Z"), None, pd.Timestamp("2024-07-01 10:00Z")],
        "wait": [1.5, None, 3],
        "truth": [True, None, False],
        "count": [1, 2, 3],
        "ranged": [20, None, 35],
        "coded": ["male", None, "female"],
        "tagged": ["yes", None, "no"],
        "z": [-1, 0, 1],
        "pair.1": [1, 2, 3],
        "pair.2": [4, 5, 6],
        "named": ["a", "b", "c"],
    }
    assert {name: listed(column) for name, column in table.items()} == expected
    assert lmm.design("count ~ named", table).X["named2"].tolist() == [-1, -1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("odd_class", "'money' has the class 'currency'"),
        ("odd_attribute", "'x' has the attribute 'scale_factor'"),
        ("nested", "'x' has lists"),
    ],
)
def test_what_is_not_understood_is_refused(name, message):
    with pytest.raises(lmm.DataError, match=message):
        lmm.read(FILES / "classes.RData", name=name)


@pytest.mark.parametrize(
    ("file", "column", "first"),
    [
        ("workspace.RData", "y", [1, 2, 3]),
        ("tagged.dta", "q", [1, 2, 3]),
        ("addna.rds", "f", ["a", "<NA>", "b"]),
    ],
)
def test_ordinary_files_are_read(file, column, first):
    assert listed(lmm.read(FILES / file)[column])[:3] == first


def test_unmarked_text_is_read_and_its_encoding_can_be_named():
    assert "didnÕt" in lmm.read(FILES / "latin1.rda").to_numpy()
    assert "didn’t" in lmm.read(FILES / "latin1.rda", encoding="mac_roman").to_numpy()


def test_rs_contrasts_hold_through_filters_saving_and_scripts(tmp_path):
    table = lmm.read(FILES / "contrasts.rds")
    fit = lmm.fit("y ~ a * b", table[table.y > -99], seed=1, cores=1)
    from_lm = [0.03808867, 0.04031495, 1.04789976, 1.68528170]
    assert (abs(fit.fixef().estimate - from_lm) < 0.1 * fit.fixef().est_error).all()
    fit.save(tmp_path / "fit.nc")
    assert_frame_equal(lmm.load(tmp_path / "fit.nc").design.X, fit.design.X)
    assert "-0.5" in fit.script() and "(-0.5, 0.5)" in fit.text(bayes_factors=False)
    assert set(lmm.design("y ~ a", table, contrasts={"a": "treatment"}).X["a2"]) == {0, 1}
    assert set(lmm.design("y ~ factor(a)", table).X.iloc[:, 1]) == {0, 1}  # as in R


def test_contrasts_for_other_levels_are_refused_with_a_remedy_that_works():
    table = lmm.read(FILES / "contrasts.rds")
    table["a"] = np.where(table["a"] == "1", "low", "high")
    with pytest.raises(lmm.DataError, match=r"contrasts=\{'a': 'sum'\}"):
        lmm.design("y ~ a", table)
    assert set(lmm.design("y ~ a", table, contrasts={"a": "sum"}).X["a1"]) == {-1, 1}
