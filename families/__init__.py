"""A module a family: its parameters, checks, default scales, density and simulator."""
