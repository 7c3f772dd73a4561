"""Population and group coefficients, as brms's fixef, ranef and coef give them."""

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..model.groups import Grouping
from ..model.names import qualified
from .conditional_coefficients import DrawScope, fitted_effects
from .draws import Posterior
from .intervals import describe_draws


def population_draws(posterior: Posterior) -> dict[str, Floats]:
    """By their labels in the summary."""
    rows = posterior.structure.parameters.values()
    return {row.label: posterior.flat(row.name) for row in rows if row.is_coefficient}


def level_draws(posterior: Posterior, grouping: Grouping, *, with_population: bool) -> dict[str, Floats]:
    """Each coefficient shaped (draw, level). One that does not vary is the same in every level."""
    if not with_population:
        effects = fitted_effects(posterior, grouping)
        found: dict[str, Floats] = {}
        for k, effect in enumerate(grouping.effects):
            name = qualified(effect.parameter, effect.coefficient)  # of which each stratum has its own levels
            found[name] = found[name] + effects[:, k] if name in found else effects[:, k]
        return found
    scope, shape = DrawScope(posterior, grouping), (posterior.count, len(grouping.levels))
    return {label: np.broadcast_to(scope[name], shape) for name, label in scope.coefficients.items()}


def population_table(posterior: Posterior, level: float, summary: bool = True) -> pd.DataFrame:
    draws = population_draws(posterior)
    if not summary:
        return pd.DataFrame(draws).rename_axis("draw")
    return describe_draws(np.reshape(list(draws.values()), (-1, posterior.count)).T, level, list(draws))


def group_tables(
    posterior: Posterior, level: float, *, with_population: bool, summary: bool = True
) -> dict[str, pd.DataFrame]:
    tables = {}
    for grouping in posterior.structure.groupings:
        levels = pd.Index(grouping.levels, name=grouping.name)
        draws = level_draws(posterior, grouping, with_population=with_population)
        if not summary:
            columns = pd.MultiIndex.from_product([levels, list(draws)], names=[grouping.name, "coefficient"])
            values = np.stack(list(draws.values()), axis=2).reshape(posterior.count, -1)
            tables[grouping.name] = pd.DataFrame(values, columns=columns).rename_axis("draw")
            continue
        stacked = pd.concat(
            {name: describe_draws(x, level, levels) for name, x in draws.items()}, names=["coefficient"]
        )
        by_level = np.arange(len(stacked)).reshape(len(draws), -1).T.ravel()
        tables[grouping.name] = stacked.swaplevel().iloc[by_level]
    return tables
