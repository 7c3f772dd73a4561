"""Cross-validation, model comparison and prior sensitivity."""
