"""Families that users define."""
