"""What modifies a response's likelihood: censoring, truncation, weights, known errors and choice sets."""
