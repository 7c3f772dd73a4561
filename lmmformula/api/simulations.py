"""What `Model.simulate` gives."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import whole_number
from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.parameters import Parameters
from ..console import Printable
from ..errors import Error
from ..model.specification import Specification
from ..posterior.one_response import own_parameters
from ..posterior.prediction import Prediction, as_observed
from ..posterior.simulated_tables import table_with
from ..posterior.simulation import assume, draw_prior, simulate_responses
from ..sampling.memory import require_bytes

_PRIOR_DRAWS = 1000
_DEFAULT_NUMBERS = 2**24
_BYTES_PER_NUMBER = 24  # each is held about three times while it is made


class Simulation(Printable):
    """Sets of responses that a model produces, each with the parameter values behind it."""

    def __init__(
        self,
        specification: Specification,
        values: Mapping[str, Any] | None,
        draws: int | None,
        seed: int | None,
    ) -> None:
        if draws is not None:
            count = whole_number("draws", draws, 1)
        elif values is None:
            count = max(1, min(_PRIOR_DRAWS, _DEFAULT_NUMBERS // specification.structure.matrices.rows))
        else:
            count = max((np.size(x) for _, x in getattr(values, "items", tuple)()), default=1)
        structure = specification.structure
        effects = sum(len(x.levels) * len(x.effects) for x in structure.groupings)
        numbers = structure.matrices.rows + effects + len(structure.parameters)
        what = f"{count:,} simulations of {structure.matrices.rows:,} rows"
        require_bytes(_BYTES_PER_NUMBER * count * numbers, what, "Lower draws=.")
        self._rng = rng = np.random.default_rng(None if seed is None else whole_number("seed", seed, 0))
        self._source = "the priors" if values is None else "the given values"
        self._truth = (
            draw_prior(specification, rng, count)
            if values is None
            else assume(specification, rng, values, count)
        )
        self._columns = simulate_responses(self._truth, rng)

    @cached_property
    def responses(self) -> Any:
        """The responses, shaped (draw, row), as `Fit.predict` gives its draws; several go by name."""
        if parts := self._truth.structure.parts:
            return {
                name: self._of(own_parameters(self._truth, part), part.column) for name, part in parts.items()
            }
        return self._of(self._truth, str)

    def _of(self, truth: Parameters, column: Callable[[str], str]) -> Any:
        own = {name: self._columns[column(name)] for name in ("y", "dec") if column(name) in self._columns}
        return as_observed(Prediction(Evaluation(truth), "response", self._rng), own)

    @property
    def parameters(self) -> pd.DataFrame:
        """The true values under the summary's names, a row for each draw."""
        return pd.DataFrame(dict(self._truth.scalars)).rename_axis("draw")

    def ranef(self, draw: int = 0) -> dict[str, pd.DataFrame]:
        """One draw's true group effects: for each grouping factor, a row a level."""
        return {
            g.name: pd.DataFrame(
                self._truth.effects[g.name][self._position(draw)].T,
                index=pd.Index(g.levels, name=g.name),
                columns=[effect.name for effect in g.effects],
            )
            for g in self._truth.structure.groupings
        }

    def table(self, draw: int = 0) -> pd.DataFrame:
        """The model's rows with one draw's responses, ready to be fitted with the same formulas."""
        position = self._position(draw)
        return table_with(self._truth.structure, {name: x[position] for name, x in self._columns.items()})

    def _position(self, draw: int) -> int:
        if whole_number("draw", draw, 0) >= self._truth.count:
            raise Error(f"draw must be below {self._truth.count}, the number simulated, not {draw}.")
        return draw

    def __repr__(self) -> str:
        shape = f"{self._truth.count} × {self._truth.structure.matrices.rows}"
        return f"Simulation from {self._source}: {shape} responses. See .responses, .parameters and .table()."
