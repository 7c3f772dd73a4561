"""The steps from a call's arguments to a posterior, which `fit`, `Model.fit` and `Fit.update` share."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import Error, warn
from ..formula.formulas import parse_formulas
from ..io.files import PathLike
from ..io.provenance import Source, naming_file_rows
from ..io.recording import open_source
from ..model.request import Request
from ..model.specification import Specification, specify
from ..posterior.draws import Posterior, sample_posterior
from ..posterior.pooled_draws import sample_pooled
from ..posterior.prior_draws import sample_priors
from ..priors.syntax import Prior
from ..sampling.settings import choose_settings

type Sources = Source | list[Source] | None


def read_and_specify(
    request: Request, data: Any, optional: Sequence[Prior] = ()
) -> tuple[Specification, Sources]:
    parse_formulas(request.formula)  # before a large file is read, or a formula is taken for a file's name
    is_pooled = isinstance(data, list | tuple)
    sources = [x if isinstance(x, Source) else open_source(x) for x in (data if is_pooled else [data])]
    # The fit must go on describing itself truly, whatever happens to the caller's lists and mappings.
    request = replace(request, **{name: copy(x) for name, x in vars(request).items() if name != "family"})
    tables = [source.table for source in sources]
    with naming_file_rows(tables[0] if len(tables) == 1 else None):
        specification = specify(request, tables if is_pooled else tables[0], optional)
    return specification, sources[0] if len(sources) == 1 else sources


def with_sample_prior(specification: Specification, choice: Any) -> Specification:
    """brms's "yes" needs nothing here, since Bayes factors and `idata` have the priors anyway."""
    if choice not in ("no", "yes", "only", True, False):
        raise Error(f'sample_prior is "no" or "only", not {choice!r}.')
    return replace(specification, request=replace(specification.request, ignores_responses=choice == "only"))


def files_of(source: Sources) -> list[Path]:
    """The data's files, which no output may replace."""
    return [
        file for x in (source if isinstance(source, list) else [source]) if x is not None for file in x.files
    ]


def sample_or_reuse(
    specification: Specification,
    source: Sources,
    *,
    chains: int,
    draws: int,
    warmup: int | None,
    seed: int | None,
    backend: str,
    cores: int | None = None,
    file: PathLike | None = None,
    progress: bool = True,
    pymc_model: Any = None,
) -> Posterior:
    settings = choose_settings(
        chains, draws, warmup, seed, specification.structure.family.target_accept, backend
    )
    if file is not None:
        from ..io.fits.storage import check_destination, reuse_posterior, save_posterior

        if specification.additions:
            raise Error(
                "file= cannot tell whether what was added in PyMC has changed. Use fit.save() instead."
            )
        if saved := reuse_posterior(file, specification, settings, any_seed=seed is None):
            return saved
        check_destination(file, files_of(source))
    if specification.request.ignores_responses:
        posterior = sample_priors(specification, settings)
    elif backend == "pymc":
        from ..backends.pymc.native import NativeModel
        from ..posterior.from_pymc import sample_pymc

        model = pymc_model or NativeModel(specification).pymc
        posterior = sample_pymc(specification, model, settings, cores=cores, progress=progress)
    else:
        sample = sample_pooled if specification.completed else sample_posterior
        posterior = sample(specification, settings, cores=cores, progress=progress)
    if file is not None:
        try:
            save_posterior(posterior, file, files_of(source))
        except Error as error:  # such as a full disk, which must not cost the fit itself
            warn(f"The fit was not saved: {error}")
    return posterior
