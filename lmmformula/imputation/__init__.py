"""Missing data before the fit: their patterns, and multiple imputation."""
