"""The command line. Each subcommand is a module that loads the analysis only when it runs."""

from .app import main

__all__ = ["main"]
