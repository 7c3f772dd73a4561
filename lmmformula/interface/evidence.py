"""Bayes factors, hypotheses and model comparison of a fit."""

from .base import HasPosterior


class Evidence(HasPosterior):
    pass
