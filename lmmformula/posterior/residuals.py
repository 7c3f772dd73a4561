"""Residuals as brms gives them: the response less each draw's prediction."""

from typing import Any

import pandas as pd

from ..arguments import check_choice
from ..backends.numpy.evaluation import Evaluation
from ..errors import Error, warn
from .draws import Posterior
from .noted import noted
from .prediction import Prediction


def residuals(posterior: Posterior, kind: str, level: float, summary: bool) -> Any:
    check_choice("kind", kind, ("response", "mean"))
    structure = posterior.structure
    prediction = Prediction(Evaluation(posterior.parameters), kind, posterior.rng("responses"))
    if prediction.has_categories or structure.outcome.sets is not None:
        raise Error(f"the {structure.family.name} family's categories have no residuals. Use pp_check().")
    if "cens" in structure.design.outcome.terms:
        warn("A censored response's residual is taken at its censoring point, so it may mislead.")
    y = structure.outcome.columns["y"]
    if not summary:
        return y - prediction.draws()["y"]
    table = prediction.table(level)
    columns = {"estimate": y - table["estimate"], "est_error": table["est_error"]}
    columns |= {"lower": y - table["upper"], "upper": y - table["lower"]}
    what = "a new response" if kind == "response" else "the mean response"
    return noted(pd.DataFrame(columns), f"The response less the prediction of {what}.", level=level)
