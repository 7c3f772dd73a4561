"""Sample one mode of a program until the chains converge or more work would be wasted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ..arrays import Flags, Floats
from ..backends.compiled.program import Program
from ..errors import DataError
from . import repair
from .cell_quadrature import CellQuadrature
from .initialise import with_measured_widths
from .memory import fits_in_memory
from .nuts import Chains, run_nuts
from .precondition import corrected_by_draws, shape_for_draws
from .progress import Report, progress_bar
from .settings import Settings, attempt_seed
from .slicing import prepare_slices, run_slices
from .work import allowed_steps, is_small, steps_of

type Summarise = Callable[[Program, Floats], Mapping[str, Floats]]
type Territory = Callable[[Floats], Flags]  # whether each position belongs to the mode

# Trajectories double in length. At these sizes they have 15 steps even with this target, so it is free.
_SIZES_WITH_STEPS_TO_SPARE, _FREE_TARGET = range(180, 600), 0.9


@dataclass(frozen=True)
class Run(repair.Attempt):
    program: Program  # whitened and preconditioned
    chains: Chains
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
    fault_in_data: str = ""  # that may trap the chains, and is raised at once if it does


@dataclass(frozen=True)
class _Plan:
    """Of one run."""

    program: Program
    settings: Settings
    stage: str
    earlier: Chains | None = None  # to continue
    starts: Floats | None = None
    depth: int | None = None  # of the trajectories' tree, at most


def sample(
    job: Job, shaped: Program, settings: Settings, within: Territory | None = None, stage: str = "Sampling"
) -> Run:
    """`shaped` is the pilot's result. Only draws `within` the mode's territory are kept."""
    if shaped.size in _SIZES_WITH_STEPS_TO_SPARE:
        settings = replace(settings, target_accept=max(settings.target_accept, _FREE_TARGET))
    assert shaped.preconditioner
    is_in_bulk = shaped.preconditioner.is_averaged and not shaped.is_nonlinear
    shaped = with_measured_widths(job.quadrature.around_pilot(shaped))
    plan, attempts = _Plan(shaped, settings, stage), list[repair.Attempt]()
    plan = replace(plan, depth=7) if job.fault_in_data else plan
    best: Run | None = None
    steps = most_steps = 0.0
    for number in range(repair.ATTEMPTS):
        with progress_bar(plan.stage, job.progress) as report:
            whole, taken = _advance(plan, attempt_seed(settings, number), job.cores, report)
        run = _judged(job, plan, whole, within, attempts)
        attempts.append(run)
        if job.fault_in_data and not run.convergence.converged and repair.is_far_miss(run.convergence):
            raise DataError(job.fault_in_data)
        best = repair.better_of(best, run)
        if best.convergence.converged or repair.is_hopeless(attempts):
            break
        steps, most_steps = steps + taken, most_steps or allowed_steps(plan.program, settings, taken)
        # What it would take to lengthen these chains by the draws that were asked for.
        pace = steps_of(whole, plan.settings) * settings.draws / whole.positions.shape[1]
        following = _next_plan(job, run, whole, attempts, (most_steps - steps) / pace, stage, is_in_bulk)
        if not following or not fits_in_memory(shaped.size, following.settings):
            break
        plan = following
    assert best
    return best


def _judged(
    job: Job, plan: _Plan, whole: Chains, within: Territory | None, earlier: list[repair.Attempt]
) -> Run:
    chains, whitened = whole.thinned(plan.settings.thin), replace(plan.program, preconditioner=None)
    chains = chains.confined(within(chains.positions)) if within else chains
    log_offset, is_accurate = job.quadrature.check(whitened, chains.positions.reshape(-1, whitened.size))
    draws, diverging = job.summarise(whitened, chains.positions), chains.statistics["diverging"]
    verdict = repair.judge(draws, diverging, plan.settings, earlier, lenient=job.lenient).convergence
    if not is_accurate:
        verdict = verdict.with_fault("The quadrature of the trials missed their full density.")
    return Run(plan.settings, draws, verdict, plan.program, chains, log_offset)


def _next_plan(
    job: Job,
    run: Run,
    whole: Chains,
    attempts: list[repair.Attempt],
    lengths: float,
    stage: str,
    is_in_bulk: bool,
) -> _Plan | None:
    """None if it would take more than so many `lengths` of chains like the last."""
    shaped, settings, verdict = run.program, run.settings, run.convergence
    positions, again = run.chains.positions.reshape(-1, shaped.size), f"{stage} again, more carefully"
    if verdict.faults:
        is_exact = repair.is_far_miss(verdict) or any(x.convergence.faults for x in attempts[:-1])
        shaped = job.quadrature.around_draws(shaped, positions, is_exact=is_exact)
        return _Plan(
            shaped, settings, again, starts=whole.positions[:, -1] if settings.backend == "slices" else None
        )
    if settings.backend != "slices" and is_small(shaped) and repair.needs_slices(attempts):
        shaped, starts = prepare_slices(shaped, run.chains, attempt_seed(settings, 50), job.cores)
        return _Plan(shaped, replace(settings, thin=1, backend="slices"), again, starts=starts)
    if settings.backend == "slices" or repair.can_be_extended(run):
        thin = min(repair.extended_thinning(settings, verdict), settings.thin + int(lengths))
        shaped = shaped if settings.backend == "slices" else corrected_by_draws(shaped, positions)
        longer = _Plan(
            shaped,
            replace(settings, thin=thin),
            f"{stage}: extending the chains",
            whole,
            whole.positions[:, -1],
        )
        return longer if thin > settings.thin else None
    settings = repair.more_careful(settings, verdict)
    if (settings.thin + settings.warmup / settings.draws) * (1.5 if verdict.divergences else 1) > lengths:
        return None
    # Chains that mix have a good shape, and their mean adds nothing to a pilot that found the bulk.
    return _Plan(
        shape_for_draws(shaped, positions) if verdict.unmixed and not is_in_bulk else shaped, settings, again
    )


def _advance(plan: _Plan, seed: int, cores: int, report: Report | None) -> tuple[Chains, float]:
    """Chains of the full length, not yet thinned, and about the steps that this took."""
    settings, earlier = plan.settings, plan.earlier
    draws = settings.draws * settings.thin - (earlier.positions.shape[1] if earlier else 0)
    if settings.backend == "slices":
        assert plan.starts is not None
        warmup, chains = 0, run_slices(plan.program, plan.starts, draws, seed, cores, report)
    else:
        chains = run_nuts(
            plan.program,
            chains=settings.chains,
            draws=draws,
            warmup=(warmup := settings.warmup // (2 if earlier else 1)),
            target_accept=settings.target_accept,
            cores=cores,
            seed=seed,
            starts=plan.starts,
            depth=plan.depth or (8 if is_small(plan.program) else 10),  # slices are quicker than longer ones
            report=report,
        )
    steps = steps_of(chains, settings) * (1 + warmup / draws)
    return earlier.followed_by(chains) if earlier else chains, steps
