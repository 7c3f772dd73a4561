"""`fit`, and the `Model` behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..console import Printable
from ..designs.columns import Exclude
from ..designs.contrasts import ContrastChoice
from ..designs.group_options import Covariances
from ..errors import Error, list_some
from ..io.files import PathLike
from ..model.request import FamilyChoice, LinkChoice, Request
from ..model.specification import Specification
from ..pickling import HoldsClosures
from ..priors.matching import PriorTable
from ..priors.syntax import Prior, as_priors
from .fit import Fit
from .running import read_and_specify, sample_or_reuse, with_sample_prior
from .unknown_arguments import explaining_arguments

if TYPE_CHECKING:
    import bambi
    import pymc

    from ..backends.pymc.native import NativeModel
    from .simulations import Simulation


class Model(Printable, HoldsClosures):
    """A checked model that has not been sampled yet. The arguments are those of `fit`."""

    @explaining_arguments
    def __init__(
        self,
        formula: str | Sequence[str],
        data: Any,
        family: FamilyChoice = "gaussian",
        *,
        link: LinkChoice = None,
        prior: str | Prior | Sequence[Prior | str] = (),
        contrasts: ContrastChoice = None,
        exclude: Exclude = None,
        data2: Covariances = None,
    ) -> None:
        request = Request(formula, family, link, as_priors(prior), contrasts, exclude, data2=data2)
        self._specification, self._source = read_and_specify(request, data)

    @property
    def priors(self) -> PriorTable:
        """Every prior, default or not, exactly as it will be sampled."""
        return self._specification.priors

    @cached_property
    def _native(self) -> "NativeModel":
        from ..backends.pymc.native import NativeModel

        return NativeModel(self._specification)

    @property
    def bambi(self) -> "bambi.Model":
        """The model in Bambi, already built. If Bambi cannot express it, an error says why."""
        return self._native.bambi

    @property
    def pymc(self) -> "pymc.Model":
        """The model in PyMC, with a variable for each row of the summary. `fit` sees what you add to it."""
        return self._native.pymc

    @property
    def _extended(self) -> Specification:
        """The description, with whatever has been added in PyMC so far."""
        return replace(
            self._specification, additions=self._native.additions() if "_native" in vars(self) else ()
        )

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
        backend: str | None = None,
        sample_prior: str = "no",
    ) -> Fit:
        """Sample the posterior. The arguments are those of `lmmformula.fit`.

        The backend is "pymc" if anything has been added to `pymc`, and otherwise by default "compiled".
        """
        specification = with_sample_prior(self._extended, sample_prior)
        if (added := [x.name for x in specification.additions]) and backend == "compiled":
            raise Error(f"the compiled backend would ignore {list_some(added)}. Leave out backend=.")
        backend = ("pymc" if added else "compiled") if backend is None else backend
        posterior = sample_or_reuse(
            specification,
            self._source,
            chains=chains,
            draws=draws,
            warmup=warmup,
            seed=seed,
            backend=backend,
            cores=cores,
            file=file,
            progress=progress,
            pymc_model=self.pymc if backend == "pymc" else None,
        )
        return Fit(posterior, self._source)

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

        self._extended.refuse_extended("a simulation")
        return Simulation(self._specification, values, draws, seed)

    def __repr__(self) -> str:
        structure = self._specification.structure
        added = "".join(f"\nAdded in PyMC: {x.name} ({x.kind})" for x in self._extended.additions)
        return f"Model of the {structure.family.name} family\n{structure.design}\n\n{self.priors}{added}"


@explaining_arguments
def fit(
    formula: str | Sequence[str],
    data: Any,
    family: FamilyChoice = "gaussian",
    *,
    link: LinkChoice = None,
    prior: str | Prior | Sequence[Prior | str] = (),
    contrasts: ContrastChoice = None,
    exclude: Exclude = None,
    data2: Covariances = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    cores: int | None = None,
    seed: int | None = None,
    file: PathLike | None = None,
    progress: bool = True,
    backend: str = "compiled",
    sample_prior: str = "no",
) -> Fit:
    """Fit a Bayesian mixed model.

    Parameters
    ----------
    formula
        As in lme4, or a list as in brms's `bf()`: the first formula holds the response, and the others
        predict a family's other parameters ("sigma ~ group") or fix them ("bias = 0.5"). brms's own
        `bf(...) + bf(...)` may be pasted as one string, and gives several responses.
    data
        A table or the path of a file. It is never modified. A list of imputed tables gives pooled draws.
    family
        The response's distribution, such as "gaussian", "exgaussian", "psychometric" or "wiener". R's
        spellings work too: 'cumulative("probit")', "mixture(gaussian, gaussian)".
    link
        The first formula's link, or a mapping from parameters to links.
    prior
        Priors from `prior`, or R's `c(prior(...))` as a string. Every other parameter gets a wide
        default that is free of units.
    contrasts
        Maps a column to "treatment", "sum", "helmert", "poly", "sdif" or "equal_prior", or to its weights:
        a vector, a matrix with a row a level, or a DataFrame with a named column for each contrast.
    exclude
        Maps a reason to a condition for the rows to remove, as in `{"anticipations": "rt < 0.15"}`.
    data2
        Maps a name to a covariance matrix of levels, for `gr(g, cov = A)`.
    chains, draws, warmup
        `draws` are kept from each chain after `warmup`, by default 300. If the chains diverge or mix
        poorly they are extended, or run again more carefully; a warning says if that fails.
    cores
        By default all. The draws do not depend on it.
    seed
        The same seed gives the same draws, predictions and Bayes factors. By default one is drawn.
    file
        Save the fit here. If the file already holds a fit of the same data, formulas, priors and settings,
        that one is returned without sampling; if anything differs, it is fitted again and replaced.
    progress
        Whether to show a progress bar in a terminal or notebook.
    backend
        "pymc" samples `Model.pymc`. It gives the same posterior as "compiled", more slowly.
    sample_prior
        "only" gives a fit whose draws are the priors', which plots and predicts as any other.
    """
    model = Model(
        formula, data, family, link=link, prior=prior, contrasts=contrasts, exclude=exclude, data2=data2
    )
    return model.fit(
        chains=chains,
        draws=draws,
        warmup=warmup,
        cores=cores,
        seed=seed,
        file=file,
        progress=progress,
        backend=backend,
        sample_prior=sample_prior,
    )
