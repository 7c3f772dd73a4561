"""A normal model with its coefficients and group effects integrated out, in plain NumPy."""
