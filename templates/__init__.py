"""Ready-made analyses. Each takes a table and the names of its columns, and returns a fit."""

import sys
from types import ModuleType

import lazy_loader

# The templates are listed in __init__.pyi, and each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Importing the file flanker.py would otherwise hide the template flanker.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
