"""Name the software behind a result."""

import platform
from importlib import metadata

from .. import __version__
from ..apa import join_words


def name_software(*libraries: str) -> str:
    """Write a sentence with the versions that are installed."""
    versions = join_words(f"{name} {metadata.version(name)}" for name in libraries)
    return (
        f"The software was lmmformula {__version__}, on Python {platform.python_version()} with {versions}."
    )
