"""Quantities derived from the parameters of a fit."""

from .base import HasPosterior


class Derived(HasPosterior):
    pass
