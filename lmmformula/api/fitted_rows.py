"""The rows that a model was fitted to, with columns that its formulas do not read."""

from typing import TYPE_CHECKING

import pandas as pd

from ..errors import DataError, list_some
from ..io.provenance import Source
from ..io.reshaping import require_columns

if TYPE_CHECKING:
    from .fit import Fit


def fitted_rows(fit: "Fit", *needed: str) -> pd.DataFrame:
    design = fit.design
    if isinstance(fit._source, Source):
        require_columns(fit._source.table, needed)
        return fit._source.table[design.kept]
    if lacking := [name for name in needed if name not in design.table.columns]:
        raise DataError(
            f"a loaded fit holds only the columns that its formulas read, and not {list_some(lacking)}. "
            "Call the template on the data with file=, which reuses the saved draws."
        )
    return design.table
