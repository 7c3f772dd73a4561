"""What every group of a fit's methods starts from."""

from ..posterior.draws import Posterior


class HasPosterior:
    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior
