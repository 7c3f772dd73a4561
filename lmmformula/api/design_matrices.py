"""The model matrices of a formula, without a fit."""

from collections.abc import Sequence
from typing import Any

from ..designs import Design, build_design
from ..designs.columns import Exclude
from ..designs.contrasts import ContrastChoice
from ..designs.declared_contrasts import all_contrasts
from ..designs.group_options import Covariances
from ..families.registry import family_name
from ..formula import parse_formulas
from ..io.provenance import naming_file_rows
from ..io.recording import open_source


def design(
    formula: str | Sequence[str],
    data: Any,
    family: str = "gaussian",
    *,
    contrasts: ContrastChoice = None,
    exclude: Exclude = None,
    data2: Covariances = None,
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
        Maps a column to "treatment", "sum", "helmert", "poly", "sdif" or "equal_prior", or to its weights:
        a vector, a matrix with a row a level, or a DataFrame with a named column for each contrast.
    exclude
        Maps a reason to a condition for the rows to remove, as in `{"anticipations": "rt < 0.15"}`.
    data2
        Maps a name to a covariance matrix of levels, for `gr(g, cov = A)`.

    Returns
    -------
    Design
        With R's model matrix as `.X`, even where it is rank deficient.
    """
    if isinstance(family, str) or not hasattr(family, "logp"):  # a family of the user's own needs no check
        family_name(family)
    formulas, table = parse_formulas(formula), open_source(data).table
    with naming_file_rows(table):
        return build_design(
            formulas, table, contrasts=all_contrasts(formulas, table, contrasts), exclude=exclude, data2=data2
        )
