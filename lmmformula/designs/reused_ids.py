"""Notice people who were numbered from 1 in each group, and so pass for the same people in every group."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..formula.participants import participants_among
from ..formula.terms import label
from .design import Design
from .values import Codes, Factor, distinct_rows

_FEWEST_PEOPLE = 5
_CELLS_DIFFER = 1e-3  # p values: people must clearly differ within groups,
_ARE_ALIKE = 0.01  # and show no clear likeness across them


def reused_ids(design: Design, *, with_slopes: bool) -> Iterator[str]:
    """Advice for each factor across which an id says nothing, though within it ids differ.

    A factor with a varying slope, which absorbs most of the harm, counts only `with_slopes`.
    """
    terms, columns = design.encoder.layout.terms.get("mu"), design.outcome.columns
    people = participants_among(bar.group for bar in terms.bars) if terms else None
    if (
        not (terms and people)
        or len(people) > 1
        or len(columns) != 1
        or columns[0].values.dtype.kind not in "fb"
    ):
        return
    y, ids = columns[0].values.to_numpy(float), design.encoder.group(people).codes
    factors = {node: x for node, x in design.encoder.values(terms).items() if isinstance(x, Factor)}
    if not factors or np.isnan(y).any():
        return
    conditions = distinct_rows([x.codes for x in factors.values()], len(y))[0]
    y = y - (np.bincount(conditions, y) / np.bincount(conditions))[conditions]
    varying = {
        x for bar in terms.bars if people[0] in bar.group for x in (*bar.group, *bar.effects.variables)
    }
    for node, factor in factors.items():
        if (with_slopes or node not in varying) and _look_restarted(y, ids, factor):
            group, name = node.text, label(people)
            yield (
                f"People with the same {name} are no more alike across the levels of {group} than strangers "
                f"are. If each {group} has its own people, numbered from the start, write {group}:{name} "
                f"after the bar, as in (1 | {group}:{name}), or give them their own ids. As it stands, "
                f"{group} is taken to vary within people."
            )


def _look_restarted(y: Floats, ids: Codes, factor: Factor) -> bool:
    """Two F tests on the table of each id's mean in each level."""
    levels = len(factor.levels)
    if (size := (int(ids.max()) + 1) * levels) > 4 * len(y):
        return False
    cells = ids * levels + factor.codes
    counts = np.bincount(cells, minlength=size)
    means = np.bincount(cells, y, size) / counts.clip(1)
    is_whole, df_trials = (counts.reshape(-1, levels) > 0).all(axis=1), len(y) - np.count_nonzero(counts)
    if is_whole.sum() < _FEWEST_PEOPLE or df_trials < 2:
        return False
    noise = np.sum((y - means[cells]) ** 2) / df_trials * np.mean(1 / counts.reshape(-1, levels)[is_whole])
    table = means.reshape(-1, levels)[is_whole]
    table = table - table.mean(axis=0)
    df_people, df_cells = len(table) - 1, (len(table) - 1) * (levels - 1)
    shared = levels * np.sum(table.mean(axis=1) ** 2) / df_people
    own = np.sum((table - table.mean(axis=1, keepdims=True)) ** 2) / df_cells
    if not own > 2 * noise > 0:
        return False
    from scipy.special import fdtrc

    are_strangers = fdtrc(df_people, df_cells, shared / own) > _ARE_ALIKE
    return bool(are_strangers and fdtrc(df_cells, df_trials, own / noise) < _CELLS_DIFFER)
