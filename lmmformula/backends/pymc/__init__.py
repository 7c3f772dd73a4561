"""The model in PyMC, built by Bambi wherever Bambi can express it."""
