"""The combinations of factors that a term crosses but no row has, as in a control group without doses."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from ..designs.values import Factor, Mask
from ..families.base.family import Array
from ..model.cells import distinct
from ..model.structure import Structure
from .conditions import Variable, all_predictors


def fill_empty_cells(
    structure: Structure, rows: Array, given: Mapping[Variable, Array], relevant: Collection[str]
) -> tuple[dict[Variable, Array], Mask]:
    """Tell which new rows lie in cells that occur, and change the others so that they can be encoded.

    The new rows are fitted `rows` with some variables `given`. One that is not `relevant` may take any value.
    """
    changed, occurs = {x.name: (x, values) for x, values in given.items()}, np.ones(len(rows), bool)
    for variables, examples in _incomplete_crossings(structure):
        fixed = [x for x in variables if x.name in relevant] or variables[:1]
        seen = pd.MultiIndex.from_arrays([x.values[examples].astype(float) for x in fixed])
        wanted = [changed[x.name][1] if x.name in changed else x.values[rows] for x in fixed]
        is_first = ~seen.duplicated()
        places = seen[is_first].get_indexer(pd.MultiIndex.from_arrays([x.astype(float) for x in wanted]))
        occurs &= places >= 0
        changed |= {x.name: (x, x.values[examples[is_first][places]]) for x in variables}
    return dict(changed.values()), occurs


def _incomplete_crossings(structure: Structure) -> Iterator[tuple[list[Variable], Array]]:
    """The columns behind each such term, and a fitted row of each cell that occurs."""
    encoder, count = structure.design.encoder, structure.matrices.rows
    factors = {x.name: x for x in all_predictors(structure) if x.levels is not None}
    for terms in encoder.layout.terms.values():
        values = encoder.values(terms)
        for term in terms.terms:
            coded = {node: x for node in term if isinstance(x := values.get(node), Factor)}
            names = dict.fromkeys(x.name for node in coded for x in encoder.frame.columns.names_read(node))
            if len(names) < 2 or not factors.keys() >= names.keys():
                continue
            variables = [factors[name] for name in names]
            examples = distinct([x.values for x in variables], count)[1]
            # A term that merges cells, as a condition on two columns does, has a value for the others too.
            is_crossing = len(examples) == len(distinct([x.codes for x in coded.values()], count)[1])
            if is_crossing and len(examples) < np.prod([len(x.distinct) for x in variables], dtype=float):
                yield variables, examples
