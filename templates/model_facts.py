"""What a template's derived quantities and figures need to know about a fit's model."""

from typing import TYPE_CHECKING

from lmmformula.formula import Name
from lmmformula.model.names import coefficient_name

if TYPE_CHECKING:
    from lmmformula.api.fit import Fit


def coefficients(fit: "Fit", parameter: str = "mu") -> dict[str, str]:
    """Map each column of a parameter's matrix to its coefficient's name, as `fit.derive` reads it."""
    predictor = fit.design.matrices.predictors.get(parameter)
    columns = predictor.matrix.names if predictor else ()
    return {column: str(Name(coefficient_name(parameter, column))) for column in columns}


def cell_means(fit: "Fit") -> dict[str, str]:
    """Map each level of the one factor in `0 + condition` to its coefficient's name."""
    (levels,) = fit.design.variables().values()
    return dict(zip(map(str, levels or ()), coefficients(fit).values(), strict=True))


def person_factor(fit: "Fit") -> str | None:
    """The grouping factor, unless the model is pooled."""
    return next(iter(sorted(group.name for group in fit.design.groups)), None)
