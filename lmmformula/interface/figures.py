"""Figures of a fit."""

from .base import HasPosterior


class Figures(HasPosterior):
    pass
