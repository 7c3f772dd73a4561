from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lmmformula as lmm
from lmmformula.planning import refits
from lmmformula.planning.truths import hypothesis_of, with_value
from lmmformula.posterior.simulation import prior_scalars
from tests.planning.models import trials

VALUES = {"b_Intercept": 0.7, "b_x": 0.3, "sd_id__Intercept": 0.2, "sd_id__x": 0.1, "sigma": 0.3}
SMALL = {"values": VALUES, "n": 8, "trials": 10, "studies": 2, "seed": 1, "cores": 1}


def small_plan(**changes):
    return lmm.plan("y ~ x + (x | id)", "x", **{"data": {"x": [0, 1]}} | SMALL | changes)


def test_a_model_of_two_groups_has_the_chances_of_the_t_test():
    shared = {"threshold": 3, "seed": 1, "under": "effect"}
    values = {"b_Intercept": 5, "b_gb": 1.2, "sigma": 2}
    model = lmm.plan(
        "y ~ g", "g", data={"g": ["a", "b"] * 4}, values=values, n=80, studies=60, cores=1, **shared
    )
    exact = lmm.plan("ttest", effect=0.6, n=40, **shared).studies["log_bf10"]
    assert model.studies["log_bf10"].mean() == pytest.approx(exact.mean(), abs=3.5 * exact.std() / 60**0.5)


def test_workers_and_resuming_change_nothing(tmp_path):
    path, expected = tmp_path / "plan.jsonl", small_plan(studies=3).studies
    small_plan(file=path, cores=2)
    with ThreadPoolExecutor(2) as executor:
        resumed = small_plan(studies=3, file=path, seed=None, executor=executor)
    pd.testing.assert_frame_equal(resumed.studies, expected, check_exact=True)
    assert len(path.read_text().splitlines()) == 1 + 6
    changes = [{"values": VALUES | {"b_x": 0.31}}, {"prior": 1}, {"draws": 400}, {"data": {"x": [0, 2]}}]
    for change in [*changes, {"sequential": True}, {"alternative": "greater"}]:
        with pytest.raises(lmm.Error, match="cannot be mixed"):
            small_plan(file=path, **change)


def test_a_sequential_study_stops_at_the_first_strong_evidence():
    values = VALUES | {"b_x": 1.0}
    plan = small_plan(values=values, n=[8, 16], sequential=True, threshold=30)
    ends = plan.studies.set_index("truth")
    assert list(ends.loc["effect", "n"]) == [8, 8] and set(ends.loc["effect", "outcome"]) == {"strong"}
    assert list(ends.loc["null", "n"]) == [16, 16] and set(ends.loc["null", "outcome"]) == {"weak"}
    assert len(plan.plot().axes) == 2
    pyplot.close("all")


def test_a_pilot_gives_the_values_that_are_not_replaced():
    model = lmm.Model("y ~ x + (x | id)", trials(people=10))
    pilot = lmm.fit("y ~ x + (x | id)", model.simulate(VALUES, seed=1).table(), draws=300, seed=1, cores=1)
    shared = {"n": 40, "studies": 3, "under": "effect", "seed": 1, "cores": 1, "alternative": "greater"}
    assert set(lmm.plan(pilot, "x", **shared).studies["outcome"]) == {"strong"}
    assert set(lmm.plan(pilot, "x", values={"b_x": -0.3}, **shared).studies["outcome"]) == {"misleading"}


def test_a_derived_quantity_cannot_replace_a_pilots_parameter():
    pilot = lmm.fit(["y ~ x", "sigma ~ 1"], trials(), draws=300, seed=1, cores=1)
    with pytest.raises(lmm.Error, match="'sigma' follows from other parameters"):
        lmm.plan(pilot, "x", values={"sigma": 1}, n=20)


def test_the_null_removes_a_main_effect_and_keeps_the_grand_mean_and_the_interaction():
    table = trials().assign(a=np.resize(list("llrr"), 60), b=np.resize(list("xy"), 60))
    model = lmm.Model("y ~ a * b", table)._specification
    values = prior_scalars(model, np.random.default_rng(0), 1)
    null = with_value(hypothesis_of(model, values, refits.Test("a")), values, 0.0)

    def effects(v):
        base, a, b, both = (v[f"b_{name}"][0] for name in ("Intercept", "ar", "by", "ar:by"))
        return [a + both / 2, b + both / 2, both, base + a / 2 + b / 2 + both / 4]

    assert effects(null) == pytest.approx([0, *effects(values)[1:]], abs=1e-12)


def test_data_that_a_family_refuses_count_as_failures():
    values = {"b_Intercept": -50, "b_x": 1, "noise": 0.1}
    data = {"level": [-1, 0, 1] * 2, "x": [0] * 3 + [1] * 3}
    with pytest.warns(lmm.AnalysisWarning, match="100%"):
        plan = lmm.plan(
            "seen | stim(level) ~ x",
            "x",
            data=data,
            family="psychometric",
            values=values,
            n=12,
            studies=2,
            cores=1,
        )
    assert list(plan.to_frame()["failed"]) == [1, 1]
    assert "4 failed: every answer" in str(plan)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": None}, "values to assume"),
        ({"values": {"b_x": 1}}, "values lacks"),
        ({"values": VALUES | {"b_x": 0}}, "no effect"),
        ({"values": VALUES | {"b_z": 0}}, "no parameter 'b_z'"),
        ({"n": {"ID": 10}}, "Did you mean 'id'"),
        ({"trials": 1}, "n = 8 and trials = 1 cannot be analysed"),
        ({"effect": 0.5}, "a model takes values="),
        ({"executor": 4}, "concurrent.futures"),
        ({"prior": -1}, "positive"),
        ({"data": None}, "needs its design"),
    ],
)
def test_bad_arguments_are_refused_before_any_file_is_written(tmp_path, change, message):
    with pytest.raises(lmm.Error, match=message):
        small_plan(file=tmp_path / "plan.jsonl", **change)
    assert not list(tmp_path.iterdir())
