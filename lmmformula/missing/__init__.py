"""Missing data before the fit: their patterns, and multiple imputation."""

IMPUTED_WITHIN = "lmmformula imputed within"  # a completed table's note of its `group`, among its attrs
