import itertools

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.planning.resizing import StudyLayout


def layout_of(formula, table):
    return StudyLayout.of(lmm.design(formula, table), table)


def crossed(**levels):
    table = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    return table.assign(y=np.random.default_rng(0).normal(size=len(table)))


@pytest.mark.parametrize(("people", "trials"), [(2, 4), (6, 8), (14, 20), (40, 12)])
def test_every_first_few_people_and_every_persons_trials_are_balanced(people, trials):
    table = crossed(id=[f"p{k}" for k in range(8)], a="lr", b="xy", repeat=range(3))
    table["group"] = np.where(table["id"] < "p4", "young", "old")
    table["age"] = table["id"].str[1].astype(int) * 2 // 3
    resized, order = layout_of("y ~ a * b * group + age + (a | id)", table).resized({"id": people}, trials)
    assert resized["id"].nunique() == people
    assert set(resized.groupby(["id", "a", "b"]).size()) == {trials // 4}
    for n in range(2, people + 1, 2):
        assert list(resized[order < n].groupby("group")["id"].nunique()) == [n // 2] * 2


def test_crossed_factors_grow_separately():
    table = crossed(id=range(3), item=range(4)).assign(kind=lambda t: np.where(t["item"] < 2, "word", "not"))
    resized, order = layout_of("y ~ kind + (1 | id) + (1 | item)", table).resized({"id": 7, "item": 10}, None)
    assert (pd.crosstab(resized["id"], resized["item"]).to_numpy() == np.ones((7, 10))).all()
    assert list(resized.groupby("kind")["item"].nunique()) == [5, 5]
    assert resized["id"][order < 4].nunique() == 4


def test_the_classes_of_a_new_school_are_new():
    table = crossed(room=range(4), pupil=range(3)).assign(school=lambda t: t["room"] // 2)
    resized, _ = layout_of("y ~ 1 + (1 | school) + (1 | room)", table).resized({"school": 5}, None)
    assert resized["room"].nunique() == 10


def test_sets_stay_whole_and_distinct():
    table = crossed(id=range(2), task=range(3), price=[1.0, 2.0]).assign(y=lambda t: (t["price"] == 1) * 1)
    table["task"] += 3 * table["id"]
    resized, _ = layout_of("y | set(task) ~ price + (0 + price | id)", table).resized({"id": 5}, 7)
    assert list(resized.groupby("task")["price"].sum()) == [3] * 35


def test_without_group_terms_n_counts_rows():
    layout = layout_of("y ~ a", crossed(a="lr", repeat=range(3)))
    resized, order = layout.resized({layout.counted(None): 10}, None)
    assert list(resized["a"].value_counts()) == [5, 5]
    assert list(order) == list(range(10))
