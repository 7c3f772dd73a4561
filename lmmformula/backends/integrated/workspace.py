"""Read a program's workspace without compiled code: each slot is linear in the scalars and the effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...arrays import Floats
from ...families.base.links import NUMERIC, unconstrained
from ..compiled.memory_layout import Slots
from ..compiled.program import Program


@dataclass(frozen=True)
class LinearSlots:
    """Some slots' values: offsets, plus weights on the scalars, on their links, and on the effects."""

    offsets: Floats
    scalars: sparse.csr_array
    links: sparse.csr_array
    effects: sparse.csr_array  # in the order of the program's position

    def reads(self, chosen: Slots) -> Floats:
        """Whether each slot depends on any of these scalars."""
        return (abs(self.scalars) + abs(self.links))[:, chosen].sum(axis=1) > 0


@dataclass(frozen=True)
class Workspace:
    program: Program

    @cached_property
    def _effects(self) -> Slots:
        return np.concatenate(
            [np.empty(0, np.intp), *(block.effects.ravel() for block in self.program.blocks)]
        )

    def resolve(self, slots: Slots) -> LinearSlots:
        rows, own = self.program.rows, self.program.scalars["slot"]
        total = step = sparse.eye_array(rows.shape[0], format="csr")[np.ravel(slots).astype(np.intp)]
        while (step := step @ rows).nnz:
            total = total + step
        return LinearSlots(
            total @ self.program.offsets, *(total[:, x] for x in (own, own + 1, self._effects))
        )

    def evaluate(self, linear: LinearSlots, scalars: Floats) -> Floats:
        """Slots that read no effect, shaped (slot, draw), from the scalars' values shaped likewise."""
        found = linear.offsets[:, None] + linear.scalars @ scalars
        if linear.links.nnz:
            linked = np.zeros_like(scalars)
            for k in np.unique(linear.links.indices):
                record = self.program.scalars[k]
                linked[k] = unconstrained(NUMERIC, scalars[k], (record["link_lower"], record["link_upper"]))
            found += linear.links @ linked
        return found

    def values(self, points: Floats, slots: Slots) -> Floats:
        """As `Program.values`, where a point holds the scalars' values and then, if needed, the effects."""
        count, linear = len(self.program.scalars), self.resolve(slots)
        if slots.size and np.isin(slots, self._effects).all():
            return points[:, count + linear.effects.indices].reshape(len(points), *slots.shape)
        found = self.evaluate(linear, points[:, :count].T)
        if linear.effects.nnz:
            found += linear.effects @ points[:, count:].T
        return found.T.reshape(len(points), *slots.shape)
