import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import lmmformula as lmm
from lmmformula.io import unpacking

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "id,cond,rt\ns1,a,512.5\ns1,b,1630.25\ns2,a,498\ns2,b,701.5\n"
EXPECTED = pd.DataFrame(
    {"id": ["s1", "s1", "s2", "s2"], "cond": ["a", "b", "a", "b"], "rt": [512.5, 1630.25, 498, 701.5]}
)
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, file="data.csv", **options):
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return lmm.read(tmp_path / file, **options)

    return save_and_read


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


SAME_TABLE = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": 'id,cond,rt\ns1,a,"512,5"\ns1,b,"1630,25"\ns2,a,498\ns2,b,"701,5"\n',
    "thousands commas": CLEAN.replace("1630.25", '"1,630.25"'),
    "thousands points": GERMAN.replace("1630", "1.630"),
    "thousands spaces": GERMAN.replace("1630", "1\u00a0630"),
    "full-width digits": CLEAN.replace("498", "４９８"),
    "separator line": "sep=;\n" + GERMAN,
    "spaces around cells": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace(",a,", ', "a" ,'),
    "title": "Experiment 1\n\n" + CLEAN,
    "padded title": "Experiment 1,,\n,,\n" + CLEAN,
    "title with commas": "Experiment 1, run 2, March\n\n" + CLEAN,
    "title with commas above semicolons": "Experiment 1, run 2\n" + GERMAN,
    "export details": "Exported,2024\nObserver,12\n" + CLEAN,
    "group names": "Design,,Outcome\n" + CLEAN,
    "empty rows": CLEAN.replace("s2,a", "\n  \n,,\ns2,a") + ",,\n\n",
    "row of dashes": f"{HEADER}\n,,-\n{BODY}",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header only": HEADER + ",\n" + BODY,
    "footer": CLEAN + "\nExported by the lab\n",
    "padded footer": CLEAN + "Note: times in ms,,\n",
    "repeated header": CLEAN.replace("s2,a", f"\ufeff{HEADER}\ns2,a"),
    "qualtrics": f'{HEADER}\nWho?,Which?,How long?\n"{{""ImportId"":""a""}}",b,c\n{BODY}',
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped("data.csv", "__MACOSX/._data.csv"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_as_people_save_it_gives_the_clean_table(read, form):
    assert_frame_equal(read(SAME_TABLE[form]), EXPECTED)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp932", ["一致", "不一致"]),
        ("cp932", ["男", "女"]),
        ("cp1252", ["grün", "weiß"]),
        ("utf-16", ["да", "é"]),
    ],
)
def test_labels_survive_their_encoding(read, encoding, labels):
    text = CLEAN.replace(",a,", f",{labels[0]},").replace(",b,", f",{labels[1]},")
    assert read(text.encode(encoding))["cond"].tolist() == labels * 2


@pytest.mark.parametrize(
    ("content", "cause", "options"),
    [
        (f"{HEADER}\n,,ms\n{BODY}", r"row 2 .* units .*skip=\[2\]", {"skip": [2]}),
        (f"who,what,outcome\n{CLEAN}", "row 2 .*header=2", {"header": 2}),
        (CLEAN + "Total,,9\n", r"row 6 is labelled 'Total'.*skip=\[6\]", {"skip": [6]}),
        (CLEAN + ",,835.56\n", "row 6 holds the totals or means", {"skip": [6]}),
        (CLEAN + "s3,a,51,5\n", "row 6 has 4 cells", {"skip": [6]}),
        (CLEAN.replace("s2,a", "s9,400\ns2,a"), "row 4 has 2 cells", {"skip": [4]}),
    ],
)
def test_a_doubtful_row_is_named_with_the_option_that_settles_it(read, content, cause, options):
    with pytest.raises(lmm.DataError, match=cause):
        read(content)
    assert_frame_equal(read(content, **options), EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (BODY, "row 1 .* looks like data"),
        ('id,rt,cond\n1,2,"a\n2,3,b\n3,4,a\n', "quotation mark .* row 2"),
        ("id,rt\n1,512,3\n2,498,1\n3,501,7\n", "row 2 has 3 cells"),
        (CLEAN + "cond,id,rt\na,s3,400\n", "row 6 repeats the column names in another order"),
        ('[{"rt": 1}', "JSON"),
        (bytes(range(1, 32)) * 9, "not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be decompressed"),
        (zipped("a.csv", "b.csv"), "holds 2 files"),
        (b"$FL2 and nothing more", "SPSS data but cannot be read"),
        (CLEAN.replace(",a,", ",grün,").encode() + "s3,grün,1\n".encode("cp1252"), "encoding="),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(lmm.DataError, match=f"data.csv': .*{cause}"):
        read(content)


def test_a_file_past_the_limit_is_refused_while_it_is_decompressed(read, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 1000)
    with pytest.raises(lmm.DataError, match="limit"):
        read(gzip.compress(CLEAN.encode() * 100))


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_a_mark_that_may_separate_thousands_must_be_named(read, mark, other):
    content = f"id;rt\n1;987\n2;1{mark}234\n"
    with pytest.raises(lmm.DataError, match=r"could be 1\.234 or 1234"):
        read(content)
    assert read(content, decimal=mark)["rt"].tolist() == [987, 1.234]
    assert read(content, decimal=other)["rt"].tolist() == [987, 1234]


def test_other_columns_settle_a_doubtful_mark(read):
    assert read("x;rt\n0,5;1,234\n1,5;2,345\n")["rt"].tolist() == [1.234, 2.345]
    assert read("x;rt\n1.000,5;1.234\n1,5;2.345\n")["rt"].tolist() == [1234, 2345]
    assert read('x,rt\n0.5,"1,234"\n1.5,987\n')["rt"].tolist() == [1234, 987]


def test_lists_of_choices_are_not_decimal_numbers(read):
    assert read('x,chosen\n0.5,"1,2"\n1.5,"2,3"\n2.5,1\n')["chosen"].tolist() == ["1,2", "2,3", "1"]


def test_a_single_column_may_have_decimal_commas_or_spaces(read):
    assert read("rt\n1,5\n2,25\n3\n")["rt"].tolist() == [1.5, 2.25, 3]
    assert read("first answer\nvery good\nvery bad\n")["first answer"].tolist() == ["very good", "very bad"]


def test_words_for_nothing_are_labels_among_labels_and_missing_among_numbers(read):
    table = read("cue,rt\nNone,None\nnull,0.5\nleft,n/a\nright,.\n")
    assert table["cue"].tolist() == ["None", "null", "left", "right"]
    np.testing.assert_array_equal(table["rt"], [np.nan, 0.5, np.nan, np.nan])


def test_none_beside_a_few_counts_may_be_a_condition(read):
    content = "load,rt\n12,1.5\nnone,2.5\n4,3.5\n,4.5\n"
    with pytest.warns(lmm.AnalysisWarning, match="'none' in 'load' is read as missing"):
        np.testing.assert_array_equal(read(content)["load"], [12, np.nan, 4, np.nan])
    load = read(content, missing=[])["load"]
    assert (load.cat.categories.tolist(), load.cat.codes.tolist()) == (["none", "4", "12"], [2, 0, 1, -1])


def test_na_among_labels_is_never_settled_silently_unless_quotes_settle_it(read):
    assert read('"affect","y"\n"PA",1\nNA,2\n')["affect"].isna().tolist() == [False, True]
    with pytest.warns(lmm.AnalysisWarning, match="read as a level"):
        assert read("affect,y\nPA,1\nNA,2\n")["affect"].tolist() == ["PA", "NA"]
    content = "affect,y\nPA,NA\nNA,2\n"
    with pytest.warns(lmm.AnalysisWarning, match="read as missing"):
        assert read(content)["affect"].isna().tolist() == [False, True]
    assert read(content, missing=[])["affect"].tolist() == ["PA", "NA"]


def test_quotes_tell_the_level_na_from_a_missing_label(read):
    with pytest.warns(lmm.AnalysisWarning, match="read as a level"):
        table = read('"affect","y"\n"PA",NA\n"NA",2\nNA,3\n')
    assert table["affect"].cat.codes.tolist() == [1, 0, -1]


def test_declared_codes_are_missing_however_they_are_spelt(read):
    assert read("x,y\n1,-99\n2,-99.0\n3,4.5\n", missing=[-99])["y"].isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    "ids", [["01", "1", "2"], ["12345678901234567890", "12345678901234567891"], ["0x1", "7"]]
)
def test_ids_that_differ_stay_different(read, ids):
    assert read("id,y\n" + "".join(f"{name},1.5\n" for name in ids))["id"].tolist() == ids


def test_columns_with_one_name_cannot_be_mistaken_for_each_other(read):
    with pytest.warns(lmm.AnalysisWarning, match="2 different columns are called 'rt'"):
        table = read("id,rt,,rt,id\n1,2,3,4,1\n5,6,7,8,5\n")
    assert table.to_dict("list") == {"id": [1, 5], "rt.1": [2, 6], "column_3": [3, 7], "rt.2": [4, 8]}


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_row_names_as_r_writes_them_do_not_shift_the_columns(read, separator):
    content = '"cond","rt"\n"1","a",0.5\n"2","b",0.75\n"3","a",NA\n'.replace(",", separator)
    table = read(content, "data.txt")
    assert table["cond"].tolist() == ["a", "b", "a"]
    np.testing.assert_array_equal(table["rt"], [0.5, 0.75, np.nan])


def test_numbers_may_name_the_columns_of_a_wide_table(read):
    assert list(read("Angles\nid,0,50\ns1,1.5,2\ns2,3,4\ns3,5,6\n")) == ["id", "0", "50"]


def test_a_first_row_with_gaps_is_still_data(read):
    assert len(read("id,cond,rt\ns1,,\ns2,a,NA\ns3,a,1.5\ns4,b,2.5\n")) == 4


def test_rows_of_totals_and_means_are_not_participants(read):
    with pytest.warns(lmm.AnalysisWarning, match=r"\(Mean, SD\) were left out"):
        assert_frame_equal(read(CLEAN + "Mean,,835.56\nSD,,537.8\n"), EXPECTED)


def test_a_level_called_mean_is_not_a_summary(read):
    assert len(read("task,y\nmean,1\nmax,3\nmax,2\nmean,2\n")) == 4


def test_options_for_short_rows_and_a_missing_header(read):
    assert read("a,b,c\n1,2,3\n4,5\n6,7,8\n", fill=True)["c"].isna().tolist() == [False, True, False]
    assert read(BODY, header=0)["column_3"].tolist() == EXPECTED["rt"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"separator": "tab"},
        {"header": -1},
        {"skip": 2},
        {"missing": "NA"},
        {"encoding": "x"},
    ],
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(lmm.DataError, match=next(iter(options))):
        read(CLEAN, **options)


LABELS = st.text('ab条é ,;|"\n\t=<$', max_size=6).map(lambda text: f"x{text}y")
NUMBERS = st.floats(-1e6, 1e6).map(lambda value: round(value, 2))


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.tuples(LABELS, NUMBERS, st.integers(-5, 5000)), min_size=2, max_size=8),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Experiment 1\n"]),
)
def test_any_table_comes_back_as_it_was_saved(read, rows, marks, quoting, title):
    table = pd.DataFrame(rows, columns=["label", "score", "count"])
    saved = table.assign(score=table["score"].map(lambda value: str(value).replace(".", marks[1])))
    assert_frame_equal(read(title + saved.to_csv(index=False, sep=marks[0], quoting=quoting)), table)


def test_a_block_of_summaries_goes_whole_but_a_lone_abbreviation_stays(read):
    with pytest.warns(lmm.AnalysisWarning, match=r"\(M, SD, Max\) were left out"):
        assert_frame_equal(read(CLEAN + ",M,835.56\n,SD,537.8\n,Max,1630.25\n"), EXPECTED)
    assert len(read("sex,y\nF,1\nF,3\nF,2\nM,2\n")) == 4
