"""Count the work of sampling, and say how much of it repairs may take."""

from ..backends.compiled.program import Program
from .nuts import Chains
from .settings import Settings

# Repairs may take this many times the first run's steps, or for a small model about 14 seconds.
_PATIENCE, _NANOSECONDS_A_DRAW = 12, 3.5e6
_SMALL = 8e5  # nanoseconds for a step along each coordinate
_SLICE_STEP = 0.8  # its cost beside one of NUTS


def steps_of(chains: Chains, settings: Settings) -> float:
    return float(chains.statistics["n_steps"].sum()) * (_SLICE_STEP if settings.backend == "slices" else 1)


def _nanoseconds(program: Program) -> float:
    """A rough cost of one step."""
    return (
        700
        + 18 * program.size
        + 2.5 * sum(len(term.weights) * (2 + len(term.slots)) for term in program.terms)
    )


def is_small(program: Program) -> bool:
    return program.size * _nanoseconds(program) < _SMALL


def allowed_steps(program: Program, settings: Settings, first: float) -> float:
    """Counted in steps and not by the clock, so that a seed gives the same fit on any machine."""
    least = _NANOSECONDS_A_DRAW * settings.chains * max(settings.draws, 1000) / _nanoseconds(program)
    return least if is_small(program) else max(least, _PATIENCE * first)
