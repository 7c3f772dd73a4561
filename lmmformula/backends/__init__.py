"""Three readers of one model description: compiled code, PyMC through Bambi, and NumPy."""
