"""Predictions, marginal means and contrasts of a fit."""

from .base import HasPosterior


class Predictions(HasPosterior):
    pass
