"""Sample one mode of a program by NUTS, until the chains converge or more work would be wasted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ..arrays import Flags, Floats
from ..backends.compiled.program import Program
from . import repair
from .cell_quadrature import CellQuadrature
from .convergence import Convergence
from .memory import available_bytes, needed_bytes
from .nuts import Chains, run_nuts
from .precondition import shape_for_draws
from .progress import progress_bar
from .settings import Settings, attempt_seed

type Summarise = Callable[[Program, Floats], Mapping[str, Floats]]
type Territory = Callable[[Floats], Flags]  # whether each position belongs to the mode

# Trajectories double in length. At these sizes they have 15 steps even with this target, so it is free.
_SIZES_WITH_STEPS_TO_SPARE, _FREE_TARGET = range(180, 600), 0.9
# Repairs may take this many times the first run's steps, or for a small model about 14 seconds.
_PATIENCE, _NANOSECONDS_A_DRAW = 12, 3.5e6


@dataclass(frozen=True)
class Run:
    program: Program  # whitened and preconditioned
    chains: Chains
    draws: Mapping[str, Floats]  # of the quantities that had to converge
    settings: Settings  # as finally used
    convergence: Convergence
    log_offset: float = 0.0  # what the full density adds to the program's, where that uses a quadrature

    @cached_property
    def whitened(self) -> Program:
        """The density in whose coordinates the positions are."""
        return replace(self.program, preconditioner=None)


@dataclass(frozen=True)
class Job:
    """What stays the same over the runs of one model."""

    quadrature: CellQuadrature
    summarise: Summarise  # turns positions shaped (chain, draw, coordinate) into what must converge
    cores: int
    progress: bool = False
    lenient: bool = False


def sample(
    job: Job, shaped: Program, settings: Settings, within: Territory | None = None, stage: str = "Sampling"
) -> Run:
    """`shaped` is the pilot's result. Only draws `within` the mode's territory are kept."""
    if shaped.size in _SIZES_WITH_STEPS_TO_SPARE:
        settings = replace(settings, target_accept=max(settings.target_accept, _FREE_TARGET))
    assert shaped.preconditioner
    is_in_bulk = shaped.preconditioner.is_averaged and not shaped.is_nonlinear
    shaped = job.quadrature.around_pilot(shaped)
    attempts: list[repair.Attempt] = []
    best: Run | None = None
    whole: Chains | None = None  # the chains to extend, not yet thinned
    label, steps, most_steps = stage, 0, 0.0
    for number in range(repair.ATTEMPTS):
        with progress_bar(label, job.progress) as report:
            whole, taken = _advance(
                shaped, settings, whole, attempt_seed(settings, number), job.cores, report
            )
        chains = whole.thinned(settings.thin)
        chains = chains.confined(within(chains.positions)) if within else chains
        whitened, flat = replace(shaped, preconditioner=None), chains.positions.reshape(-1, shaped.size)
        log_offset, is_accurate = job.quadrature.check(whitened, flat)
        draws = job.summarise(whitened, chains.positions)
        attempts.append(
            repair.judge(draws, chains.statistics["diverging"], settings, attempts, lenient=job.lenient)
        )
        verdict = attempts[-1].convergence
        if not is_accurate:
            verdict = verdict.with_fault("The quadrature of the trials missed their full density.")
        if not best or repair.badness(verdict) <= repair.badness(best.convergence) or best.convergence.faults:
            best = Run(shaped, chains, draws, settings, verdict, log_offset)
        if verdict.converged or repair.is_hopeless(attempts):
            break

        steps, most_steps = steps + taken, most_steps or _most_steps(shaped, settings, taken)
        pace, done = whole.statistics["n_steps"].mean() * settings.chains, whole.positions.shape[1]
        if is_accurate and repair.can_be_extended(attempts):
            settings, label = repair.extended(settings, verdict), f"{stage}: extending the chains"
            needed = pace * (settings.draws * settings.thin - done)
        else:
            settings, whole, label = (
                repair.more_careful(settings, verdict),
                None,
                f"{stage} again, more carefully",
            )
            needed = (
                pace
                * (settings.draws * settings.thin + settings.warmup)
                * (1 + bool(verdict.divergences) / 2)
            )
            # Chains that mix have a good shape, and their mean adds nothing to a pilot that found the bulk.
            if verdict.unmixed and not is_in_bulk:
                shaped = shape_for_draws(shaped, flat)
            if not is_accurate:
                shaped = job.quadrature.around_draws(shaped, whitened, flat, is_exact=number > 0)
        memory = needed_bytes(shaped.size, settings.chains, settings.draws, settings.warmup, settings.thin)
        if (is_accurate and steps + needed > most_steps) or memory > available_bytes():
            break
    assert best
    return best


def _advance(
    shaped: Program,
    settings: Settings,
    earlier: Chains | None,
    seed: int,
    cores: int,
    report: Callable[[float], None] | None,
) -> tuple[Chains, int]:
    """Chains of the full length, which continue any `earlier` ones, and about the steps that this took."""
    done = earlier.positions.shape[1] if earlier else 0
    draws, warmup = settings.draws * settings.thin - done, settings.warmup // (2 if earlier else 1)
    chains = run_nuts(
        shaped,
        chains=settings.chains,
        draws=draws,
        warmup=warmup,
        target_accept=settings.target_accept,
        cores=cores,
        seed=seed,
        starts=earlier.positions[:, -1] if earlier else None,
        report=report,
    )
    steps = int(chains.statistics["n_steps"].sum() * (1 + warmup / draws))
    return earlier.followed_by(chains) if earlier else chains, steps


def _most_steps(program: Program, settings: Settings, first: int) -> float:
    """Counted in steps and not by the clock, so that a seed gives the same fit on any machine."""
    rows = sum(len(term.weights) * (2 + len(term.slots)) for term in program.terms)
    nanoseconds = 700 + 18 * program.size + 2.5 * rows
    small = _NANOSECONDS_A_DRAW * settings.chains * max(settings.draws, 1000) / nanoseconds
    is_small = program.size < 200 and nanoseconds < 2e4
    return small if is_small else max(small, _PATIENCE * first)
