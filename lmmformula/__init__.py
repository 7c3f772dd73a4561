"""Bayesian mixed models and Bayes factors for psychology, from one lme4 formula."""

import logging

import lazy_loader

__version__ = "0.1.0"

# PyTensor advises installing a C++ compiler, which nothing here needs.
logging.getLogger("pytensor.configdefaults").addFilter(lambda record: "g++" not in record.getMessage())

# The public names are listed in __init__.pyi and load on first use, so that a t-test
# never waits for the sampler's libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
