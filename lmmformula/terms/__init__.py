"""The parts of a model that have parameters, a module for each kind. `term_registry.py` lists them."""
