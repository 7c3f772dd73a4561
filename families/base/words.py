"""What a paper calls families and their parameters, where a family has no `title` or `words` of its own."""

import re

# These names mean the same in every family that has them.
USUAL_WORDS = {
    "sigma": "residual SD",
    "shape": "shape",
    "phi": "precision",
    "nu": "number of degrees of freedom",
    "zi": "probability of an extra zero",
    "hu": "probability of a zero",
    "ndt": "non-decision time",
    "bs": "boundary separation",
    "sv": "SD of the drift rate across trials",
    "contaminant": "probability of a guess",
    "anticipation": "share of anticipations among guesses",
}
_SPELLINGS = {
    **{
        name: name.title() for name in ("gaussian", "bernoulli", "poisson", "weibull", "dirichlet", "laplace")
    },
    "negbinomial": "negative binomial",
    "student": "Student t",
    "zero inflated": "zero-inflated",
    "zero one inflated": "zero-one-inflated",
    "beta binomial": "beta-binomial",
}


def spell_family(name: str) -> str:
    """Give "zero-inflated Poisson" for zero_inflated_poisson."""
    return re.sub(rf"\b({'|'.join(_SPELLINGS)})\b", lambda x: _SPELLINGS[x[0]], name.replace("_", " "))
