"""Measure the Laplace approximation that whitens the group effects, by differences of the gradient.

Nothing here knows the family or the formulas, and any error costs only efficiency.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..backends.compiled.memory_layout import Slots
from ..backends.compiled.program import Block, LaplaceApproximation, Program
from ..priors.joint import covariance_factor
from .averaging import Density, averaged

_STEP = 1e-5
_WEIGHT_STEP = 0.02
_MANY_SCALARS, _WEAK = 20, 0.5


@dataclass
class _Local:
    """Near a point, the likelihood's slope in a block's effects u falls by precision u + coupling v."""

    precision: Floats  # (level, effect, effect)
    coupling: Floats  # (level, effect, regressor)
    regressors: Slots  # (level, regressor): the slots of v


def anchor(program: Program, point: Floats, cloud: Floats | None = None) -> Program:
    """Whiten around `point`, which holds the scalars' position and then the effects themselves.

    In the result, z = 0 gives those effects. The curvature is averaged over the points of `cloud`, if any.
    """
    centred = replace(program, laplace=None, preconditioner=None)
    if not program.blocks:
        return centred
    length = int(max(program.blocks[-1].means[-1], program.scalars["slot"].max(initial=0) + 1)) + 1
    values = centred.values(point[None], np.arange(length))[0]
    for block in program.blocks:
        values[block.means] = point[block.positions].mean(axis=1)
    priors = [_prior_precision(centred, block, point) for block in program.blocks]
    density = centred if cloud is None else averaged(centred, point, cloud - point)
    locals_, weight_slopes = _measure(centred, density, point, values)
    _absorb_nested(program.blocks, locals_, priors)

    drivers = program.scalars["slot"][program.drives] + 1
    offsets = np.zeros(len(program.offsets))
    triplets: list[tuple[Any, Any, Any]] = []  # weights, rows and slots, which broadcast together
    for block, local, prior, slopes in zip(program.blocks, locals_, priors, weight_slopes, strict=True):
        targets = np.einsum("jik,kj->ji", prior + local.precision, point[block.positions])
        offsets[block.targets.T] = targets + np.einsum("jir,jr->ji", local.coupling, values[local.regressors])
        offsets[block.first] = -slopes @ values[drivers]
        triplets.append((-local.coupling, block.targets.T[:, :, None], local.regressors[:, None, :]))
        triplets.append((slopes, block.first, drivers))
        if block is not program.blocks[-1]:
            triplets.append((np.array(1 / block.levels), block.means[:, None], block.effects))
    weights, rows, slots = np.concatenate([np.reshape(np.broadcast_arrays(*t), (3, -1)) for t in triplets], 1)
    used = weights != 0
    matrix = sparse.csr_array((weights[used], (rows[used], slots[used])), shape=program.rows.shape)
    precisions = tuple(np.ascontiguousarray(local.precision.transpose(1, 2, 0)) for local in locals_)
    return replace(centred, laplace=LaplaceApproximation(precisions, matrix, offsets))


def unwhitened(program: Program, positions: Floats) -> Floats:
    """Whitened `positions`, in the coordinates that `anchor` takes."""
    slots = np.concatenate([block.effects.ravel() for block in program.blocks] or [np.empty(0, np.intp)])
    scalars = positions[:, : len(program.scalars)]
    return np.hstack([scalars, program.values(positions, slots)])


def _prior_precision(centred: Program, block: Block, point: Floats) -> Floats:
    sds, partials = (
        centred.values(point[None], slots.astype(int))[0] for slots in (block.sds, block.partials)
    )
    inverse = np.linalg.inv(covariance_factor(np.ones(block.width), partials)) / sds
    return inverse.T @ inverse


def _response(density: Density, point: Floats, gradient: Floats, moved: Any, step: float) -> Floats:
    """How much the gradient falls for each unit that the coordinates `moved` rise together."""
    shifted = point.copy()
    shifted[moved] += step
    logp, changed = density(shifted)
    return (gradient - changed) / step if np.isfinite(logp) else np.zeros_like(gradient)


def _effect_responses(centred: Program, density: Density, point: Floats, gradient: Floats) -> list[Floats]:
    """For each block, the response to each of its effects, moved in every level at once."""
    return [
        np.stack([_response(density, point, gradient, at, _STEP * unit) for at, unit in pairs], axis=1)
        for pairs in (zip(block.positions, block.units, strict=True) for block in centred.blocks)
    ]


def _log_weights(centred: Program, responses: list[Floats]) -> Floats:
    """The log of each block's typical precision."""
    sums = [
        np.diag(r[block.positions].sum(axis=1)) for block, r in zip(centred.blocks, responses, strict=True)
    ]
    return np.array([np.log(total).mean() if (total > 0).all() else np.nan for total in sums])


def _measure(
    centred: Program, density: Density, point: Floats, values: Floats
) -> tuple[list[_Local], Floats]:
    gradient = density(point)[1]
    responses = _effect_responses(centred, density, point, gradient)
    driving = np.flatnonzero(centred.drives)
    drivers = centred.scalars["slot"][driving] + 1
    driven, weight_slopes = np.zeros((len(point), len(driving))), np.zeros((len(responses), len(driving)))
    for column, (scalar, slot) in enumerate(zip(driving, drivers, strict=True)):
        shifted = point.copy()
        shifted[scalar] -= _WEIGHT_STEP
        rate = (values[slot] - centred.values(shifted[None], np.array([slot]))[0, 0]) / _WEIGHT_STEP
        if not rate:
            continue
        driven[:, column] = _response(density, point, gradient, scalar, _STEP) / rate
        if centred.weighs[scalar]:
            there = _log_weights(centred, _effect_responses(centred, density, shifted, density(shifted)[1]))
            change = (_log_weights(centred, responses) - there) / (_WEIGHT_STEP * rate)
            weight_slopes[:, column] = np.clip(np.nan_to_num(change), -2, 2)

    locals_ = []
    for index, block in enumerate(centred.blocks):
        at = block.positions.T
        couplings = [_strongest(driven[at] + gradient[at][:, :, None] * weight_slopes[index], block.units)]
        regressors = [np.broadcast_to(drivers, (block.levels, len(drivers)))]
        for earlier, response in zip(centred.blocks[:index], responses, strict=False):
            # A level nested in another factor follows its parent's effects; a crossed one, their mean.
            parents = _parents(block, earlier)
            means = np.broadcast_to(earlier.means, (block.levels, earlier.width))
            couplings.append(response[at])
            regressors.append(means if parents is None else earlier.effects.T[parents])
        precision = _nearest_precision(responses[index][at], block.units)
        locals_.append(_Local(precision, np.concatenate(couplings, 2), np.hstack(regressors)))
    return locals_, weight_slopes


def _strongest(coupling: Floats, units: Floats) -> Floats:
    """With many scalars, the weak ties between them and the effects cost more than they save."""
    if coupling.shape[2] < _MANY_SCALARS:
        return coupling
    sizes = np.abs(coupling) * units[:, None]
    return coupling * (sizes > _WEAK * sizes.max(axis=1, keepdims=True).mean(axis=0))


def _parents(block: Block, coarser: Block) -> Slots | None:
    if block.codes.shape != coarser.codes.shape:
        return None
    parents = np.zeros(block.levels, np.intp)
    parents[block.codes] = coarser.codes
    return parents if np.array_equal(parents[block.codes], coarser.codes) else None


def _nearest_precision(matrices: Floats, units: Floats) -> Floats:
    scale = np.outer(units, units)
    sizes, axes = np.linalg.eigh((matrices + matrices.transpose(0, 2, 1)) * (scale / 2))
    return (axes * np.maximum(sizes, 0)[:, None, :]) @ axes.transpose(0, 2, 1) / scale


def _absorb_nested(blocks: tuple[Block, ...], locals_: list[_Local], priors: list[Floats]) -> None:
    """Integrate each nested block out of its parent's Laplace approximation, finest first."""
    for index in reversed(range(len(blocks))):
        child = locals_[index]
        start = child.coupling.shape[2]
        for above in reversed(range(index)):
            parent, width = locals_[above], blocks[above].width
            start -= width
            parents = _parents(blocks[index], blocks[above])
            if parents is None:
                continue
            solved = np.linalg.solve(priors[index] + child.precision, child.coupling[:, :, : start + width])
            explained = child.coupling[:, :, start : start + width].transpose(0, 2, 1) @ solved
            np.subtract.at(parent.precision, parents, explained[:, :, start:])
            np.subtract.at(parent.coupling, parents, explained[:, :, :start])
            parent.precision = _nearest_precision(parent.precision, blocks[above].units)
