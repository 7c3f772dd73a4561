import json
from pathlib import Path

import numpy as np
import pytest

from lmmformula import DataError
from lmmformula.designs import build_design, check_estimable

CASES = json.loads((Path(__file__).parent / "formulas.json").read_text(encoding="utf-8"))[1:]
# From R 4.5's model.matrix on the same table. A column's checksum is its dot product with sin(1:n).
MORE_CASES = json.loads((Path(__file__).parent / "model_matrices.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"]["formula"])
def test_matrices_are_those_of_r_and_groups_those_of_brms(case, table):
    given, r, brms = case["input"], case["expected"]["r"], case["expected"]["brms"]
    table = table[given.get("use_columns", table.columns)]
    design = build_design(given["formula"], table, contrasts=given.get("contrasts"))

    assert list(design.X.columns) == r["columns"]
    np.testing.assert_allclose(design.X.to_numpy().T, r["X"], atol=1e-9)
    np.testing.assert_allclose(design.response, r["response"], atol=1e-9)
    assert design.dropped == r["dropped_rows"]
    predictor = design.matrices.predictors["mu"]
    if "offset" in r:
        np.testing.assert_allclose(predictor.offset, r["offset"], atol=1e-9)
    if "error" not in brms:
        assert [f"b_{name}" for name in predictor.matrix.names] == brms["coefficients"]
    for group, expected in zip(design.groups, brms.get("random", []), strict=True):
        assert (group.name, group.correlated) == (expected["group"], expected["correlated"])
        assert list(group.labels.cat.categories) == expected["levels"]
        assert list(group.labels.cat.codes) == expected["index"]
        assert list(group.Z.columns) == expected["columns"]
        np.testing.assert_allclose(group.Z.to_numpy().T, expected["Z"], atol=1e-9)

    if r["rank"] == len(r["columns"]):
        check_estimable(design)
    else:
        with pytest.raises(DataError, match="This formula works") as refusal:
            check_estimable(design)
        repaired = build_design(str(refusal.value).splitlines()[-1], table).X
        assert np.linalg.matrix_rank(repaired) == repaired.shape[1] == r["rank"]


@pytest.mark.parametrize("case", MORE_CASES, ids=lambda case: case["formula"])
def test_functions_and_random_term_algebra_give_the_matrix_of_r(case, table):
    design = build_design(case["formula"], table)
    X = design.X.to_numpy()
    assert list(design.X.columns) == case["columns"]
    np.testing.assert_allclose(np.sin(np.arange(1, case["rows"] + 1)) @ X, case["checksums"], atol=1e-8)

    # One row alone has none of the table's means, knots or levels.
    alone = design.encode(design.table.iloc[[-1]]).predictors["mu"].matrix
    np.testing.assert_allclose(alone.values[alone.index], X[[-1]], atol=1e-12)

    recoded = design.equal_prior_matrix().matrix
    spans = [recoded.values[recoded.index], np.c_[np.ones(len(X)), X]]
    assert len({np.linalg.matrix_rank(span) for span in (*spans, np.hstack(spans))}) == 1
