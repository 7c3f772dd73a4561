"""What experiment software writes, also after a spreadsheet or Windows has saved it again."""

import csv
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.io import savemat

import lmmformula as lmm
from lmmformula.io import records

pytestmark = pytest.mark.filterwarnings("error")

TRIALS = [
    {"trial_type": "survey", "rt": 3021, "response": {"age": "23", "hand": "left"}},
    {"trial_type": "key", "rt": 512.5, "response": "f", "correct": True},
    {"trial_type": "key", "rt": None, "response": None, "correct": False},
]
IBEX = """#
# Results on Mon, 01 Jan 2024 10:00:00 GMT
#
# Columns below this comment are as follows:
# 1. Results reception time.
# 2. Label.
# 3. Value.
# 4. Comments.
1704103200,consent,yes%2C gladly,NULL
# 4. RT.
# 5. Comments.
1704103200,trial,"a" word,512.5,NULL
1704103200,trial,b,NULL,NULL
# 4. Comments.
1704103200,end,NULL,bye
"""
EPRIME = """*** Header Start ***
LevelName: Session
LevelName: Block
LevelName: Trial
Subject: 7
SessionTime: 10:15:00
*** Header End ***
"""
for block, times in (("sit", (512, 634)), ("stand", (498,))):
    for time in times:
        EPRIME += f"\t\tLevel: 3\n\t\t*** LogFrame Start ***\n\t\tProcedure: Trial\n\t\tTarget.RT: {time}\n"
        EPRIME += "\t\tTarget.RESP: \n\t\t*** LogFrame End ***\n"
    EPRIME += f"\tLevel: 2\n\t*** LogFrame Start ***\n\tProcedure: Part\n\tPosture: {block}\n"
    EPRIME += "\t*** LogFrame End ***\n"
EPRIME += "Level: 1\n*** LogFrame Start ***\nSubject: 7\nAge: 31\n*** LogFrame End ***\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return lmm.read(tmp_path / name, **options)

    return read


def listed(table, *names):
    return [table[name].astype(object).where(table[name].notna(), None).tolist() for name in names]


def test_jspsychs_trials_are_rows_with_nested_answers_as_columns(read):
    assert listed(read(json.dumps(TRIALS)), "rt", "response", "response.age", "correct") == [
        [3021, 512.5, None],
        [None, "f", None],
        [23, None, None],
        [None, True, False],
    ]


@pytest.mark.parametrize(
    ("text", "extra"),
    [
        (json.dumps(TRIALS) * 2, {"submission": [1, 1, 1, 2, 2, 2]}),
        (json.dumps([TRIALS, [], TRIALS]), {"submission": [1, 1, 1, 3, 3, 3]}),
        (json.dumps({"id": "s1", "trials": TRIALS * 2}), {"id": ["s1"] * 6}),
        (json.dumps([{"id": x, "data": TRIALS} for x in "ab"]), {"id": [*"aaabbb"]}),
        ("\n".join(map(json.dumps, TRIALS * 2)), {}),
    ],
)
def test_other_wrappings_hold_the_same_trials(read, text, extra):
    table, plain = read(text), read(json.dumps(TRIALS * 2))
    assert_frame_equal(table[plain.columns], plain)
    assert listed(table, *extra) == list(extra.values())


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_jsons_numbers_come_back_exactly(read, numbers):
    assert read(json.dumps([{"x": x} for x in numbers])).x.tolist() == numbers
    assert read(json.dumps({"x": numbers})).x.tolist() == numbers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(TRIALS)[:-20], "cut short or damaged at line 1"),
        (json.dumps({"a": TRIALS, "b": TRIALS}), "name='a'"),
        (pd.DataFrame({"x": [1, 2]}).to_json(), "neither a list of trials"),
        ('[{"a":' * 50_000, "nested more than"),
        ('[{"a":' + '{"a":' * 30 + "1" + "}" * 31 + "]", "nested more than"),
        (json.dumps([{f"k{i}": 1} for i in range(6000)]), "5,000 columns"),
    ],
    ids=range(6),
)
def test_other_json_is_refused_with_its_cause(read, text, message):
    with pytest.raises(lmm.DataError, match=message):
        read(text)


@pytest.mark.parametrize("limit", ["MAX_TEXT_BYTES", "MAX_VALUES", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
@pytest.mark.parametrize("text", [json.dumps(TRIALS), IBEX, EPRIME], ids=["json", "ibex", "eprime"])
def test_each_limit_holds(read, monkeypatch, text, limit):
    monkeypatch.setattr(records, limit, 3)
    with pytest.raises(lmm.DataError, match="limit of"):
        read(text)


def test_pcibex_names_each_row_by_the_comments_above_it(read):
    assert listed(read(IBEX), "Value", "RT", "Comments") == [
        ["yes, gladly", '"a" word', "b", None],
        [None, 512.5, None, None],
        [None, None, None, "bye"],
    ]


def test_ibex_cycles_through_a_group_of_lines(read):
    lines = ["# The lines below this comment are in groups of 2.", "# Line 1:", "#     Col. 1: Time."]
    lines += ["#     Col. 2: Sentence.", "# Line 2:", "#     Col. 1: Time.", "#     Col. 2: Answer."]
    table = read("\n".join([*lines, "1,Dogs bark,", "1,7", "2,Cats purr", "2,5"]))
    assert listed(table, "Sentence", "Answer") == [["Dogs bark", None, "Cats purr", None], [None, 7, None, 5]]


@pytest.mark.parametrize("separator", ",;\t")
def test_pcibex_saved_again_by_a_spreadsheet(read, separator):
    rows = [(line.split(",") + [""] * 5)[:5] for line in IBEX.splitlines()]
    csv.writer(saved := io.StringIO(), delimiter=separator).writerows(rows)
    text = saved.getvalue().replace("512.5", "512,5") if separator == ";" else saved.getvalue()
    assert_frame_equal(read(text), read(IBEX))


def test_an_eprime_trial_inherits_from_its_block_and_session(read):
    names = ("Target.RT", "Posture", "Procedure[Block]", "Procedure[Trial]", "Age", "SessionTime")
    assert listed(read(EPRIME), *names) == [
        [512, 634, 498],
        ["sit", "sit", "stand"],
        *([x] * 3 for x in ("Part", "Trial", 31, "10:15:00")),
    ]


def test_an_aborted_eprime_run_keeps_its_whole_trials(read):
    with pytest.warns(lmm.AnalysisWarning, match="stops within the frame"):
        table = read(EPRIME[: EPRIME.index("Posture: stand")])
    assert listed(table, "Target.RT", "Posture") == [[512, 634, 498], ["sit", "sit", None]]


@pytest.mark.parametrize("text", [json.dumps(TRIALS, indent=1), IBEX, EPRIME], ids=["json", "ibex", "eprime"])
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-16", "\r\n"), ("utf-8-sig", "\r\n"), ("utf-16-le", "\r")]
)
def test_encodings_and_line_ends_change_nothing(read, text, encoding, end):
    assert_frame_equal(read((end + text.replace("\n", end)).encode(encoding)), read(text))


@pytest.mark.parametrize(
    "above",
    ["", "C:\\study\\task.emrg2\r", "STRING\tINTEGER\tINTEGER\rEXPNAME\tSUBJECT\tVARIABLE\r1\t1\t3\r"],
)
def test_edataaids_exports(read, above):
    table = read(above + "ExperimentName\tSubject\tTarget.RT\rcue\t7\t512\rcue\t7\tNULL\rcue\t7\t634\r")
    assert listed(table, "Subject", "Target.RT") == [[7, 7, 7], [512, None, 634]]


def test_the_remedies_for_several_rows_of_headings_work(read):
    text = "A,B\nfirst,second\nid,rt\n" + "".join(f"{k},{500 + k}\n" for k in range(12))
    with pytest.raises(lmm.DataError, match=r"skip=\[2, 3\].*header=3"):
        read(text)
    assert read(text, skip=[2, 3]).B.sum() == read(text, header=3).rt.sum() == 6066


def test_qualtrics_questions_are_never_a_respondent(read):
    answers = "".join(f"R_{k},{['Agree', 'Disagree'][k % 2]}\n" for k in range(6))
    assert len(read("ResponseId,Q1\nResponse ID,I like parties\n" + answers)) == 6
    for question in ("I often like parties", "Party?"):
        with pytest.raises(lmm.DataError, match=r"Qualtrics.*skip=\[2\]"):
            read(text := f"who,Q1\nYour code,{question}\n{answers}")
        assert len(read(text, skip=[2])) == 6
    assert len(read("item,Q1\nIs it red?,Agree\nIs it blue?,Agree\n" + answers)) == 8


def test_gorillas_end_marks_are_left_out_even_between_joined_files(read):
    part = "Event Index,Zone Type,Reaction Time\n1,,\n2,response,512\nEND OF FILE\n"
    assert listed(read(part * 2), "Event Index", "Reaction Time") == [[1, 2, 1, 2], [None, 512, None, 512]]


def test_psychopys_lists_of_one_item_are_their_value(read):
    text = "keys,rt\n['f'],[0.52]\nNone,\n[u'j'],[np.float64(0.61)]\n[],[]\nf,0.7\n"
    assert listed(read(text), "keys", "rt") == [["f", None, "j", None, "f"], [0.52, None, 0.61, None, 0.7]]
    assert lmm.design("rt ~ 1", {"rt": ["[0.52]", "[]", "[0.61]"]}).response.tolist() == [0.52, 0.61]


def test_longer_lists_get_a_call_that_works(read):
    table = read("""keys,resp.rt\n['f'],[0.52]\n"['f', 'j']","[0.61, 0.9]"\n[],[]\n['j'],[0.4]\n""")
    with pytest.raises(lmm.DataError, match=r"lists such as \[0.61, 0.9\].*row 3 of.*first\(resp.rt\)"):
        lmm.design("resp.rt ~ 1", table)
    design = lmm.design("first(resp.rt) ~ last(keys)", table)
    assert design.response.tolist() == [0.52, 0.61, 0.4] and design.X.iloc[:, 1].tolist() == [0, 1, 1]


def matlab(variables, **options):
    savemat(content := io.BytesIO(), variables, **options)
    return content.getvalue()


@pytest.mark.parametrize("compressed", [False, True])
def test_matlabs_columns_alone_or_in_a_struct(read, compressed):
    columns = {"rt": [[0.5], [np.nan], [0.7]], "key": np.array(["f", "space", "f"], object)}
    array = np.array([(0.5, "f"), (np.empty(0), "space"), (0.7, "f")], [("rt", object), ("key", object)])
    for variables in (columns, {"data": columns}, {"trial": array}):
        table = read(matlab(variables | {"subject": 7}, do_compression=compressed))
        assert listed(table, "rt", "key", "subject") == [[0.5, None, 0.7], ["f", "space", "f"], [7, 7, 7]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (matlab({"data": np.ones((5, 3))}), "MATLAB file holds the 5 × 3 matrix"),
        (matlab({"a": [1, 2], "b": [1, 2, 3]}), "MATLAB file holds vectors of different lengths"),
        (matlab({"a": [1j, 2]}), "MATLAB file holds 'a'"),
        (matlab({"a": [1.5, 2]}, format="4"), "MATLAB file of version 4"),
        (b"MATLAB 7.3 MAT-file" + bytes(600), "MATLAB file of version 7.3"),
        (pickle.dumps({"a": 1}), "psydat"),
        (b"%PDF-1.4", "PDF"),
        (b"SQLite format 3\0", "SQLite"),
        (b"<!DOCTYPE html><table>", "web page"),
        (b"1.2345 \tEXP \tCreated window", "PsychoPy log"),
    ],
    ids=range(10),
)
def test_other_files_are_refused_by_name(read, content, message):
    with pytest.raises(lmm.DataError, match=message):
        read(content, "data.mat")


def test_documents_and_eprimes_binary_files_are_refused_by_name(read):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.writestr("[Content_Types].xml", "")
    with pytest.raises(lmm.DataError, match="Word document"):
        read(content.getvalue())
    with pytest.raises(lmm.DataError, match="E-DataAid"):
        read(b"\xd0\xcf\x11\xe0" + bytes(600), "task.edat3")


def test_a_folders_json_counts_only_where_it_has_no_other_data(tmp_path):
    for name, trials in (("s1", TRIALS), ("s2", TRIALS[::-1])):
        (tmp_path / f"{name}.json").write_text(json.dumps(trials))
    assert len(lmm.read(tmp_path)) == 6
    (tmp_path / "s1.csv").write_text("rt\n1\n2\n")
    with pytest.warns(lmm.AnalysisWarning, match=r"left out.*s2\.json"):
        assert len(lmm.read(tmp_path)) == 2


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("x,y\n1,2\n2,oops\n3,4\n4,5\n", 3),
        ("Title\n\nx,y\n1,2\n\n2,oops\n3,4\n4,5\n", 6),
        ('x,y,note\n1,2,"two\nlines"\n2,oops,a\n3,4,b\n4,5,c\n', 3),
    ],
)
def test_a_bad_cell_is_named_by_its_row_in_a_spreadsheet(tmp_path, text, row):
    (path := tmp_path / "d.csv").write_text(text)
    for call in (lmm.design, lmm.fit, lmm.regression):
        with pytest.raises(lmm.DataError, match=rf"\(row {row} of 'd.csv'\)"):
            call("y ~ x", path)
    with pytest.raises(lmm.DataError, match=r"\(index 1\)"):
        lmm.design("y ~ x", lmm.read(path).assign(x=[4, 3, 2, 1]))
