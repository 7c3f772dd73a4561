"""The reliability of a scale's total score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ... import apa
from ...arguments import check_level
from ...errors import DataError
from ...io.recording import recorded
from ..array_inputs import note_missing, unit_of
from ..table_inputs import open_table
from .items import Names, read_items
from .posteriors import draw_alpha, draw_omega
from .result import Reliability

_MOST_ITEMS, _FEWEST_PEOPLE = 300, 5


@recorded(table_at=0)
def reliability(
    data: Any,
    items: Names | None = None,
    reverse: Names = (),
    *,
    limits: tuple[float, float] | None = None,
    level: float = 0.95,
    exclude: Mapping[str, str] | None = None,
) -> Reliability:
    """Estimate Cronbach's α and McDonald's ω, from the people who answered every item.

    Parameters
    ----------
    data
        A table or a path, with a row for each person.
    items
        The items' columns: names, patterns such as ``"anx*"``, or runs such as ``"q1:q10"``. By default every
        numeric column that is not named like an id.
    reverse
        The items that are keyed the other way, named in the same ways.
    limits
        The lowest and the highest possible answer, by default those observed. Reverse-keyed items are turned
        about their middle, and answers outside them are refused.
    level
        Of the highest-density intervals.
    exclude
        Maps a reason to a condition on the rows to leave out.

    References
    ----------
    Pfadt, van den Bergh, Sijtsma, Moshagen and Wagenmakers (2022), Multivariate Behavioral Research 57,
    620-641.
    """
    check_level(level)
    if isinstance(data, np.ndarray | list) and np.ndim(data) == 2:
        data = pd.DataFrame(data).rename(columns=lambda k: f"item{k + 1}")
    table, notes = open_table(data, exclude)
    found = read_items(table, items, reverse or (), limits, data)
    if (count := found.values.shape[1]) > _MOST_ITEMS:
        raise DataError(
            f"a scale may have {_MOST_ITEMS} items, not {count:,}. Each row should be one person."
        )
    is_complete = found.values.notna().all(axis=1).to_numpy()
    complete = found.values[is_complete]
    if len(complete) < _FEWEST_PEOPLE:
        raise DataError(
            f"too few values: {len(complete)} of {len(table):,} people answered every item, and at least "
            f"{_FEWEST_PEOPLE} are needed. The item with the fewest answers is "
            f"'{found.values.count().idxmin()}'."
        )
    if constant := [name for name in complete if complete[name].nunique() == 1]:
        raise DataError(
            f"'{constant[0]}' has zero variance: everybody gave the same answer. Leave it out of items=."
        )
    centred = (complete - complete.mean()).to_numpy() / unit_of(complete.to_numpy())
    _, lengths, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
    # With the signs fixed, the order of the columns cannot change the draws of α.
    root = (np.copysign(lengths, axes.sum(axis=1))[:, None] * axes)[lengths > 1e-9 * lengths[0]]
    if len(root) < min(count, len(complete) - 1) and len(complete) > 3 * count:
        involved = [str(x) for x in complete.columns[np.abs(axes[-1]) > 1e-6]]
        raise DataError(
            f"one of {apa.join_words(involved)} follows exactly from the others, as a total or a copy does. "
            "Leave it out of items=."
        )
    rest = root.sum(axis=1, keepdims=True) - root
    with_rest = (root * rest).sum(axis=0) / np.linalg.norm(root, axis=0) / np.linalg.norm(rest, axis=0)
    omega, loadings = draw_omega(root, len(complete)) if count > 2 else (None, np.full(2, np.nan))
    return Reliability(
        keyed=found,
        n=len(complete),
        level=level,
        draws={"alpha": draw_alpha(root, len(complete))} | ({"omega": omega} if omega else {}),
        loadings=loadings,
        with_rest=with_rest,
        notes=(
            *notes,
            *found.notes,
            *(x.replace("dropped", "left out of α and ω") for x in note_missing(is_complete, "participants")),
        ),
    )
