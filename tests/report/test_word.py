"""Reports and tables in Word and Excel, and three studies taken from their files to Word."""

import zipfile

import docx
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import lmmformula as lmm
from lmmformula.cli.app import main

LABELS = [
    "=1+1",
    "</w:t><w:fldSimple w:instr='DDE'/>",
    "{=SUM(1)}",
    "http://example.org",
    "左向き & 007",
    "a\x07b",
]
TABLE = pd.DataFrame(
    {"@label": pd.Categorical(LABELS * 5, LABELS), "y": np.random.default_rng(1).normal(size=30)}
)


def read(path):
    document = docx.Document(path)
    tables = [[[cell.text for cell in row.cells] for row in table.rows] for table in document.tables]
    return [paragraph.text for paragraph in document.paragraphs], tables, len(document.inline_shapes)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    assert not stop.value.code


def test_a_word_report_has_what_the_page_has(tmp_path, read_page):
    result = lmm.ttest("y", data=TABLE.assign(y=TABLE.y - 1))
    paragraphs, tables, figures = read(result.report(tmp_path / "out.docx"))
    page = read_page(result.report(tmp_path / "out.html"))
    assert result.text() in paragraphs
    assert page.script.rstrip() in paragraphs
    assert tables == [table.cells() for table in result.tables().values()]
    assert figures == len(page.images)
    italics = {
        run.text for x in docx.Document(tmp_path / "out.docx").paragraphs for run in x.runs if run.italic
    }
    assert {"M", "SD", "t", "Note."} <= italics


def test_users_text_stays_text_in_word(tmp_path):
    path = lmm.describe("y ~ `@label`", TABLE).report(tmp_path / "out.docx", title=LABELS[1])
    paragraphs, tables, _ = read(path)
    assert paragraphs[0] == LABELS[1]
    assert [row[0] for row in tables[-1][1:]] == [*LABELS[:-1], "a b"]
    with zipfile.ZipFile(path) as archive:
        body = archive.read("word/document.xml").decode()
        assert not any(tag in body for tag in ("<w:fldSimple", "<w:instrText", "<w:hyperlink"))
        assert b"External" not in archive.read("word/_rels/document.xml.rels")


def test_excel_gets_text_as_text_and_every_digit(tmp_path):
    data = TABLE.head(5).assign(n=range(5), y=[1 / 3, np.nan, np.inf, -2e-12, 5.0])
    book = openpyxl.load_workbook(lmm.table(data, "=title", "+note").save(tmp_path / "t.xlsx"))
    head, *rows = book.worksheets[0].values
    assert head == ("@label", "y", "n")
    assert [row[0] for row in rows] == LABELS[:5]
    assert [row[1] for row in rows] == [pytest.approx(1 / 3, rel=1e-15), None, "inf", -2e-12, 5]
    cells = [cell for sheet in book for row in sheet.rows for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert not any(cell.hyperlink for cell in cells)


@pytest.mark.parametrize(("name", "opened"), [("t.docx", docx.Document), ("t.xlsx", openpyxl.load_workbook)])
def test_a_file_that_somebody_has_edited_is_never_replaced(name, opened, tmp_path):
    table, path = lmm.table(TABLE.head(2)), tmp_path / name
    table.save(table.save(path))
    document = opened(path)
    if name == "t.docx":
        document.core_properties.last_modified_by = "a user"
    else:
        document.properties.lastModifiedBy = "a user"
    document.save(path)
    edited = path.read_bytes()
    with pytest.raises(lmm.Error, match="that work would be lost"):
        table.save(path)
    assert path.read_bytes() == edited


def test_a_mixed_anova_goes_from_a_wide_spss_file_to_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, group = np.random.default_rng(2), np.repeat([1, 2], 12)
    scores = rng.normal(20, 4, (24, 1)) + rng.normal(0, 2, (24, 2)) - np.outer(group == 2, [0, 6])
    wide = pd.DataFrame(scores, columns=["pre", "post"]).assign(group=group)
    pyreadstat.write_sav(wide, "trial.sav", variable_value_labels={"group": {1: "waitlist", 2: "therapy"}})
    long = lmm.from_wide("trial.sav", ["pre", "post"], within="time", response="mood")
    lmm.anova("mood ~ time * group", long).report("script.docx", pairs="time", by="group")
    cells = ["--within", "time", "--cell", "pre", "--cell", "post"]
    run(
        "anova",
        "trial.sav",
        "mood ~ time * group",
        *cells,
        "--pairs",
        "time",
        "--by",
        "group",
        "--report",
        "line.docx",
    )
    paragraphs, tables, _ = read("line.docx")
    assert tables == read("script.docx")[1]
    drop = (wide.pre - wide.post)[12:].mean()
    assert any(f"For therapy, the mean was {drop:.2f} higher for pre than for post" in x for x in paragraphs)


def test_a_questionnaire_goes_from_items_to_a_hierarchical_regression_in_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(3)
    items = (3 + rng.normal(size=(80, 1)) + rng.normal(0, 0.6, (80, 4))).round().clip(1, 5)
    survey = pd.DataFrame(items, columns=["a1", "a2", "a3", "a4"]).assign(
        a2=6 - items[:, 1], age=rng.integers(18, 70, 80)
    )
    survey.assign(sleep=rng.normal(9 - items.mean(axis=1))).to_csv(
        "survey.csv", index=False, sep=";", decimal=","
    )
    scored = lmm.add_scores("survey.csv", {"worry": "a1:a4"}, reverse="a2")
    lmm.regression("sleep ~ worry", scored, null="age").report("script.docx")
    run("scores", "survey.csv", "scored.csv", "--scale", "worry=a1:a4", "--reverse", "a2")
    run("regression", "scored.csv", "sleep ~ worry", "--null", "age", "--report", "line.docx")
    assert read("line.docx")[1] == read("script.docx")[1]
    head, *rows = read(
        lmm.correlation(["age", "worry", "sleep"], data=scored).tables()["matrix"].save("r.docx")
    )[1][0]
    assert head == ["Variable", "n", "M", "SD", "1", "2"]
    assert rows[2][-1] == f"{scored.worry.corr(scored.sleep):.2f}***".replace("0.", ".")


def test_a_crossed_experiment_goes_from_trials_to_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, (person, word) = np.random.default_rng(4), np.indices((14, 12)).reshape(2, -1)
    primed = (person + word) % 2
    rt = rng.normal(600 + rng.normal(0, 40, 14)[person] + rng.normal(0, 20, 12)[word] - 40 * primed, 30)
    pd.DataFrame(
        {"subject": person, "item": word, "prime": np.where(primed, "related", "neutral"), "rt": rt}
    ).to_csv("rt.csv", index=False)
    formula = "rt ~ prime + (prime | subject) + (prime | item)"
    run("fit", "rt.csv", formula, "--seed", "1", "--cores", "1", "--means", "prime", "--report", "line.docx")
    paragraphs, tables, _ = read("line.docx")
    assert tables == read(lmm.fit(formula, "rt.csv", seed=1, cores=1).report("script.docx", means="prime"))[1]
    assert any("14 participants" in x and "12 items" in x for x in paragraphs)
