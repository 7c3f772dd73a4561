import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import lmmformula as lmm
from lmmformula.io import records

JASP = """
CREATE TABLE DataSets (id, emptyValuesJson);
INSERT INTO DataSets VALUES (1, '{"custom": true, "strings": ["NA", "-99"]}');
CREATE TABLE Filters (id);
INSERT INTO Filters VALUES (1);
CREATE TABLE Columns (id, name, columnType, emptyValuesJson, colIdx);
INSERT INTO Columns VALUES (1, 'age', 'scale', NULL, 0), (2, 'dose', 'ordinal', NULL, 1),
    (3, 'site', 'nominal', '{"custom": true, "strings": ["?"]}', 2);
CREATE TABLE Labels (id, columnId, value, originalValueJson, label, ordering);
INSERT INTO Labels VALUES (1, 2, 1, '1', 'high', 1), (2, 2, 2, '2', 'low', 0), (3, 2, 3, '-99', '-99', 2),
    (4, 3, 1, '"NA"', 'NA', 0), (5, 3, 2, '"?"', '?', 1), (6, 3, 3, '"EU"', '', 2);
CREATE TABLE DataSet_1 (rowNumber, Filter_1, Column_1_DBL, Column_1_INT, Column_2_DBL, Column_2_INT,
    Column_3_DBL, Column_3_INT);
INSERT INTO DataSet_1 VALUES (1, 1, 20, -1, 1, 1, NULL, 1), (2, 0, -99, -1, 2, 2, NULL, 2),
    (3, 1, 'NaN', -2147483648, -99, 3, NULL, 3);
"""
FIELDS = [
    {"name": "F", "type": "integer", "columnType": "Filter", "active": True},
    {"name": "age", "type": "number", "measureType": "Continuous", "missingValues": ["< 0"]},
    {"name": "dose", "type": "integer", "measureType": "Ordinal", "missingValues": ["== 'refused'"]},
    {"name": "id", "type": "string", "measureType": "ID"},
]
LABELS = {"dose": {"labels": [[2, "low", "2", False], [1, "high", "1", False], [9, "refused", "9", False]]}}


def archive(path, parts):
    with zipfile.ZipFile(path, "w") as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return path


def jasp(folder, script=JASP):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(script)
        return archive(folder / "a.jasp", {"internal.sqlite": database.serialize(), "analyses.json": "{}"})


def jamovi(folder, version="1.0.2"):
    columns = [([1, 0, 1], "<i4"), ([20, -99, np.nan], "<f8"), ([1, 2, 9], "<i4"), ([0, 3, -(2**31)], "<i4")]
    parts = {
        "meta": f"Data-Archive-Version: {version}\n",
        "metadata.json": json.dumps({"dataSet": {"rowCount": 3, "fields": FIELDS}}),
        "xdata.json": json.dumps(LABELS),
        "data.bin": b"".join(np.array(*column).tobytes() for column in columns),
        "strings.bin": b"s1\0s2\0",
    }
    return archive(folder / "a.omv", parts)


@pytest.mark.parametrize(("make", "last"), [(jasp, ["NA", "", "EU"]), (jamovi, ["s1", "s2", ""])])
def test_labels_missing_codes_and_filters(tmp_path, make, last):
    with pytest.warns(lmm.AnalysisWarning, match='hides 1 of 3 rows.*exclude="!filter"'):
        table = lmm.read(make(tmp_path))
    assert table.age.fillna(0).tolist() == [20, 0, 0]
    assert list(table.dose.cat.categories) == ["low", "high"] and table.dose.cat.ordered
    assert table.dose.cat.codes.tolist() == [1, 0, -1]
    assert table.iloc[:, 2].astype(object).fillna("").tolist() == last
    assert lmm.design("age ~ 1", table, exclude="!filter").removed["!filter"] == 1


def test_other_layouts_are_named(tmp_path):
    with pytest.raises(lmm.DataError, match=r"jamovi.*layout is 2\.0"):
        lmm.read(jamovi(tmp_path, "2.0"))
    with pytest.raises(lmm.DataError, match=r"JASP.*before version 0\.18"):
        lmm.read(archive(tmp_path / "old.jasp", {"analyses.json": "", "data.bin": "", "metadata.json": ""}))
    endless = "CREATE VIEW DataSets AS WITH RECURSIVE r(id) AS (SELECT 1 UNION ALL SELECT id FROM r) "
    with pytest.raises(lmm.DataError, match="JASP"):
        lmm.read(jasp(tmp_path, endless + "SELECT id, '' AS emptyValuesJson FROM r"))


@pytest.mark.parametrize("make", [jasp, jamovi])
def test_the_limit_on_cells_holds(tmp_path, monkeypatch, make):
    monkeypatch.setattr(records, "MAX_CELLS", 5)
    with pytest.raises(lmm.DataError, match="limit of 5 cells"):
        lmm.read(make(tmp_path))


def test_the_programs_own_examples(shared):
    exported = lmm.read(shared("data/jasp/Album_Sales.csv")).to_numpy(float)
    assert lmm.read(shared("data/jasp/Album_Sales.jasp")).to_numpy() == pytest.approx(exported)
    teeth = lmm.read(shared("data/jasp/ToothGrowth.omv"))
    means = teeth.groupby("supp")["len"].mean().round(2).to_frame()
    assert_frame_equal(means, means.assign(len=[20.66, 16.96]))  # as R's ToothGrowth has them
