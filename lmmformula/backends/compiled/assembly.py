"""Assemble the program whose density is sampled: unknowns, linear predictors, then the likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...arrays import Floats
from ...designs.records import Matrices
from ...families.base.family import Array
from ...families.base.values import COVARIATE
from ...model import names
from ...model.cells import cells_of, distinct, interleaved
from ...model.declaration import Declarer, GroupSlots
from ...model.special import RESIDUALS, incomplete_rows, residual_name, simplexes, slope_matrices, slope_name
from ...model.specification import Specification, compile_contributions
from ...model.structure import Structure
from ...responses.choice_sets import refuse_sets, varies_within
from ...responses.observations import Observations
from .builder import Builder
from .kernel import Kernel
from .memory_layout import Slots
from .program import Program
from .sufficient_statistics import pool


@dataclass(frozen=True)
class Population:
    """One parameter's population predictor: `matrix` times the coefficients gives `rows`."""

    coefficients: Slots  # with the intercept at the mean of the predictors
    matrix: Floats
    rows: Slots


@dataclass(frozen=True)
class Assembly:
    """A program, and where the model's quantities lie in its workspace."""

    program: Program
    scalars: Mapping[str, int]  # coefficients, thresholds and constants, under brms's names
    groups: Mapping[str, GroupSlots]
    populations: Mapping[str, Population]
    latents: Mapping[str, Slots] = field(default_factory=dict)  # effects of no grouping, (effect, level)


def assemble(specification: Specification, declarer: Declarer | None = None) -> Assembly:
    structure = specification.structure
    declarer = declarer or Declarer(specification)
    builder = declarer.builder

    # Each name that a kernel may read, with its slot: one for all rows, or one for each.
    inputs: dict[str, int | Slots] = {name: builder.fixed(value) for name, value in structure.fixed.items()}
    scalars: dict[str, int] = {}
    for parameter in structure.constants:
        scalars[parameter.name] = declarer.scalar(
            specification.priors[parameter.name], domain=parameter.domain
        )
        inputs[parameter.name] = scalars[parameter.name] + 1
    coefficients = declarer.all_coefficients(inputs)
    for name in (name for shares in simplexes(structure.matrices).values() for name in shares):
        inputs[name] = scalars[name] = declarer.scalar(specification.priors[name])
    thresholds = dict(
        zip(names.threshold_names(structure.outcome.thresholds), declarer.thresholds(), strict=True)
    )
    inputs |= thresholds
    coarsest_first = sorted(structure.groupings, key=lambda grouping: len(grouping.levels))
    groups = {g.name: found for g in coarsest_first if (found := declarer.group_effects(g))}
    latents = _add_residuals(declarer, structure, inputs)
    for name, slots in coefficients.items():
        scalars |= _printed_coefficients(
            builder, specification, name, slots, thresholds if name == "mu" else {}
        )
    scalars |= {f"b_{name}": slot for name, slot in thresholds.items() if "mu" not in coefficients}

    pooled = pool(structure)
    matrices = pooled.matrices if pooled else structure.matrices
    populations = {}
    for name, slots in coefficients.items():
        values, means = matrices.predictors[name].matrix.values, structure.geometries[name].means
        # Pooled rows are rotated, so their first column stands in for the column of ones.
        centred = values - values[:, :1] * means if means.any() else values
        populations[name] = Population(slots, centred, builder.linear(slots, centred))
        inputs[name] = _add_predictor(builder, structure, matrices, name, populations[name].rows, groups)
    for column in matrices.special:
        alone = slope_matrices(matrices, column)
        slope = builder.linear(
            coefficients[column.parameter], alone.predictors[column.parameter].matrix.values
        )
        inputs[slope_name(column)] = _add_predictor(
            builder, structure, alone, column.parameter, slope, groups
        )

    declarer.finish()
    if pooled:
        builder.constant += pooled.constant
        builder.add(pooled.kernel, inputs | pooled.columns)
    else:
        observations, imputed = structure.observations, structure.imputed_observations
        read: dict[str, int | Array] = {
            **inputs,
            **observations.columns,
            **{COVARIATE + n: x for n, x in matrices.covariates.items()},
        }
        for kernel, part in specification.kernels:
            _check_shared_by_set(structure, kernel, read)
            _add_rows(builder, kernel, read, observations, part.rows)
        for kernel, part in compile_contributions(structure, imputed):
            _add_rows(builder, kernel, read, imputed, part.rows)
    return Assembly(
        builder.build(is_nonlinear=bool(structure.wiring.nonlinear)), scalars, groups, populations, latents
    )


def _add_residuals(
    declarer: Declarer, structure: Structure, inputs: dict[str, int | Slots]
) -> dict[str, Slots]:
    """The missing values' residuals are group effects with an SD of one, and are whitened like any other."""
    variables, builder = structure.design.formulas.imputed, declarer.builder
    rows, width = incomplete_rows(structure.matrices, variables), len(variables)
    slots = np.full((width, structure.matrices.rows), declarer.zero)
    if len(rows):
        sds, partials = builder.constants(np.ones(width)), np.full((width, width), declarer.zero)
        slots[:, rows] = builder.effects(sds, partials, np.ones(width), np.arange(len(rows)), len(rows))
    inputs |= {residual_name(name): row for name, row in zip(variables, slots, strict=True)}
    return {RESIDUALS: slots[:, rows]} if len(rows) else {}


def _printed_coefficients(
    builder: Builder,
    specification: Specification,
    parameter: str,
    slots: Slots,
    thresholds: Mapping[str, int],
) -> dict[str, int]:
    """Move the intercept, or the thresholds, from the predictors' mean to their zero."""
    structure = specification.structure
    columns, means = (
        structure.matrices.predictors[parameter].matrix.names,
        structure.geometries[parameter].means,
    )
    printed = {
        names.coefficient_name(parameter, column): int(slot)
        for column, slot in zip(columns, slots, strict=True)
    }
    if thresholds:
        del printed["b_Intercept"]
        moved = {
            f"b_{name}": builder.linear([slot, *slots], [1, *means])[0] for name, slot in thresholds.items()
        }
        return moved | printed
    if structure.is_centred(parameter):
        printed[names.coefficient_name(parameter, columns[0])] = builder.linear(slots, [1, *-means[1:]])[0]
    return printed


def _add_predictor(
    builder: Builder,
    structure: Structure,
    matrices: Matrices,
    parameter: str,
    population: Slots,
    groups: Mapping[str, GroupSlots],
) -> Slots:
    """Add the offset and the group effects, once a cell. Gives each row's slot."""
    predictor = matrices.predictors[parameter]
    terms = [replace(x, matrix=structure.in_basis(k, x.matrix)) for k, x in enumerate(matrices.group_terms)]
    varying = [
        (terms[effect.term], effect.column, slots)
        for group in groups.values()
        for effect, slots in zip(group.effects, group.values, strict=True)
        if effect.parameter == parameter
    ]
    if not varying and predictor.offset is None:
        return population[predictor.matrix.index]
    cell, first = cells_of(matrices, parameter)
    slots = [population[predictor.matrix.index[first]], *(at[term.codes[first]] for term, _, at in varying)]
    weights = [
        np.ones(len(first)),
        *(term.matrix.values[term.matrix.index[first], k] for term, k, _ in varying),
    ]
    offsets = 0.0 if predictor.offset is None else predictor.offset[first]
    return builder.linear(np.column_stack(slots), np.column_stack(weights), offsets)[cell]


def _add_rows(
    builder: Builder,
    kernel: Kernel,
    values: Mapping[str, int | Array],
    observations: Observations,
    rows: Array,
) -> None:
    """Add a kernel for some rows. Identical rows, such as equal answers in a cell, become one heavier row."""
    weights = observations.weights
    rows = rows[weights[rows] > 0]
    read = {
        name: np.broadcast_to(observations.gather(name, values.__getitem__, rows), rows.shape)
        for name in kernel.inputs + kernel.data
    }
    if len(rows):
        same, first = distinct(read.values(), len(rows))
        order = interleaved(distinct((read[name][first] for name in kernel.inputs), len(first))[0])
        builder.add(
            kernel,
            {name: x[first[order]] for name, x in read.items()},
            np.bincount(same, weights[rows])[order],
        )


def _check_shared_by_set(structure: Structure, kernel: Kernel, read: Mapping[str, int | Array]) -> None:
    """What a density reads once for a whole set must be the same in all its rows."""
    sets = structure.observations.sets
    for name in kernel.inputs + kernel.data:
        if sets is not None and isinstance(values := read.get(name), np.ndarray):
            remedy = f"The {structure.family.name} family needs one value for the whole set."
            fault = f"rows that differ in '{name.removeprefix(COVARIATE)}' or its predictors"
            refuse_sets(structure.design.outcome, sets, varies_within(sets, values), fault, remedy)
