import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal

import lmmformula as lmm

pytestmark = pytest.mark.filterwarnings("error::lmmformula.errors.AnalysisWarning")

ROWS = [["id", "rt"], ["s1", 1.234], ["s2", 987], ["s3", None]]
DOSES = pd.DataFrame({"dose": pd.Categorical(["high", "low", "high"], ["low", "high"]), "y": [1.5, 2, 3]})


def save_workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path


def test_a_table_is_found_below_a_title_and_beside_notes(tmp_path):
    offset = [["", "Experiment 1"], [], *[[None, *row] for row in ROWS]]
    table = lmm.read(save_workbook(tmp_path / "a.xlsx", notes=[["Run in May"], ["See the log"]], data=offset))
    assert_frame_equal(table, pd.DataFrame(ROWS[1:], columns=ROWS[0]))


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", pilot=ROWS[:2], main=ROWS)
    with pytest.raises(lmm.DataError, match=r"'pilot', 'main'.*sheet="):
        lmm.read(path)
    with pytest.raises(lmm.DataError, match="Did you mean 'main'"):
        lmm.read(path, sheet="mian")
    assert len(lmm.read(path, sheet="main")) == len(lmm.read(path, sheet=3)) == 3


def test_a_merged_label_belongs_to_all_its_rows(tmp_path):
    path = save_workbook(
        tmp_path / "a.xlsx", merge="A2:A3", data=[["id", "y"], ["s1", 1], [None, 2], ["s2", 3]]
    )
    assert lmm.read(path)["id"].tolist() == ["s1", "s1", "s2"]


def test_a_stored_number_beside_a_typed_one_is_not_taken_for_thousands(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", data=[["id", "y"], ["s1", 1.234], ["s2", "2,5"]])
    with pytest.raises(lmm.DataError, match=r"could be 1\.234 or 1234"):
        lmm.read(path)


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_value_labels_make_factors_but_anchors_leave_a_scale_numeric(tmp_path, suffix, write):
    path = tmp_path / f"a.{suffix}"
    codes = pd.DataFrame({"dose": [2, 1, 2, 1, np.nan], "liking": [1, 2, 3, 4, 5], "arm": [1, 2, 3, 1, 2]})
    labels = {
        "dose": {1: "low", 2: "high"},
        "liking": {1: "not at all", 3: "somewhat", 5: "very much"},
        "arm": {1: "drug", 2: "drug"},
    }
    write(codes, path, variable_value_labels=labels)
    table = lmm.read(path)
    assert table["dose"].cat.categories.tolist() == ["low", "high"]
    assert table["dose"].cat.codes.tolist() == [1, 0, 1, 0, -1]
    assert table["liking"].tolist() == [1, 2, 3, 4, 5]
    assert table["arm"].cat.categories.tolist() == ["drug (1)", "drug (2)", "3"]
    assert_frame_equal(lmm.read(path, labels=False), codes, check_dtype=False)


def test_spss_codes_for_no_answer_are_missing_or_warned_of(tmp_path):
    path, ages = tmp_path / "a.sav", pd.DataFrame({"age": [20, 99, 31]})
    labels = {"age": {99: "refused"}}
    pyreadstat.write_sav(ages, path, variable_value_labels=labels, missing_ranges={"age": [99]})
    np.testing.assert_array_equal(lmm.read(path)["age"], [20, np.nan, 31])
    pyreadstat.write_sav(ages, path, variable_value_labels=labels)
    with pytest.warns(lmm.AnalysisWarning, match="99 .'refused'. is not declared missing"):
        lmm.read(path)
    np.testing.assert_array_equal(lmm.read(path, missing=[99])["age"], [20, np.nan, 31])


@pytest.mark.parametrize("write", [rdata.write_rds, lambda path, table: table.to_parquet(path)])
def test_factors_keep_their_order(tmp_path, write):
    write(tmp_path / "a", DOSES)
    assert_frame_equal(lmm.read(tmp_path / "a"), DOSES)


def test_one_of_several_frames_in_a_workspace_must_be_chosen(tmp_path):
    path = tmp_path / "a.RData"
    rdata.write_rda(path, {"pilot": DOSES[:1], "main": DOSES, "seed": 1})
    with pytest.raises(lmm.DataError, match=r"\(pilot, main\).*name="):
        lmm.read(path)
    assert_frame_equal(lmm.read(path, name="main"), DOSES)


def test_a_column_made_by_scale_in_r_is_an_ordinary_column(tmp_path):
    def attribute(name, value, rest):
        return f"1026 1 262153 {len(name)} {name} {value} {rest}"

    # data.frame(z = I(matrix(c(-1, 1)))) in R's text serialisation, without the AsIs class.
    matrix = "526 2 -1 1 " + attribute("dim", "13 2 2 1", "254")
    rows = attribute("row.names", "13 2 NA -2", "254")
    frame = attribute("names", "16 1 262153 1 z", attribute("class", "16 1 262153 10 data.frame", rows))
    (tmp_path / "a.rds").write_text(f"A 2 262144 131840 787 1 {matrix} {frame} ".replace(" ", "\n"))
    assert lmm.read(tmp_path / "a.rds").to_dict("list") == {"z": [-1, 1]}


def test_an_opendocument_sheet(tmp_path):
    cells = [
        'office:value-type="string" office:string-value="rt"',
        'office:value-type="float" office:value="1.5"',
    ]
    rows = "".join(f"<table:table-row><table:table-cell {cell}/></table:table-row>" for cell in cells)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert lmm.read(tmp_path / "a.ods").to_dict("list") == {"rt": [1.5]}
