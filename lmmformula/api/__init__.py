"""The objects that users hold. They only delegate; each module here has one group of a fit's methods."""
