import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lmmformula as lmm

DATA = pd.DataFrame(
    {
        "kind": ["response", None, "fixation", "response", None, "response", "response"],
        "rt": [500, 20, np.nan, np.nan, np.nan, 90, 700],
        "y": np.arange(7.0) ** 2,
    }
)


@pytest.mark.parametrize(
    ("condition", "in_pandas"),
    [
        ("kind != 'response'", None),
        ("kind == 'fixation'", None),
        ("rt < 100", None),
        ("rt != 500 & y > 1", None),
        ("!(rt >= 100)", "~(rt >= 100)"),
        ("!(kind == 'response') | rt > 600", "~(kind == 'response') | rt > 600"),
        ("isTRUE(kind != 'response')", "kind == 'fixation'"),
    ],
)
def test_missing_values_compare_as_in_pandas(condition, in_pandas):
    assert (
        lmm.design("y ~ 1", DATA, exclude=condition).dropped
        == DATA.query(in_pandas or condition).index.tolist()
    )


def test_the_rows_that_lack_a_compared_value_are_counted():
    exclude = {"other": "kind != 'response'", "fast": "rt < 100"}
    notes = ["2 rows lack a value that the exclusion 'other' reads, and were removed."]
    notes += ["1 row lacks a value that the exclusion 'fast' reads, and was kept."]
    data = pd.concat([DATA, DATA[:1].assign(y=3.0), DATA[:1].assign(y=8.0)], ignore_index=True)
    for result in (
        lmm.fit("y ~ 1", data, exclude=exclude, seed=1),
        lmm.ttest("y", data=data, exclude=exclude),
    ):
        assert all(note in " ".join(str(result).split()) for note in notes)


def test_arrows_truth_values_are_truth_values():
    data = DATA.assign(ok=pd.array([True, False, None, True, False, True, True], pd.ArrowDtype(pa.bool_())))
    assert lmm.design("y ~ ok", data).X["okTRUE"].tolist() == [1, 0, 1, 0, 1, 1]
    assert lmm.design("y ~ 1", data, exclude="!ok").dropped == [1, 4]
    assert lmm.design("y ~ 1", data, exclude="ok == FALSE").dropped == [1, 4]
    assert lmm.binomial_test("ok", data=data).log_bf10 == lmm.binomial_test(4, 6).log_bf10
