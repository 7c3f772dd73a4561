"""Run many independent simulated studies: here, in local processes, or on any executor.

A study's random numbers depend only on the seed and on its key, so neither the number of workers, nor
their order, nor running a study twice changes a result. The local workers are processes, because much of
a small fit is Python and holds the interpreter's lock. loky starts them without importing the user's script.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cloudpickle
import numpy as np

from ..arguments import whole_number
from ..errors import AnalysisWarning, Error, warn
from ..sampling.nuts import available_cores
from ..sampling.progress import progress_bar
from ..sampling.settings import single_threaded
from .journal import Journal, Key, Result

type Study = Callable[[Key, np.random.Generator], Result]
type Keep = Callable[[Key, Result], None]

_QUEUED = 256  # tasks at a time on an executor of unknown size
_LAST_CHANCES = 2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Workers:
    """Make one with `choose_workers`."""

    executor: Executor | None
    cores: int
    progress: bool
    queued: int = _QUEUED


def choose_workers(executor: Any, cores: int | None, progress: bool) -> Workers:
    count = available_cores() if cores is None else whole_number("cores", cores, 1)
    if hasattr(executor, "get_executor"):  # a Dask client
        queued = max(_QUEUED, 2 * sum(executor.nthreads().values()))
        return Workers(executor.get_executor(pure=False), count, progress, queued)
    if executor is not None and not isinstance(executor, Executor):
        raise Error(f"executor must be a concurrent.futures executor or a Dask Client, not {executor!r}.")
    return Workers(executor, count, progress)


@contextmanager
def quietly() -> Iterator[None]:
    """What would be a warning for real data is counted, or means nothing, in a simulated study."""
    with warnings.catch_warnings(), single_threaded():
        warnings.simplefilter("ignore", AnalysisWarning)
        yield


def run_studies(study: Study, keys: Sequence[Key], journal: Journal, workers: Workers) -> list[Result]:
    """A result for each key. That of a study that raised an error has "failed", with the reason."""
    results = {key: journal.results[key] for key in keys if key in journal.results}

    def pending() -> list[Key]:
        return [key for key in keys if key not in results]

    with progress_bar("Simulating studies", workers.progress) as report:

        def keep(key: Key, result: Result) -> None:
            if not result.get("may_pass"):
                journal.add(key, result)
            results[key] = result
            if report:
                report(len(results) / len(keys))

        # The first study runs here, and leaves compiled code on disk for all the others.
        is_alone = workers.executor is None and workers.cores == 1
        packed = b"" if is_alone else cloudpickle.dumps((study, journal.seed))
        for key in pending()[: None if is_alone else 1]:
            keep(key, _run(study, journal.seed, key))
        if workers.executor is not None:
            # Threads share the warning filters and BLAS's settings, so those must not change under them.
            with quietly():
                _drain(workers.executor, packed, pending(), workers.queued, keep)
            if left := pending():
                warn(f"the executor lost its workers, so the last {len(left)} studies run on this computer.")
        while left := pending():
            for suspect in _locally(packed, left, workers.cores, keep):
                # A crash breaks the whole pool, so only a run by itself shows which study is to blame.
                if all(_locally(packed, [suspect], 1, keep) for _ in range(_LAST_CHANCES)):
                    results[suspect] = {"failed": "its process died three times, perhaps for lack of memory."}
    return [results[key] for key in keys]


def _run(study: Study, seed: int, key: Key) -> Result:
    try:
        with quietly():
            return study(key, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key)))
    except Error as error:
        return {"failed": str(error)}
    except Exception as error:  # such as a lack of memory, which need not happen again
        return {"failed": f"{type(error).__name__}: {error}", "may_pass": True}


_unpack = lru_cache(maxsize=1)(cloudpickle.loads)


def _run_packed(packed: bytes, key: Key) -> Result:
    """A worker unpacks the study once, and so keeps whatever that has prepared."""
    study, seed = _unpack(packed)
    return _run(study, seed, key)


def _locally(packed: bytes, keys: Sequence[Key], cores: int, keep: Keep) -> list[Key]:
    import loky

    pool = loky.ProcessPoolExecutor(min(cores, len(keys)), env=_ONE_THREAD)
    try:
        return _drain(pool, packed, keys, cores + 1, keep)
    finally:
        pool.shutdown(kill_workers=True)


def _drain(executor: Executor, packed: bytes, keys: Sequence[Key], queued: int, keep: Keep) -> list[Key]:
    """Run studies until none is left or the executor breaks. Gives those that were lost on the way."""
    waiting, lost = list(reversed(keys)), []
    running: dict[Future[Result], Key] = {}
    try:
        while waiting or running:
            while waiting and len(running) < queued:
                key = waiting.pop()
                try:
                    running[executor.submit(_run_packed, packed, key)] = key
                except BrokenExecutor:
                    lost.append(key)
                    waiting.clear()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key = running.pop(future)
                if _is_lost(future):
                    lost.append(key)
                else:
                    keep(key, future.result())
    finally:
        for future in running:
            future.cancel()
    return lost


def _is_lost(future: Future[Result]) -> bool:
    # Dask, which is optional, gives up on a task with its own KilledWorker.
    return (
        future.cancelled()
        or isinstance(future.exception(), BrokenExecutor)
        or type(future.exception()).__name__ == "KilledWorker"
    )
