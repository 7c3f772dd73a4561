"""Mental rotation: response time as a line in the angle. Muto's (2021) six models, and one of the mean."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .model_facts import coefficients, person_factor
from .roles import Roles
from .template import Figures, Recipe, Template

if TYPE_CHECKING:
    from lmmformula.api.fit import Fit
    from lmmformula.posterior.quantity import Quantity

_VARYING = {
    "intercept": "1 |",
    "slope": "0 + {angle} |",
    "uncorrelated": "{angle} ||",
    "correlated": "{angle} |",
    "exgaussian": "{angle} |",
    "exgaussian_mean": "{angle} |",
}
_FAMILIES = {"exgaussian": "exgaussian_location", "exgaussian_mean": "exgaussian"}


def _write(columns: Roles, variant: str) -> Recipe:
    angle = columns.number("angle")
    formula = f"{columns['rt']} ~ {angle}"
    if variant != "pooled":
        formula += f" + ({_VARYING[variant].format(angle=angle)} {columns['participant']})"
    return Recipe((formula,), _FAMILIES.get(variant, "gaussian"))


def _generate(rng: np.random.Generator, participants: int = 24, repeats: int = 26) -> pd.DataFrame:
    """Ex-Gaussian times whose mean is 0.745 s plus 6.1 ms a degree, near the paper's estimates."""
    sds, correlation, sigma, tail = np.array([0.15, 0.0016]), 0.58, 0.08, 0.3
    covariance = np.outer(sds, sds) * [[1, correlation], [correlation, 1]]
    intercept, slope = rng.multivariate_normal([0.745, 0.0061], covariance, participants, method="cholesky").T
    who, step, _ = np.indices((participants, 5, repeats)).reshape(3, -1)
    angle = 40 * step
    rt = rng.normal(intercept[who] + slope[who] * angle - tail, sigma) + rng.exponential(tail, who.size)
    table = pd.DataFrame({"participant": who + 1, "angle": angle, "rt": rt.round(3)})
    return table[rt > 0.05].reset_index(drop=True)


def _derive(fit: "Fit") -> dict[str, "Quantity"]:
    intercept, slope = coefficients(fit).values()
    line = {"mean time at angle 0": intercept, "time per degree": slope}
    if fit.family == "exgaussian_location":
        line = {"location at angle 0": intercept, "location per degree": slope}
    found = {"line": fit.derive(line)}
    if person := person_factor(fit):
        found["each participant's line"] = fit.derive(line, by=person)
    return found


def _draw(fit: "Fit") -> Figures:
    forest = {"participants": fit.plot_groups} if person_factor(fit) else {}
    return {"lines": fit.plot_effects, **forest, "distribution": fit.pp_check}


mental_rotation = Template(
    name="mental_rotation",
    description="Response time as a line in the angle of rotation, with individual differences.",
    columns={
        "rt": "the time of a correct response, in any unit",
        "angle": "the angle between the two objects, in degrees",
        "participant": "who responded",
    },
    variants={
        "pooled": "one line for everybody",
        "intercept": "the intercept varies between participants",
        "slope": "the slope varies",
        "uncorrelated": "both vary, independently",
        "correlated": "both vary, and are correlated",
        "exgaussian": "as correlated, with skewed times; the line is that of their Gaussian part",
        "exgaussian_mean": "skewed times whose tail follows the angle too; the line is that of their mean",
    },
    default="exgaussian_mean",
    write=_write,
    generate=_generate,
    derive=_derive,
    draw=_draw,
)
