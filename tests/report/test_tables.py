import csv
import html
import io
import re

import markdown
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lmmformula as lmm

HOSTILE = ["<script>", "=1+1", "$x_1$", 'a"b', "a|b", r"\input{x}", "50% & #1", "*a* _b_ `c`", "[1](x)", "左"]


def labelled(names):
    return lmm.table(pd.DataFrame({"estimate": -1.5}, index=pd.Index(names, name=names[0])))


def markdown_cells(table):
    page = markdown.markdown(table.to_markdown(), extensions=["tables"])
    return re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", page)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab_*`|\\<>&$[]()#~^!;", min_size=1, max_size=8) | st.sampled_from(HOSTILE))
def test_any_label_comes_back_from_a_markdown_renderer_as_plain_text(label):
    cells = markdown_cells(labelled([label]))
    assert len(cells) == 4
    assert "<" not in cells[2]
    assert html.unescape(cells[2]) == label


def test_latex_has_no_command_or_mathematics_from_a_label():
    rows = labelled(HOSTILE).to_latex().partition("\\midrule\n")[2].splitlines()
    assert [row.rpartition(" & ")[0] for row in rows[:9]] == [
        r"\textless{}script\textgreater{}",
        "=1+1",
        r"\$x\_1\$",
        r"a\texttt{\char34}b",
        r"a\textbar{}b",
        r"\textbackslash{}input\{x\}",
        r"50\% \& \#1",
        r"{*}a{*} \_b\_ \textasciigrave{}c\textasciigrave{}",
        "{[}1{]}(x)",
    ]
    assert rows[0].endswith(r"& $-$1.50 \\")


def test_our_own_symbols_reach_latex_as_ascii():
    latex = lmm.ttest_from_stats(50, 2000, alternative="greater").tables()["test"].to_latex()
    assert latex.isascii()
    assert "BF$_{+0}$" in latex
    assert "10$^{350}$" in latex


def test_a_spreadsheet_gets_no_formula_and_keeps_negative_numbers():
    names = ["=1+1", "+a", "-a", "@SUM(A1)", "\t=1", "＝1", "x;=1+1", "-1", 'a"b', "a,b"]
    rows = list(csv.reader(io.StringIO(labelled(names).to_csv())))
    assert rows[0] == ["'=1+1", "estimate"]
    assert [row[0] for row in rows[1:]] == [
        *["'=1+1", "'+a", "'-a", "'@SUM(A1)", "'\t'=1", "'＝1", "x;'=1+1"],
        *["-1", 'a"b', "a,b"],
    ]
    assert {row[1] for row in rows[1:]} == {"-1.5"}


def test_csv_keeps_every_digit_and_the_others_round_to_the_rows_error(tmp_path):
    frame = pd.DataFrame({"estimate": [0.00612345, 745.123, 3e-12], "est_error": [0.000345, 31.0, 1e-12]})
    table = lmm.table(frame)
    saved = pd.read_csv(table.save(tmp_path / "t.csv"))
    pd.testing.assert_frame_equal(saved, frame, check_exact=True)
    assert table.cells()[1:] == [["0.00612", "0.00034"], ["745.12", "31.00"], ["3.000e-12", "1.000e-12"]]


def test_a_bayes_factor_beyond_the_largest_float_is_written_from_its_log():
    table = lmm.table(pd.DataFrame({"log_bf10": [806.28], "bf10": [np.inf]}))
    assert table.cells()[1] == ["806.28", "1.46 × 10³⁵⁰"]


def test_a_table_is_never_saved_over_its_data_or_in_an_unknown_format(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(content := "y\n1\n2\n4\n")
    table = lmm.ttest("y", data=lmm.read(path)).tables()["test"]
    with pytest.raises(lmm.Error, match="would overwrite the input"):
        table.save(path)
    with pytest.raises(lmm.Error, match=r"\.md, \.tex or \.csv"):
        table.save(tmp_path / "t.doc")
    assert path.read_text() == content
    assert list(tmp_path.iterdir()) == [path]
