"""Numbers that a saved fit must give again when it is opened, or its draws would mean something else."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...arrays import Floats
from ...backends.numpy.evaluation import Evaluation
from ...errors import Error
from ...posterior.draws import Posterior, as_posterior
from ...posterior.pointwise import pointwise_log_likelihood, scoring_only

_DRAWS, _ROWS, _DISTINCT_ROWS = 2, 16, 64
_TOLERANCE = 1e-6  # of a column's largest value; processors differ in the last digits


def describe_checks(posterior: Posterior) -> dict[str, Any]:
    """In JSON's types, which lack infinity."""
    return {name: np.nan_to_num(values).tolist() for name, values in _checks(posterior)}


def verify_checks(posterior: Posterior, stored: Mapping[str, Any], version: str) -> None:
    found = describe_checks(posterior)
    for name, values in stored.items():
        saved, now = np.array(values), np.array(found.get(name, ()))
        sizes = np.abs(saved).max(axis=0, initial=0)
        if saved.shape != now.shape or (np.abs(now - saved) > _TOLERANCE * sizes + 1e-300).any():
            raise Error(
                f"{name} would now differ from what was fitted, so its draws would change their meaning. "
                f"Open it with lmmformula {version}, which saved it, or fit it again."
            )


def _checks(posterior: Posterior) -> Iterator[tuple[str, Floats]]:
    specification = (posterior.specification.completed or [posterior.specification])[0]
    posterior = as_posterior(specification, posterior.parameters.thinned(_DRAWS))
    matrices = posterior.structure.matrices
    encodings = {name: x.matrix for name, x in matrices.predictors.items()}
    encodings |= {
        f"{x.parameter} by {x.group} ({', '.join(x.matrix.names)})": x.matrix for x in matrices.group_terms
    }
    for name, matrix in encodings.items():
        # The last row stands for all the rows, with weights that no change of coding would leave alone.
        weights = np.bincount(matrix.index, np.sin(np.arange(matrices.rows) + 1.0), len(matrix.values))
        whole = weights @ matrix.values / matrices.rows**0.5
        yield (
            f"the encoding of {name}",
            np.vstack([matrix.values[_spread(len(matrix.values), _DISTINCT_ROWS)], whole]),
        )
    values = Evaluation(posterior.parameters).values(_spread(matrices.rows, _ROWS))
    for name in matrices.predictors:
        yield f"the linear predictor of {name}", values.linear(name).ravel()
    # Censored rows, say, have a likelihood of their own kind.
    parts = posterior.structure.observations.contributions
    chosen = np.unique(np.concatenate([part.rows[_spread(len(part.rows), _ROWS)] for part in parts]))
    yield (
        "the log likelihood",
        np.hstack(list(pointwise_log_likelihood(scoring_only(posterior, chosen)))).ravel(),
    )


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
