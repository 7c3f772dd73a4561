"""Figures that are computed from a posterior."""
