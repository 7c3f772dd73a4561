"""Tabulate how far Bayes factors depend on their priors."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from ..apa import format_bayes_factor
from ..errors import Error
from ..results import BayesFactorLike, Robustness
from .tables import Table


def find_curves(tests: Mapping[str, BayesFactorLike]) -> dict[str, Robustness]:
    """Give the robustness curve of each test that has one."""
    curves = {}
    for name, test in tests.items():
        with suppress(Error):
            if np.isfinite(test.robustness.log_bf10).any():
                curves[name] = test.robustness
    return curves


def robustness_table(tests: Mapping[str, BayesFactorLike]) -> dict[str, Table]:
    """Give each test's range over the priors from half to twice as wide as its own."""
    rows = []
    for name, curve in find_curves(tests).items():
        settings = np.append(curve.setting[curve.is_near], curve.used)
        values = np.append(curve.log_bf10[curve.is_near], tests[name].log_bf10)
        rows.append(
            {
                "Effect": name,
                "Prior setting": f"{curve.label}, {settings.min():.3g} to {settings.max():.3g}",
                "As reported": format_bayes_factor(tests[name].log_bf10),
                "Lowest": format_bayes_factor(values.min()),
                "Highest": format_bayes_factor(values.max()),
                "Same side of 1": bool(values.min() * values.max() > 0),
            }
        )
    note = "Values above 1 favour the effect. The settings lie within a factor of two of the one used."
    return {"robustness": Table(pd.DataFrame(rows), "Bayes factors under other priors", note)} if rows else {}
