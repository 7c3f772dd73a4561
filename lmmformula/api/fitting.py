"""`fit`, and the `Model` and `Fit` behind it."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..designs.columns import Exclude
from ..errors import Error, FormulaError, warn
from ..families.base.family import Family
from ..formula import parse_formulas
from ..io.files import PathLike
from ..io.provenance import Source
from ..io.recording import open_source
from ..model.specification import Request, specify
from ..model.structure import LinkChoice
from ..model.updating import updated_formulas
from ..pickling import HoldsClosures
from ..posterior.draws import sample_posterior
from ..posterior.pooled_draws import sample_pooled
from ..priors.matching import PriorTable
from ..priors.merging import with_defaults
from ..priors.syntax import Prior, as_priors
from ..sampling.run import choose_settings
from .arguments import explaining_arguments, refuse_unknown
from .derived import Derived
from .estimates import Estimates
from .evidence import Evidence
from .figures import Figures
from .predictions import Predictions
from .reporting import Reporting

if TYPE_CHECKING:
    import bambi
    import pymc

    from .simulations import Simulation


class Fit(Estimates, Derived, Evidence, Predictions, Figures, Reporting):
    """A fitted model. Printing it gives the summary."""

    def save(self, path: PathLike) -> None:
        """Write the draws, data, formulas, priors and settings to one netCDF file, which `load` opens.

        An earlier fit of that name is replaced, but never any other file.
        """
        from ..io.fits.storage import save_posterior

        save_posterior(self._posterior, path, self._inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        # Worker processes return their results by pickle, which cannot hold a family's functions.
        from ..io.fits.storage import to_content

        return _from_content, (to_content(self._posterior),)

    def __deepcopy__(self, _: Any = None) -> "Fit":
        return self  # nothing changes a fit

    __copy__ = __deepcopy__

    def update(self, formula: str | Sequence[str] | None = None, data: Any = None, **changes: Any) -> "Fit":
        """Fit again with some arguments of `lmmformula.fit` changed, and all others as they were.

        Parameters
        ----------
        formula
            A string replaces the formula of its own parameter, and "." stands for what was there, as in
            ". ~ . + age" or "sigma ~ group". A list replaces all the formulas.
        data
            By default the same. A loaded fit has only the columns that its model used.
        **changes
            New priors are added to the earlier ones, and `prior=[]` goes back to the defaults. An earlier
            prior on a parameter that the new model lacks is dropped. A new family has its default links.
        """
        specification, settings = self._posterior.specification, self._posterior.requested
        request = specification.request
        defining = {name: getattr(request, name) for name in ("family", "link", "contrasts", "exclude")}
        sampling = {name: getattr(settings, name) for name in ("chains", "draws", "warmup", "seed")}
        known = [*defining, "prior", *sampling, "cores", "file", "progress"]
        refuse_unknown("update", changes, known)
        defining |= {"link": None} if "family" in changes else {}
        defining |= {name: changes.pop(name) for name in defining.keys() & changes.keys()}
        is_reset = "prior" in changes and not changes["prior"]
        added = as_priors(changes.pop("prior", ()))
        kept = [] if is_reset else with_defaults(added, request.prior)[len(added) :]
        formula = request.formula if formula is None else updated_formulas(specification, formula)
        if data is None:
            saved = [own.structure.design.source for own in specification.completed]
            data = self._source or saved or specification.structure.design.source
        try:
            model = Model.__new__(Model)
            model._specify(
                Request(formula, prior=added, participants=request.participants, **defining), data, kept
            )
        except FormulaError as error:
            if self._source is None and "have no column" in str(error):
                raise FormulaError(
                    f"{error}\nA saved fit holds only the columns that it used: give data=."
                ) from None
            raise
        return model.fit(**sampling | changes)


class Model(HoldsClosures):
    """A checked model that has not been sampled yet. The arguments are those of `fit`."""

    @explaining_arguments
    def __init__(
        self,
        formula: str | Sequence[str],
        data: Any,
        family: str | Family = "gaussian",
        *,
        link: LinkChoice = None,
        prior: Prior | Sequence[Prior] = (),
        contrasts: Mapping[str, str] | None = None,
        exclude: Exclude = None,
    ) -> None:
        self._specify(Request(formula, family, link, as_priors(prior), contrasts, exclude), data)

    def _specify(self, request: Request, data: Any, optional: Sequence[Prior] = ()) -> None:
        parse_formulas(
            request.formula
        )  # before a large file is read, or a formula is taken for a file's name
        is_pooled = isinstance(data, list | tuple)
        sources = [x if isinstance(x, Source) else open_source(x) for x in (data if is_pooled else [data])]
        self._source = sources if len(sources) != 1 else sources[0]
        self._files = [file for source in sources for file in source.files]
        # The fit must go on describing itself truly, whatever happens to the caller's lists and mappings.
        request = replace(request, **{name: copy(x) for name, x in vars(request).items() if name != "family"})
        tables = [source.table for source in sources]
        self._specification = specify(request, tables if is_pooled else tables[0], optional)

    @property
    def priors(self) -> PriorTable:
        """Every prior, default or not, exactly as it will be sampled."""
        return self._specification.priors

    @cached_property
    def bambi(self) -> "bambi.Model":
        """The model in Bambi, already built."""
        from .in_bambi import build_in_bambi

        return build_in_bambi(self._specification)

    @property
    def pymc(self) -> "pymc.Model":
        """The PyMC model that Bambi built. Its log density is the one that `fit` samples."""
        return self.bambi.backend.model

    @explaining_arguments
    def fit(
        self,
        *,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        cores: int | None = None,
        seed: int | None = None,
        file: PathLike | None = None,
        progress: bool = True,
    ) -> Fit:
        """Sample the posterior. The arguments are those of `lmmformula.fit`."""
        settings = choose_settings(
            chains, draws, warmup, seed, self._specification.structure.family.target_accept
        )
        specification, posterior = self._specification, None
        if file is not None:
            from ..io.fits.storage import check_destination, reuse_posterior

            posterior = reuse_posterior(file, specification, settings, any_seed=seed is None)
            if posterior is None:
                check_destination(file, self._files)
        sample = sample_pooled if specification.completed else sample_posterior
        result = Fit(posterior or sample(specification, settings, cores=cores, progress=progress))
        result._source = self._source
        if file is not None and posterior is None:
            try:
                result.save(file)
            except Error as error:  # such as a full disk, which must not cost the fit itself
                warn(f"The fit was not saved: {error}")
        return result

    def simulate(
        self, values: Mapping[str, Any] | None = None, *, draws: int | None = None, seed: int | None = None
    ) -> "Simulation":
        """Simulate responses for the model's rows, from its priors or from given values.

        Parameters
        ----------
        values
            Maps each name of the summary, such as "b_angle" or "sd_id__Intercept", to a number, or to one
            for each draw. Correlations default to zero. Group effects are drawn anew in every draw.
        draws
            The number of simulated data sets: by default 1 for given values, and up to 1,000 for the priors.
        seed
            The same seed gives the same simulation.

        Returns
        -------
        Simulation
            With `.responses` (draw, row), the true `.parameters` and `.ranef()`, and `.table()` to fit.
        """
        from .simulations import Simulation

        return Simulation(self._specification, values, draws, seed)

    def __repr__(self) -> str:
        structure = self._specification.structure
        return f"Model of the {structure.family.name} family\n{structure.design}\n\n{self.priors}"


@explaining_arguments
def fit(
    formula: str | Sequence[str],
    data: Any,
    family: str | Family = "gaussian",
    *,
    link: LinkChoice = None,
    prior: Prior | Sequence[Prior] = (),
    contrasts: Mapping[str, str] | None = None,
    exclude: Exclude = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    cores: int | None = None,
    seed: int | None = None,
    file: PathLike | None = None,
    progress: bool = True,
) -> Fit:
    """Fit a Bayesian mixed model.

    Parameters
    ----------
    formula
        As in lme4, or a list as in brms's `bf()`: the first formula holds the response, and the others
        predict a family's other parameters ("sigma ~ group") or fix them ("bias = 0.5").
    data
        A table or the path of a file. It is never modified. A list of imputed tables gives pooled draws.
    family
        The response's distribution, such as "gaussian", "exgaussian", "psychometric" or "wiener".
    link
        The first formula's link, or a mapping from parameters to links.
    prior
        Priors from `prior`. Every other parameter gets a wide default that is free of units.
    contrasts
        Maps a column to "treatment", "sum", "helmert", "poly" or "equal_prior".
    exclude
        Maps a reason to a condition for the rows to remove, as in `{"anticipations": "rt < 0.15"}`.
    chains, draws, warmup
        `draws` are kept from each chain after `warmup`, by default 300. If the chains diverge or mix
        poorly they are run again with smaller steps or more thinning; a warning says if that fails.
    cores
        By default all. The draws do not depend on it.
    seed
        The same seed gives the same draws, predictions and Bayes factors. By default one is drawn.
    file
        Save the fit here. If the file already holds a fit of the same data, formulas, priors and settings,
        that one is returned without sampling; if anything differs, it is fitted again and replaced.
    progress
        Whether to show a progress bar in a terminal or notebook.
    """
    model = Model(formula, data, family, link=link, prior=prior, contrasts=contrasts, exclude=exclude)
    return model.fit(
        chains=chains, draws=draws, warmup=warmup, cores=cores, seed=seed, file=file, progress=progress
    )


def load(path: PathLike, *, family: Family | None = None) -> Fit:
    """Open a fit that `Fit.save` or `file=` wrote. Nothing in the file is run as code.

    A fit with a family of your own needs that `family` again, since its code is not saved.
    """
    from ..io.fits.storage import load_posterior

    return Fit(load_posterior(path, family))


def _from_content(content: bytes) -> Fit:
    from ..io.fits.storage import from_content

    return Fit(from_content(content))
