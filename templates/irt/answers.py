"""Read right and wrong answers from a wide or a long table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmmformula.errors import DataError, did_you_mean, list_some, warn
from lmmformula.io.reshaping import as_text, person_columns, require_columns, require_complete
from lmmformula.io.sources import as_table

_RIGHT = ("1", "true", "yes", "y", "correct", "right")
_WRONG = ("0", "false", "no", "n", "incorrect", "wrong", "error")
_SCORES = dict.fromkeys(_RIGHT, 1.0) | dict.fromkeys(_WRONG, 0.0)
_CLEARLY = 2.5  # standard errors of a correlation


@dataclass(frozen=True)
class Answers:
    """The answers that were given. `person` and `item` are positions in `persons` and `items`."""

    persons: pd.Index
    items: pd.Index
    person: np.ndarray
    item: np.ndarray
    correct: np.ndarray

    def counts(self, codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The number of answers, and of right ones, for each person or item."""
        return np.bincount(codes, minlength=size), np.bincount(codes, self.correct, size).astype(int)

    def reversed_items(self) -> np.ndarray:
        """Which items clearly go against the person's other answers."""
        size = len(self.items)
        given, right = self.counts(self.item, size)
        surprise = self.correct - (right / given)[self.item]
        signs = np.ones(size)
        # Turning the worst item first keeps it from making sound items look reversed.
        for _ in range(size // 2):
            keyed = surprise * signs[self.item]
            products = keyed * (np.bincount(self.person, keyed)[self.person] - keyed)
            z = np.bincount(self.item, products) / np.sqrt(np.bincount(self.item, products**2) + 1e-12)
            if z.min() > -_CLEARLY:
                break
            signs[z.argmin()] *= -1
        return signs < 0


def read_answers(
    data: Any,
    person: Hashable | None,
    item: Hashable | Sequence[Hashable] | None,
    response: Hashable | None,
    key: Any,
) -> Answers:
    table = as_table(pd.DataFrame(data) if isinstance(data, np.ndarray) and data.ndim == 2 else data)
    if person is None and item is None and len(found := person_columns(table)) == 1:
        person = found[0]
    named = [name for name in (person, response) if name is not None]
    require_columns(table, named)
    require_complete(table, [] if person is None else [person])
    if response is None:
        persons, items, who, what, given = _from_wide(table, person, item)
    elif person is None or not isinstance(item, Hashable) or item is None:
        raise DataError("long data need three columns: person=, item= and response=.")
    else:
        require_columns(table, [item])
        require_complete(table, [item])
        (who, persons), (what, items) = (pd.factorize(table[name].astype(object)) for name in (person, item))
        persons, items, given = persons.infer_objects().rename(person), items.infer_objects(), table[response]
    text = as_text(given).str.strip().to_numpy(object)
    kept = pd.notna(text) & (text != "")
    who, what = who[kept], what[kept]
    answers = Answers(persons, items.rename("item"), who, what, _score(text[kept], what, items, key))
    _check(answers)
    return answers


def _from_wide(table: pd.DataFrame, person: Hashable | None, item: Any) -> tuple[Any, ...]:
    if isinstance(item, str):
        raise DataError("long data need three columns: person=, item= and response=.")
    table = table if person is None else table.set_index(person)
    if item is not None:
        require_columns(table, item)
        table = table[list(item)]
    if person is not None and table.index.has_duplicates:
        twice = list_some(table.index[table.index.duplicated()].unique())
        raise DataError(
            f"'{person}' repeats {twice}, but wide data have one row a person. "
            "For a row an answer, also give item= and response=."
        )
    if table.columns.has_duplicates:
        raise DataError(f"two items are named {list_some(table.columns[table.columns.duplicated()])}.")
    who, what = np.divmod(np.arange(table.size), table.shape[1] or 1)
    return table.index, table.columns, who, what, table.to_numpy(object).ravel()


def _score(text: np.ndarray, item: np.ndarray, items: pd.Index, key: Any) -> np.ndarray:
    if key is None:
        scores = pd.Series(text, dtype=object).str.casefold().map(_SCORES).to_numpy(float)
        if (is_bad := np.isnan(scores)).any():
            first = item[is_bad].min()
            raise DataError(
                f"answers must be 0 or 1, but '{items[first]}' holds "
                f"{list_some(pd.unique(text[is_bad & (item == first)]))}. If that column names the people, "
                "give it as person=; choose the items' columns with item=[...]; for a row an answer give "
                "person=, item= and response=; and to score raw answers give key=."
            )
        return scores
    names = as_text(items).tolist()
    if isinstance(key, Mapping | pd.Series):
        keys = dict(zip(as_text(list(key.keys())), (answer for _, answer in key.items()), strict=True))
    else:
        keys = dict(zip(names, key, strict=False)) if np.ndim(key) else dict.fromkeys(names, key)
        if np.ndim(key) and len(key) != len(names):
            raise DataError(f"the key has {len(key)} answers for {len(names)} items.")
    for name in keys:
        if name not in names:
            raise DataError(f"the key names '{name}', which is not an item.{did_you_mean(name, names)}")
    if lacking := [name for name in names if pd.isna(keys.get(name))]:
        raise DataError(f"the key has no answer for {list_some(lacking)}. Choose items with item=[...].")
    return (text == as_text([keys[name] for name in names]).to_numpy(object)[item]).astype(float)


def _check(answers: Answers) -> None:
    if len(answers.items) < 2 or len(answers.persons) < 2:
        raise DataError(
            f"an item response model needs at least two items and two people, but there are "
            f"{len(answers.items)} and {len(answers.persons)}."
        )
    given, right = answers.counts(answers.item, len(answers.items))
    if not given.all():
        raise DataError(f"nobody answered {list_some(answers.items[given == 0])}. Drop it from the data.")
    if ((right == 0) | (right == given)).all():
        raise DataError("no item has both right and wrong answers. Check the data, and the key.")
    pairs = pd.Index(answers.person * len(answers.items) + answers.item)
    if pairs.has_duplicates:
        who, what = divmod(int(pairs[pairs.duplicated()][0]), len(answers.items))
        raise DataError(
            f"person {answers.persons[who]} answered item {answers.items[what]} more than once. "
            "Keep one answer, or give each occasion its own person label."
        )
    for is_constant, who_did in ((right == given, "Everyone"), (right == 0, "Nobody")):
        if is_constant.any():
            warn(
                f"{who_did} got {list_some(answers.items[is_constant])} right, so the data bound the "
                "difficulty on one side only, and the estimate depends on the prior."
            )
    silent = answers.counts(answers.person, len(answers.persons))[0] == 0
    if silent.any():
        warn(
            f"There are no answers from person {list_some(answers.persons[silent])}, "
            "whose ability is therefore the population's: 0, with an SE of 1."
        )
