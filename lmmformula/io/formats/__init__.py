"""A module for each file format, listed in `io/format_registry.py`."""
