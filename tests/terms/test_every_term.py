"""What must hold beside every kind of term."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")


@pytest.fixture(scope="module")
def data():
    rng, (who, level, dose, _) = np.random.default_rng(3), np.indices((12, 3, 4, 2)).reshape(4, -1)
    age, own = (
        rng.uniform(0, 6, len(who)),
        rng.normal([0, 0.7, 1.2], 0.35, (12, 3)) + rng.normal(size=(12, 1)),
    )
    y = own[who, level] + np.array([0, 0.1, 0.9, 1])[dose] + 0.5 * np.sin(age) + rng.normal(0, 0.7, len(who))
    table = pd.DataFrame({"id": who, "a": np.array(list("pqr"))[level], "dose": dose, "age": age, "y": y})
    table = table.assign(
        gaps=np.where(rng.random(len(y)) < 0.15, np.nan, age), rating=np.digitize(y, [0, 1, 2]) + 1
    )
    table["task"] = table.groupby(["id", "a"]).cumcount() + 100 * who
    noisy = pd.Series(y + rng.gumbel(size=len(y)))
    return table.assign(chosen=(noisy == noisy.groupby(table.task).transform("max")) * 1)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ a + mo(dose) + (a | id)", "gaussian"),
        ("y ~ a + mo(dose) + (a + mo(dose) | id)", "gaussian"),
        (["y ~ a + mi(gaps) + (a | id)", "gaps | mi() ~ 1"], "gaussian"),
        ("y ~ a + s(age) + (a | id)", "gaussian"),
        ("y ~ a + offset(dose / 3) + (a | id)", "gaussian"),
        ("rating ~ a + dose + (a | id)", "cumulative"),
        ("chosen | set(task) ~ a + (a | id)", "multinomial_logit"),
        (["y ~ u + v * dose", "u ~ 1", "v ~ 1", "sigma ~ a + (a | id)", "nl = TRUE"], "gaussian"),
    ],
)
def test_a_default_bayes_factor_does_not_depend_on_the_reference_level(data, formula, family):
    is_curved = "nl = TRUE" in formula
    priors = [lmm.prior("normal(0, 2)", nlpar=name) for name in "uv" * is_curved]
    first, second = (
        lmm.fit(
            formula, data.assign(a=pd.Categorical(data.a, list(order))), family, prior=priors, seed=1, cores=1
        ).bayes_factor("sigma_a" if is_curved else "a")
        for order in ("pqr", "rpq")
    )
    assert first.log_bf10 == pytest.approx(
        second.log_bf10, abs=4 * np.hypot(first.log_bf10_se, second.log_bf10_se)
    )


def test_no_code_outside_the_terms_names_one_or_reads_a_class_from_a_name():
    package = Path(lmm.__file__).parent
    naming = re.compile(
        r""""mo"|simo|"sds_|(startswith|removeprefix)\(\(?f?"(bsp|sd|cor|r)_|startswith\(\(?"b_"\)"""
    )
    files = [x for x in package.rglob("*.py") if x.parent.name != "terms" and x.name != "term_registry.py"]
    assert len(files) > 200 and [x.name for x in files if naming.search(x.read_text("utf-8"))] == []
