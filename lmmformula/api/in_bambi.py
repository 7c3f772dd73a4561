"""The model in Bambi and PyMC.

Bambi builds each formula's population predictor. Its likelihood hands those to one operation, which adds
the priors, the correlated group effects and the family through the same compiled density that `fit`
gives to nutpie.
"""

from dataclasses import replace
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from scipy import sparse

from ..backends.compiled.assembly import Assembly, Population, assemble
from ..backends.compiled.memory_layout import Slots
from ..backends.compiled.program import Program
from ..model.specification import Specification
from ..posterior.draws import scalar_draws
from ..posterior.pooled_draws import refuse_pooled
from ..sampling.initialise import initialise
from ..sampling.run import single_threaded


class Density(Op):
    """The log density, and its gradients, given the position and the population predictors."""

    def __init__(self, program: Program, rows: Slots) -> None:
        kept = np.ones(len(program.offsets))
        kept[rows] = 0  # these rows come from Bambi instead
        self.program, self.rows = (
            replace(program, rows=sparse.csr_array(sparse.diags_array(kept) @ program.rows)),
            rows,
        )

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(x) for x in inputs], [pt.dscalar(), pt.dvector(), pt.dvector()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        results = self.program.with_offsets(inputs[0], self.rows, inputs[1])
        for storage, result in zip(output_storage, results, strict=True):
            storage[0] = np.asarray(result)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * gradient for gradient in outputs[1:]]


class Named(Op):
    """The summary's parameters at a position."""

    def __init__(self, specification: Specification, assembly: Assembly, program: Program) -> None:
        self.arguments = (specification, assembly, program)

    def at(self, position: Any) -> dict[str, Any]:
        return scalar_draws(*self.arguments, position[None])

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dvector()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = np.concatenate(list(self.at(inputs[0]).values()))


def _coefficients(program: Program, population: Population, position: Any) -> Any:
    by_slot, values = {slot: k for k, slot in enumerate(program.scalars["slot"])}, []
    for slot in population.coefficients:
        if slot not in by_slot:
            values.append(pt.constant(program.offsets[slot], dtype="float64"))
            continue
        scalar = program.scalars[by_slot[slot]]
        value = scalar["centre"] + scalar["scale"] * position[by_slot[slot]]
        bounds = [float(end) if np.isfinite(end) else None for end in (scalar["lower"], scalar["upper"])]
        values.append(
            value if bounds == [None, None] else pm.distributions.transforms.Interval(*bounds).backward(value)
        )
    return pt.stack(values)


def build_in_bambi(specification: Specification) -> bmb.Model:
    refuse_pooled(specification, "one PyMC model")
    assembly = assemble(specification)
    with single_threaded():
        shaped = initialise(assembly.program)
    assert shaped.preconditioner
    program, mode = replace(shaped, preconditioner=None), shaped.preconditioner.centre
    populations = [x for x in assembly.populations.values() if len(x.coefficients)]
    # Bambi's formulas are evaluated as code, so they hold only names made here, never the user's.
    parameters = ["mu", *(f"predictor{k}" for k in range(1, len(populations)))]
    # Bambi wants one length for all, and refuses a constant column, so each matrix ends in rows of zeros.
    cells = 1 + max((len(x.matrix) for x in populations), default=1)

    def position() -> Any:
        model = pm.modelcontext(None)
        return (
            model["position"]
            if "position" in model
            else pm.Flat("position", shape=program.size, initval=mode)
        )

    def prior_for(population: Population | None) -> bmb.Prior:
        def coefficients(name: str, dims: Any = None) -> Any:
            values = _coefficients(program, population, position()) if population else pt.zeros(1)
            return pm.Deterministic(name, values if dims else values[0], dims=dims)

        return bmb.Prior("Coefficients", dist=coefficients)

    def likelihood(name: str, **predictors: Any) -> Any:
        named = Named(specification, assembly, program)
        vector: Any = named(position())
        for k, label in enumerate(named.at(mode)):
            pm.Deterministic(label.replace("/", "\N{DIVISION SLASH}"), vector[k])
        values = [
            predictors[parameter][: len(x.rows)]
            for parameter, x in zip(parameters, populations, strict=False)
        ]
        rows = np.concatenate([np.empty(0, np.intp), *(x.rows for x in populations)])
        outputs: Any = Density(program, rows)(position(), pt.concatenate([pt.zeros(0), *values]))
        return pm.Potential("log_density", outputs[0])

    matrices = [np.pad(x.matrix, ((0, cells - len(x.matrix)), (0, 0))) for x in populations] or [
        np.eye(cells, 1)
    ]
    family = bmb.Family(
        specification.structure.family.name,
        bmb.Likelihood("Compiled", params=parameters, parent="mu", dist=likelihood),
        dict.fromkeys(parameters, "identity"),
    )
    model = bmb.Model(
        bmb.Formula(*(f"{name if k else 'cell'} ~ 0 + I(X{k})" for k, name in enumerate(parameters))),
        pd.DataFrame({"cell": np.arange(cells, dtype=float)}),
        family=family,
        priors={
            name: {f"I(X{k})": prior_for(populations[k] if populations else None)}
            for k, name in enumerate(parameters)
        },
        auto_scale=False,
        center_predictors=False,
        extra_namespace={f"X{k}": matrix for k, matrix in enumerate(matrices)},
    )
    model.build()
    return model
