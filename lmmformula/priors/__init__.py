"""Priors in Stan's spelling, their unit-free defaults, and matching by class."""
