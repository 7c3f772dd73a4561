"""Special functions for densities, symbolic and compiled."""
