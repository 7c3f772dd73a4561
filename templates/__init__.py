"""Ready-made analyses. Each takes a table and the names of its columns, and returns a fit."""

import lazy_loader

# The templates are listed in __init__.pyi, and each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
