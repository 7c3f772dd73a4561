"""A model's one PyMC model, and what the user has added to it since it was built."""

from typing import Any

import pymc as pm

from ...errors import Error
from ...model.specification import Addition, Specification
from .in_bambi import BambiLimitError, build_in_bambi
from .likelihood import build_model


class NativeModel:
    def __init__(self, specification: Specification) -> None:
        specification.require_own_density("one PyMC model")
        self._bambi: Any = None
        try:
            self._bambi = build_in_bambi(specification)
            self._pymc = self._bambi.backend.model
        except BambiLimitError as error:
            self._limit = str(error)
            try:
                self._pymc = build_model(specification)
            except ValueError as clash:
                raise Error(
                    f"PyMC needs distinct names for its variables: {clash}. Rename that column."
                ) from clash
        self._own = set(self._pymc.named_vars)

    @property
    def bambi(self) -> Any:
        if self._bambi is None:
            raise Error(self._limit)
        return self._bambi

    @property
    def pymc(self) -> pm.Model:
        if self._bambi and not (self._bambi.built and self._bambi.backend.model is self._pymc):
            raise Error(
                "model.bambi was changed or built again, so it is no longer this model. Sample it with "
                "model.bambi.fit(), or give the priors to lmm.Model and add potentials to model.pymc."
            )
        return self._pymc

    def additions(self) -> tuple[Addition, ...]:
        model = self.pymc
        kinds = {
            "parameter": model.free_RVs,
            "observed variable": model.observed_RVs,
            "potential": model.potentials,
            "deterministic": model.deterministics,
        }
        return tuple(
            Addition(x.name, kind) for kind, own in kinds.items() for x in own if x.name not in self._own
        )
