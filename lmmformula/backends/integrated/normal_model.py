"""Read an assembled model as a linear mixed model, if that is what it is.

Given its spreads (sigma, the SDs and the correlations), such a model's likelihood is normal in the
coefficients and group effects. Normal priors on coefficients join that likelihood. Other priors are wide,
and weigh the draws afterwards.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...arrays import Floats
from ...families.base.links import LINKS, NUMERIC
from ...priors.joint import covariance_factor
from ..compiled.assembly import Assembly, NormalRows
from ..compiled.backend import CompiledBackend
from ..compiled.builder import constrain
from ..compiled.memory_layout import Slots
from ..compiled.program import Block
from .cross_products import CrossProducts, gram
from .workspace import LinearSlots, Workspace

# With more spreads no simple proposal fits their posterior, and NUTS is quicker; the sooner if effects are
# few.
_MOST_SPREADS, _MOST_IF_SMALL, _SMALL = 24, 16, 200
_MOST_COLUMNS = 2500  # of the dense system
_MOST_COLLINEAR = 1e8  # the condition number up to which cross products keep enough digits


@dataclass(frozen=True)
class NormalModel:
    workspace: Workspace
    backend: CompiledBackend
    rows: NormalRows
    spreads: Slots  # the places among the scalars of those that are not integrated out
    coefficients: Slots  # and of those that are, which are the last columns before the response
    origin: Floats  # their least-squares estimates, from which they are measured
    largest: Block | None
    others: tuple[Block, ...]
    products: CrossProducts

    @cached_property
    def count(self) -> float:
        """Of the observations."""
        return float(self.rows.columns["count"].sum())

    @cached_property
    def squares(self) -> float:
        """Within the cells, where no parameter can explain them."""
        return float(self.rows.columns["squares"].sum())

    @cached_property
    def _covariances(self) -> LinearSlots:
        blocks = self.workspace.program.blocks
        slots: list[Any] = [
            self.rows.sigmas[:1],
            *(x.ravel() for block in blocks for x in (block.sds, block.partials)),
        ]
        return self.workspace.resolve(np.concatenate(slots))

    @cached_property
    def prior_slots(self) -> LinearSlots:
        slots = [slot for slot, _ in self.backend.priors]
        slots += [slot for potential in self.backend.potentials for slot in potential.inputs.values()]
        return self.workspace.resolve(np.array(slots, np.intp))

    @cached_property
    def normal_priors(self) -> Floats:
        """P, such that those priors add -|P (-coefficients, 1)|² / 2, with the coefficients from `origin`."""
        slots, found = self.prior_slots, [np.empty((0, len(self.coefficients) + 1))]
        is_read = slots.reads(self.coefficients)
        for k, (_, prior) in enumerate(self.backend.priors):
            if is_read[k] and prior.spelling.name == "normal":
                weights, (mean, sd) = (
                    slots.scalars[[k]].toarray()[0, self.coefficients],
                    prior.spelling.arguments,
                )
                found.append(np.append(weights, mean - slots.offsets[k] - weights @ self.origin)[None] / sd)
        return np.vstack(found)

    def scalars_at(self, positions: Floats) -> tuple[Floats, Floats]:
        """From the spreads' positions: every scalar, shaped (scalar, draw), and the log Jacobian."""
        records = self.workspace.program.scalars
        scalars, log_slope = np.zeros((len(records), len(positions))), np.zeros(len(positions))
        for place, position in zip(self.spreads, positions.T, strict=True):
            own = records[place]
            scalars[place], slope = constrain(
                own["centre"] + own["scale"] * position, (own["lower"], own["upper"])
            )
            log_slope += slope + math.log(own["scale"])
        return scalars, log_slope

    def covariances(self, scalars: Floats) -> tuple[Floats, dict[int, Floats]]:
        """Sigma, and by each block's first slot a root of its covariance over sigma², for each draw."""
        values = self.workspace.evaluate(self._covariances, scalars).T
        sigma, roots, at = LINKS[self.rows.sigma_link].inverse(NUMERIC, values[:, 0]), {}, 1
        for block in self.workspace.program.blocks:
            sds, partials = np.hsplit(
                values[:, at : (at := at + block.width * (1 + block.width))], [block.width]
            )
            roots[block.first] = covariance_factor(
                sds / sigma[:, None], partials.reshape(-1, *block.partials.shape)
            )
        return sigma, roots

    def log_prior(self, scalars: Floats) -> Floats:
        """Of every scalar, with the program's constant."""
        program, values = self.workspace.program, iter(self.workspace.evaluate(self.prior_slots, scalars))
        constant = program.constant + self.rows.constant
        total = constant + sum(prior.logpdf(next(values)) for _, prior in self.backend.priors)
        for potential in self.backend.potentials:
            inputs = {name: next(values) for name in potential.inputs}
            total += potential.density(NUMERIC, inputs.__getitem__, potential.data.__getitem__)
        is_inside = (program.scalars["lower"] <= scalars.T) & (program.scalars["upper"] >= scalars.T)
        return np.where(is_inside.all(axis=1), total, -np.inf)

    def has_narrow_prior(self, covariance: Floats) -> bool:
        """Whether a prior that is not normal is narrower than the coefficients' posterior without it.

        It may then make a second mode, which draws from that posterior would seldom visit.
        """
        weights = self.prior_slots.scalars[: len(self.backend.priors)][:, self.coefficients]
        sds = np.sqrt((weights * (weights @ covariance)).sum(axis=1))
        return any(
            sd > 0 and prior.spelling.name != "normal" and prior.quartiles[2] - prior.quartiles[0] < 2 * sd
            for sd, (_, prior) in zip(sds, self.backend.priors, strict=True)
        )


def read_normal_model(assembly: Assembly) -> NormalModel | None:
    """None unless the model has one sigma, few spreads, and a dense system that is small and well posed."""
    rows, program, backend = assembly.normal, assembly.program, assembly.declared.backend
    if rows is None or np.ptp(rows.sigmas) or len(program.scalars) == 0:
        return None
    assert isinstance(backend, CompiledBackend)
    workspace = Workspace(program)
    means, root = workspace.resolve(rows.means), np.sqrt(rows.columns["weight"])
    is_coefficient = np.bincount(means.scalars.indices, minlength=len(program.scalars)) > 0
    coefficients, spreads = np.flatnonzero(is_coefficient), np.flatnonzero(~is_coefficient)
    separable = [block for block in program.blocks if _reads_one_level(means, block, len(program.scalars))]
    largest = max(separable, key=lambda block: block.effects.size, default=None)
    others = tuple(block for block in program.blocks if block is not largest)
    inputs = [
        rows.sigmas[0],
        *(slot for potential in backend.potentials for slot in potential.inputs.values()),
    ]
    beside = workspace.resolve(np.array(inputs))
    if (
        not 0 < len(spreads) <= (_MOST_IF_SMALL if program.size < _SMALL else _MOST_SPREADS)
        or len(coefficients) + sum(block.effects.size for block in others) > _MOST_COLUMNS
        or means.links.nnz
        or beside.effects.nnz
        or beside.reads(coefficients).any()
    ):
        return None

    def weighted(matrix: sparse.csr_array) -> sparse.csr_array:
        return sparse.diags_array(root, format="csr") @ matrix

    def effects_of(block: Block) -> sparse.csr_array:
        return weighted(means.effects[:, block.positions.ravel() - len(program.scalars)])

    population, response = (
        weighted(means.scalars[:, coefficients]),
        root * (rows.columns["y"] - means.offsets),
    )
    if (origin := _least_squares(population, response)) is None:
        return None
    residuals = sparse.csr_array((response - population @ origin)[:, None])
    rest = sparse.hstack([*map(effects_of, others), population, residuals], format="csr")
    if largest is None:
        products = CrossProducts.of(sparse.csr_array((len(root), 1)), 1, rest)
    else:
        products = CrossProducts.of(effects_of(largest), largest.width, rest)
    return NormalModel(workspace, backend, rows, spreads, coefficients, origin, largest, others, products)


def _reads_one_level(means: LinearSlots, block: Block, first: int) -> bool:
    """Only then are a block's levels independent given the rest."""
    rows, columns = means.effects[:, block.positions.ravel() - first].nonzero()
    levels = np.empty(means.effects.shape[0], np.intp)
    levels[rows] = columns % block.levels
    return np.array_equal(levels[rows], columns % block.levels)


def _least_squares(matrix: sparse.csr_array, response: Floats) -> Floats | None:
    """None if the columns are nearly collinear."""
    products = gram(matrix)
    sizes = np.sqrt(np.diag(products)).clip(1e-300)
    strengths, axes = np.linalg.eigh(products / np.outer(sizes, sizes))
    if len(strengths) and not strengths[0] * _MOST_COLLINEAR > strengths[-1]:
        return None
    return axes @ ((response @ matrix / sizes) @ axes / strengths) / sizes
