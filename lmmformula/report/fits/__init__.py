"""The text, tables and script of a fitted model."""
