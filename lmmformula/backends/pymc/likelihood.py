"""Each response as an observed variable, from its family's own density and simulator."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from pytensor.link.numba.dispatch.scalar import register_scalar_funcify

from ...arrays import Floats
from ...families.base.family import Array
from ...families.base.links import NUMERIC, SYMBOLIC
from ...families.base.values import ABSENT, COVARIATE, Values, first_rows, split_slot
from ...model.declaration import linear_input, with_additions
from ...model.names import without_slash
from ...model.specification import Specification
from ...model.structure import Structure
from ...model.term import Predictors
from ...numerics.special import Compiled, Tensor
from ...numerics.symbols import Symbols
from ...responses.observations import Observations, Response
from ..numpy.responses import simulate
from .variables import declare_parameters

ROWS = "__obs__"  # Bambi's name for the dimension


@register_scalar_funcify(Compiled)
def _in_numba(op: Compiled, **_: Any) -> tuple[Any, str]:
    # The key holds the source, or PyTensor's cache would serve an edited function stale.
    folder = Path(inspect.getfile(Compiled)).parent
    source = b"".join((folder / f"{name}.py").read_bytes() for name in (op.module, "functions", "machine"))
    return op.function, f"{op.name}_{hashlib.sha256(source).hexdigest()}"


def build_model(specification: Specification) -> pm.Model:
    """Without Bambi."""
    with pm.Model() as model:
        observe(specification.structure, declare_parameters(specification))
    return model


def observe(structure: Structure, predictors: Predictors, given: Mapping[str, Tensor] | None = None) -> None:
    """Add every response. The linear predictors that are `given` take the place of the model's own."""
    rows = np.arange(structure.matrices.rows)

    def plain(name: str) -> Tensor:
        found = (given or {}).get(name)
        return pt.as_tensor(
            linear_input(structure, predictors, name, rows) if found is None else found, dtype="float64"
        )

    linear = with_additions(
        structure, SYMBOLIC, plain, partial(_column, structure, structure.observations)
    ).linear
    for response in structure.responses:
        _Likelihood(structure, response).add_to_model(linear)


def _column(structure: Structure, observations: Observations, name: str) -> Array:
    is_covariate = name.startswith(COVARIATE)
    return (
        structure.matrices.covariates[name.removeprefix(COVARIATE)]
        if is_covariate
        else observations.columns[name]
    )


def observed_columns(observations: Observations) -> list[str]:
    """The columns that a family simulates: the response or its shares, and any choice."""
    return [name for name in observations.columns if name.partition("[")[0] in ("y", "dec")]


def as_observed_value(columns: Mapping[str, Array]) -> Floats:
    """Simulated columns shaped (draw, row, ...), as one array shaped (draw, row, column)."""
    return np.dstack([columns[name] for name in ("y", "dec") if name in columns]).astype(float)


class _Likelihood:
    """An observation is a row, or a set of alternatives, whose rows then lie along a second axis."""

    def __init__(self, structure: Structure, response: Response) -> None:
        self.structure, self.response, self.observations = structure, response, response.observations
        sets, self.columns = self.observations.sets, observed_columns(self.observations)
        self.rows = (
            self.observations.observed
            if sets is None
            else np.where(sets == ABSENT, first_rows(sets)[:, None], sets)
        )
        self.value = np.nan_to_num(
            self._by_observation(
                np.column_stack([self.observations.columns[x] for x in self.columns]).astype(float)
            )
        )
        self.parts = []
        for part in self.observations.contributions:
            symbols, density = Symbols(), part.density
            logp = symbols.trace(lambda s, f=density: f(Values(structure.wiring, SYMBOLIC, s.input, s.data)))  # type: ignore[misc]
            self.parts.append((logp, symbols, part.rows[self.observations.weights[part.rows] > 0]))
        self.inputs = list(dict.fromkeys(split_slot(name)[1] for _, x, _ in self.parts for name in x.inputs))

    def _by_observation(self, table: Floats) -> Floats:
        """From (row, column) to (observation,), or (observation, number) if each has several."""
        value = table[self.rows].reshape(len(self.rows), -1)
        return value[:, 0] if value.shape[1] == 1 else value

    def add_to_model(self, linear: Callable[[str], Tensor]) -> None:
        model, name, is_sets = pm.modelcontext(None), without_slash(self.response.name), self.rows.ndim == 2
        is_every_row = not is_sets and len(self.rows) == self.structure.matrices.rows
        dims = [ROWS if is_every_row else f"{name}__{'set' if is_sets else 'row'}"]
        if dims[0] not in model.coords:
            model.add_coord(dims[0], self.observations.observed)
        inputs = [x if is_every_row or not x.ndim else x[self.rows] for x in map(linear, self.inputs)]
        self.is_shared = [not x.ndim for x in inputs]
        cores = ["(slot)" if x.ndim == 2 else "()" for x in inputs]
        if self.value.ndim == 2:
            labels = [
                f"{x}[{k + 1}]" if is_sets else x for k in range(self.rows[0].size) for x in self.columns
            ]
            dims.append(f"{name}__column")
            model.add_coord(dims[1], labels)
            inputs, cores = [*inputs, np.zeros(len(labels))], [*cores, "(k)"]  # which tells PyMC the width
        pm.CustomDist(
            name,
            *inputs,
            logp=self.logp,
            random=self.random,
            signature=f"{','.join(cores)}->{'(k)' if self.value.ndim == 2 else '()'}",
            observed=self.value,
            dims=dims,
            class_name=self.response.family.name,
        )

    def logp(self, value: Tensor, *inputs: Tensor) -> Tensor:
        observations, count = self.observations, len(self.rows)
        numbers, total = value.reshape((count, -1)), pt.zeros(count)
        for logp, symbols, chosen in self.parts:
            at = slice(None) if len(chosen) == count else np.searchsorted(observations.observed, chosen)
            arrays = {}
            for name, symbol in symbols.inputs.items():
                slot, plain = split_slot(name)
                x, is_shared = inputs[self.inputs.index(plain)], self.is_shared[self.inputs.index(plain)]
                arrays[symbol] = x.squeeze() if is_shared else x[at, slot or 0] if x.ndim == 2 else x[at]
            for name, symbol in symbols.columns.items():
                slot, plain = split_slot(name)
                if plain in self.columns:
                    arrays[symbol] = numbers[at, (slot or 0) * len(self.columns) + self.columns.index(plain)]
                else:
                    column = observations.gather(name, partial(_column, self.structure, observations), chosen)
                    arrays[symbol] = pt.constant(np.broadcast_to(column, chosen.shape).astype(float))
            total = total[at].inc(vectorize_graph(logp, arrays) * observations.weights[chosen])
        if observations.sets is None:
            return total
        # A set's density relies on its rows' being sorted by the answer that was given.
        return pt.switch(pt.eq(value, self.value).all(axis=-1), total, np.nan)

    def random(self, *inputs: Floats, rng: np.random.Generator, size: Any) -> Floats:
        structure, rows = self.structure, self.structure.matrices.rows
        by_row = {}
        for name, x in zip(self.inputs, inputs, strict=False):
            by_row[name] = np.full((1, rows), np.ravel(x)[0])
            by_row[name][0, self.rows] = np.ravel(x)[0] if np.size(x) == 1 else x
        by_row |= {name: np.full((1, rows), x) for name, x in structure.fixed.items()}
        v = Values(
            structure.wiring, NUMERIC, by_row.__getitem__, partial(_column, structure, self.observations)
        )
        drawn = simulate(structure, rng, v, self.response)
        is_joint = structure.parts and self.response is structure.responses[0]
        table = np.dstack([drawn[name] for name in self.columns]) if is_joint else as_observed_value(drawn)
        return self._by_observation(table[0])
