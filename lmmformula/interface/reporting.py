"""Text and reports of a fit."""

from .base import HasPosterior


class Reporting(HasPosterior):
    pass
