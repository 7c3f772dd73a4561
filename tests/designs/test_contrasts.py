import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm

DATA = pd.DataFrame({"a": [*"pqrs"], "y": [1.0, 4, 6, 13]})


def columns(coding):
    return lmm.design("y ~ a", DATA, contrasts={"a": coding}).X.iloc[:, 1:]


def test_successive_differences_estimate_them():
    design = lmm.design("y ~ a", DATA, contrasts={"a": "sdif"})
    assert np.linalg.solve(design.X, DATA.y) == pytest.approx([6, 3, 2, 7])
    assert design.matrices.predictors["mu"].matrix.names == ("Intercept", "aqMp", "arMq", "asMr")


def test_too_few_contrasts_are_completed_as_in_r():
    from_r = [[0.0236067977, -0.4393446629, 0.8078689326, -0.3921310674]]
    from_r += [[0.547213595, -0.712022659, -0.217595468, 0.382404532]]
    assert columns([-3, -1, 1, 3]).T.to_numpy() == pytest.approx(np.array([[-3, -1, 1, 3], *from_r]))


def test_a_matrix_goes_by_position_and_a_labelled_frame_by_level():
    matrix = np.tri(4, 3, -1)
    assert list(columns(matrix)) == ["a1", "a2", "a3"] and (columns(matrix) == matrix).all(axis=None)
    named = columns(pd.DataFrame(matrix, [*"pqrs"], ["up", "mid", "top"]).iloc[::-1])
    assert list(named) == ["aup", "amid", "atop"] and (named == matrix).all(axis=None)


@pytest.mark.parametrize(
    ("coding", "message"),
    [
        ([-0.5, 0.5], "weights for 2 levels"),
        ([1, 1, 1, 1], "singular"),
        (np.eye(4), "at most 3"),
        ([1, None, 0, 0], "must be a name"),
        ({"p": 1, "q": 2, "r": 3, "z": 4}, "the levels p, q, r, z"),
    ],
)
def test_bad_weights_are_refused(coding, message):
    with pytest.raises(lmm.Error, match=message):
        columns(coding)
