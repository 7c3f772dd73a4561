import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import lmmformula as lmm
from lmmformula.io.sources import as_table

pytestmark = pytest.mark.filterwarnings("error::lmmformula.errors.AnalysisWarning")

COLUMNS = {"cond": ["a", "b"], "rt": [0.5, 0.75]}
AS_SAVED = "data/fetched/as_saved/"


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    return folder


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_frames_and_mappings_give_the_same_table(make):
    assert_frame_equal(as_table(make(COLUMNS)), pd.DataFrame(COLUMNS))


def test_changing_the_table_leaves_the_users_data_alone():
    frame, array = pd.DataFrame(COLUMNS), np.array([0.5, 0.75])
    for data in (frame, {"rt": array}):
        table = as_table(data)
        table.loc[0, "rt"] = 9
        table["new"] = 1
    assert_frame_equal(frame, pd.DataFrame(COLUMNS))
    assert array.tolist() == [0.5, 0.75]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "not NoneType"),
        ({"a": [1, 2], "b": [1]}, "'a' has 2, 'b' has 1"),
        ({"a": pd.Series([1], index=[0]), "b": pd.Series([1], index=[5])}, "different indexes"),
        ("no/such/file.csv", "no file"),
        ("no/such/*.csv", "no file matches"),
        ("file:///no/such/file.csv", "only local files"),
    ],
)
def test_unusable_data_are_refused_with_the_cause(data, cause):
    with pytest.raises(lmm.DataError, match=cause):
        as_table(data)


def test_a_folder_is_stacked_by_column_name_with_one_type_a_column(tmp_path):
    files = {
        "s10.csv": "key,rt\n1,None\n2,None\n",
        "s2.csv": "rt;key\n0,5;f\n",
        "s2.log": "x",
        "._s2.csv": "x",
    }
    expected = {"rt": [0.5, np.nan, np.nan], "key": ["f", "1", "2"], "file": ["s2.csv", "s10.csv", "s10.csv"]}
    assert_frame_equal(lmm.read(save(tmp_path, files)), pd.DataFrame(expected))


def test_files_of_one_name_in_different_folders_stay_apart(tmp_path):
    save(tmp_path, {"s1/run.csv": "rt\n1\n", "s2/run.csv": "rt\n2\n"})
    assert lmm.read(tmp_path / "*" / "run.csv")["file"].tolist() == ["s1/run.csv", "s2/run.csv"]


def test_stacked_factors_keep_their_order(tmp_path):
    for name, levels in [("a", ["low"]), ("b", ["low", "high"])]:
        pd.DataFrame({"dose": pd.Categorical(levels, levels)}).to_parquet(tmp_path / f"{name}.parquet")
    assert lmm.read(tmp_path)["dose"].cat.categories.tolist() == ["low", "high"]


@pytest.mark.parametrize(
    ("second", "remark"),
    [("", "left out"), ("id,rt\n1,2\n", "count twice"), ("id\n3\n", "not every file has rt")],
)
def test_an_odd_file_in_a_folder_is_pointed_out(tmp_path, second, remark):
    with pytest.warns(lmm.AnalysisWarning, match=remark):
        lmm.read(save(tmp_path, {"a.csv": "id,rt\n1,2\n", "b.csv": second}))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"b.csv": "x,y\n1,2\n"}, "no column in common"),
        ({"b.csv": "id,RT\n1,2\n"}, "'rt' in 'a.csv' but 'RT' in 'b.csv'"),
        ({"a.tsv": "id\trt\n1\t2\n"}, "may be copies"),
        ({"b.csv": "id,rt\n1,2\n3,4,5\n6,7\n"}, "b.csv': row 3"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(tmp_path, other, cause):
    with pytest.raises(lmm.DataError, match=cause):
        lmm.read(save(tmp_path, {"a.csv": "id,rt\n1,2\n", **other}))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("jasp_emily_rosa.csv", {}),
        ("jspsych_stroop.csv", {}),
        ("psychopy_depth.csv", {"usecols": range(23)}),
        ("stroop_stand.csv", {}),
        ("lef_flanker.csv", {"sep": ";"}),
        ("sfm_decimal_comma.csv", {"sep": ";", "decimal": ","}),
    ],
)
def test_real_files_read_as_pandas_reads_them_when_told_how(shared, name, options):
    table = lmm.read(shared(AS_SAVED + name))
    expected = pd.read_csv(shared(AS_SAVED + name), **options)
    assert_frame_equal(table, expected.astype(dict.fromkeys(table.select_dtypes("boolean"), "boolean")))


def test_real_psychopy_files_stack(shared):
    folder = shared(AS_SAVED + "psychopy_rdk")
    table, expected = lmm.read(folder), pd.concat(map(pd.read_csv, sorted(folder.iterdir())))
    assert table.groupby("file").size().tolist() == [167] * 4
    np.testing.assert_allclose(table["dots_keyboard_response.rt"], expected["dots_keyboard_response.rt"])
    assert set(table["cue"].dropna()) == {"left", "right", "none"}


def test_real_spss_and_excel_files(shared):
    james = lmm.read(shared(AS_SAVED + "james2015_experiment2.sav"))
    groups = james.groupby("Condition")["Days_One_to_Seven_Number_of_Intrusions"]
    assert james["Condition"].cat.categories[0] == "No-Task Control"
    assert groups.var().mean() == pytest.approx(10.09, abs=0.005)  # the MSE in Crump's lab manual
    stroop = lmm.read(shared(AS_SAVED + "stroopsit_rm.sav"))
    assert_frame_equal(stroop, pd.read_csv(shared(AS_SAVED + "stroop_stand.csv")))
    path = shared(AS_SAVED + "longexp_results.xlsx")
    assert_frame_equal(lmm.read(path), pd.read_excel(path, engine="openpyxl"))


def test_a_header_split_by_unquoted_commas_is_refused(shared):
    with pytest.raises(lmm.DataError, match=r"12 names, but the rows below have 8 cells.*double quotes"):
        lmm.read(shared(AS_SAVED + "jasp_bugs.csv"))
