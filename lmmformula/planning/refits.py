"""What the simulated studies of one model share: how each is fitted, and how their run is recognised."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from ..apa import as_plain
from ..api.fit import Fit
from ..api.model import Model
from ..api.running import files_of
from ..bayes_factors import testing
from ..bayes_factors.prior_choice import TestOptions
from ..errors import Error
from ..io.fits.data_frames import digest
from ..io.fits.models import describe_model
from ..model.request import Request
from ..model.specification import Specification
from ..posterior.draws import Posterior, sample_posterior
from ..sampling.settings import choose_settings

_WARMUP = 150


@dataclass(frozen=True)
class Test:
    """The arguments of `Fit.bayes_factor`."""

    what: str
    null: float = 0.0
    alternative: str = "two-sided"
    options: TestOptions = TestOptions()  # noqa: RUF009 (it is frozen)

    def run(self, posterior: Posterior) -> float:
        result = testing.bayes_factor(posterior, self.what, self.null, self.alternative, self.options)
        if not np.isfinite(result.log_bf10):
            raise Error("the Bayes factor is not a finite number.")
        return float(result.log_bf10)


@dataclass(frozen=True)
class Sampling:
    chains: int
    draws: int

    def __post_init__(self) -> None:
        choose_settings(self.chains, self.draws, _WARMUP, 0, 0.8)

    def fit(self, specification: Specification, rng: np.random.Generator) -> Posterior:
        """A fit that has converged, after the usual repairs."""
        target = specification.structure.family.target_accept
        settings = choose_settings(self.chains, self.draws, _WARMUP, int(rng.integers(2**31)), target)
        posterior = sample_posterior(specification, settings, cores=1)
        if not posterior.convergence.converged:
            fault = "did not mix" if posterior.convergence.unmixed else "diverged"
            raise Error(f"the chains {fault}, even after repair.")
        return posterior


def specification_of(model: Model | Fit) -> Specification:
    specification = model._extended if isinstance(model, Model) else model._posterior.specification
    specification.refuse_extended("simulated studies")
    return specification


def input_files(model: Model | Fit) -> list[Any]:
    return files_of(model._source)


def used_rows(specification: Specification) -> tuple[Request, pd.DataFrame]:
    """The model for the rows that it kept. It describes what is left after exclusions, so they are over."""
    design = specification.structure.design
    return replace(specification.request, exclude=None), design.source[design.kept].reset_index(drop=True)


def fingerprint(specification: Specification, settings: Mapping[str, Any]) -> str:
    """Everything but the seed that decides a simulated study's result."""
    model, vectors = describe_model(specification)
    plain = {name: as_plain(x) if isinstance(x, Mapping) else repr(x) for name, x in settings.items()}
    return digest([__version__, model, plain], vectors)
