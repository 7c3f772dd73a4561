"""Item response theory: calibrating items, and testing adaptively with them."""
