"""The model matrices of a formula, without a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..designs import Design, build_design
from ..designs.columns import Exclude
from ..families.registry import family_name
from ..formula import parse_formulas
from ..io.sources import as_table


def design(
    formula: str | Sequence[str],
    data: Any,
    family: str = "gaussian",
    *,
    contrasts: Mapping[str, str] | None = None,
    exclude: Exclude = None,
) -> Design:
    """Build the model matrices that a fit would use, without fitting.

    Parameters
    ----------
    formula
        A formula, or a list of them as in brms's `bf()`.
    data
        A table or the path of a file. It is never modified.
    family
        The response's family, which does not change the matrices.
    contrasts
        Maps a column to "treatment", "sum", "helmert", "poly" or "equal_prior".
    exclude
        Maps a reason to a condition for the rows to remove, as in `{"anticipations": "rt < 0.15"}`.

    Returns
    -------
    Design
        With R's model matrix as `.X`, even where it is rank deficient.
    """
    if isinstance(family, str) or not hasattr(family, "logp"):  # a family of the user's own needs no check
        family_name(family)
    return build_design(parse_formulas(formula), as_table(data), contrasts=contrasts, exclude=exclude)
