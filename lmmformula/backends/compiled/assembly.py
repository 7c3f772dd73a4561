"""Assemble a model's compiled density, and read draws from the positions that were sampled."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from ...arrays import Floats
from ...designs.special_calls import SpecialCall
from ...families.base.family import Array
from ...families.base.links import NUMERIC, SYMBOLIC
from ...families.base.values import COVARIATE, Values, split_slot
from ...model.cells import distinct, interleaved
from ...model.declaration import declare, linear_input, reported, with_additions
from ...model.specification import Specification
from ...model.structure import Structure
from ...model.term import Declaration, Predictors
from ...numerics.special import Tensor
from ...numerics.symbols import Symbols
from ...priors.joint import covariance_factor
from ...responses.choice_sets import refuse_sets, varies_within
from ...responses.observations import Contribution, Observations
from .backend import CompiledBackend
from .builder import Builder
from .kernel import Kernel, compile_kernel
from .memory_layout import Slots
from .program import Program
from .sufficient_statistics import is_normal, normal_constant, single_rows, sufficient_statistics

type SlotReader = Callable[[Floats, Slots], Floats]  # the values of some slots at each row of positions


@dataclass(frozen=True)
class NormalRows:
    """The rows of `SufficientStatistics`, with the slots of their means and of sigma's linear predictor."""

    columns: Mapping[str, Floats]
    means: Slots
    sigmas: Slots
    sigma_link: str
    constant: float = 0.0  # of the log likelihood, unless the program's constant holds it


@dataclass(frozen=True)
class Assembly:
    """A program, and where the model's quantities lie in its workspace."""

    program: Program
    declared: Declaration
    normal: NormalRows | None = None  # the whole likelihood, if it is normal with a linear mean
    angles: Slots | None = None  # linear predictors to which a whole turn makes no difference


def assemble(specification: Specification) -> Assembly:
    structure, backend = specification.structure, CompiledBackend()
    declared, builder, statistics = (
        declare(specification, backend),
        backend.builder,
        sufficient_statistics(structure),
    )
    backend.finish_priors()
    matrices = statistics.matrices if statistics else structure.matrices
    predictors = Predictors(backend, matrices, declared.scalars, declared.effects)

    @cache
    def slots(name: str) -> int | Slots:
        return backend.slot(linear_input(structure, predictors, name, np.arange(matrices.rows)))

    if statistics:
        builder.constant += statistics.constant
        builder.add(
            statistics.kernel, {name: slots(name) for name in statistics.kernel.inputs} | statistics.columns
        )
    for observations in () if statistics else (response.observations for response in structure.responses):
        for kernel, part in kernels_of(specification, observations):
            read: dict[str, Any] = {plain: slots(plain) for _, plain in map(split_slot, kernel.inputs)}
            read |= {**observations.columns, **{COVARIATE + n: x for n, x in matrices.covariates.items()}}
            _check_shared_by_set(structure, kernel, read)
            is_timed = structure.family.is_smooth_in_time and observations is structure.observations
            _add_rows(builder, kernel, read, observations, part.rows, is_timed)
    links, normal = structure.wiring.links, None
    if statistics and links["mu"] == "identity":
        means, sigmas = np.broadcast_arrays(
            np.atleast_1d(slots("mu")), slots("sigma"), statistics.columns["y"]
        )[:2]
        normal = NormalRows(statistics.columns, means, sigmas, links["sigma"])
    elif is_normal(structure) and links["mu"] == "identity":
        normal = _unpooled_normal_rows(structure, predictors, slots)
    is_angle = structure.family.is_circular and links["mu"] == "identity" and "mu" in structure.inputs
    angles = np.unique(slots("mu")) if is_angle else None
    return Assembly(builder.build(is_nonlinear=bool(structure.wiring.nonlinear)), declared, normal, angles)


def _unpooled_normal_rows(
    structure: Structure, predictors: Predictors, slots: Callable[[str], int | Slots]
) -> NormalRows | None:
    """Smooths and multiple membership are normal effects too, though each row reads several levels."""
    rows = np.arange(structure.matrices.rows)
    parts = [x.as_effects(predictors, rows) for x in structure.terms if isinstance(x, SpecialCall)]
    if any(x is None for x in parts) or any(parameter != "mu" for parameter, _ in structure.matrices.calls):
        return None
    means, sigmas = np.broadcast_arrays(slots("mu"), slots("sigma"), rows)[:2]
    means = predictors.backend.add(means, None, [x for part in parts for x in part or ()])
    link = structure.wiring.links["sigma"]
    return NormalRows(single_rows(structure), means, sigmas, link, normal_constant(structure))


def kernels_of(
    specification: Specification, observations: Observations, *, additions: bool = True
) -> list[tuple[Kernel, Contribution]]:
    """Without `additions`, the kernels expect predictors that already hold what the terms add."""
    structure, kernels = specification.structure, specification.kernels
    additions = additions and bool(structure.matrices.calls)

    def density(part: Contribution, s: Symbols) -> Tensor:
        if additions:
            return part.density(with_additions(structure, SYMBOLIC, s.input, s.data))
        return part.density(Values(structure.wiring, SYMBOLIC, s.input, s.data))

    for part in observations.contributions:
        if (part.density, additions) not in kernels:
            kernels[part.density, additions] = compile_kernel(partial(density, part))
    return [(kernels[part.density, additions], part) for part in observations.contributions]


def _add_rows(
    builder: Builder,
    kernel: Kernel,
    values: Mapping[str, int | Array],
    observations: Observations,
    rows: Array,
    is_timed: bool,
) -> None:
    """Add a kernel for some rows. Identical rows, such as equal answers in a cell, become one heavier row."""
    weights = observations.weights
    rows = rows[weights[rows] > 0]
    read = {
        name: np.broadcast_to(observations.gather(name, values.__getitem__, rows), rows.shape)
        for name in kernel.inputs + kernel.data
    }
    times = [k for k, name in enumerate(kernel.data) if split_slot(name)[1] == "y"]
    if len(rows):
        same, first = distinct(read.values(), len(rows))
        order = interleaved(distinct((read[name][first] for name in kernel.inputs), len(first))[0])
        builder.add(
            kernel,
            {name: x[first[order]] for name, x in read.items()},
            np.bincount(same, weights[rows])[order],
            times[0] if is_timed and len(times) == 1 else None,
        )


def _check_shared_by_set(structure: Structure, kernel: Kernel, read: Mapping[str, int | Array]) -> None:
    """What a density reads once for a whole set must be the same in all its rows."""
    sets = structure.observations.sets
    for name in kernel.inputs + kernel.data:
        if sets is not None and isinstance(values := read.get(name), np.ndarray):
            remedy = f"The {structure.family.name} family needs one value for the whole set."
            fault = f"rows that differ in '{name.removeprefix(COVARIATE)}' or its predictors"
            refuse_sets(structure.design.outcome, sets, varies_within(sets, values), fault, remedy)


def scalar_draws(
    specification: Specification, assembly: Assembly, read: SlotReader, positions: Floats
) -> dict[str, Floats]:
    """Every row of the summary."""
    declared, shape = assembly.declared, positions.shape[:-1]
    wanted = [np.array(list(declared.scalars.values()), np.intp)]
    wanted += [slots.ravel() for root in declared.roots.values() for slots in (root.sds, root.partials)]
    values = read(positions.reshape(math.prod(shape), -1), np.concatenate(wanted)).reshape(*shape, -1)
    parts = iter(np.split(values, np.cumsum([len(slots) for slots in wanted])[:-1], axis=-1))
    scalars = dict(zip(declared.scalars, np.moveaxis(next(parts), -1, 0), strict=True))
    roots = {
        name: root.basis @ covariance_factor(next(parts), next(parts).reshape(*shape, *root.partials.shape))
        for name, root in declared.roots.items()
    }
    found = reported(specification.structure, NUMERIC, replace(declared, scalars=scalars, roots=roots))
    return {name: np.ascontiguousarray(draws) for name, draws in found.items()}


def effect_draws(assembly: Assembly, read: SlotReader, positions: Floats) -> dict[str, Floats]:
    """Each shaped (chain, draw, effect, level)."""
    flat, found = positions.reshape(-1, positions.shape[2]), {}
    for name, effects in assembly.declared.effects.items():
        draws = read(flat, effects.values).reshape(*positions.shape[:2], *effects.values.shape)
        is_plain = np.array_equal(effects.basis, np.eye(len(effects.basis)))
        found[name] = draws if is_plain else effects.basis @ draws
    return found
