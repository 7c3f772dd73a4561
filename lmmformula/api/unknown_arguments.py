"""Answer an unknown argument, above all one of R's, with what to write in its place."""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import wraps

from ..errors import Error, did_you_mean

# Other packages' names for our arguments.
_RENAMED = {
    "data": ("newdata",),
    "dpar": ("nlpar",),
    "draws": ("ndraws", "nsamples"),
    "factors": ("specs",),
    "kind": ("type", "method"),
    "parameters": ("variable", "pars"),
    "variables": ("variable", "pars"),
    "by": ("group",),
    "scale": ("type",),
    "seed": ("random_seed",),
    "variable": ("var",),
    "warmup": ("tune",),
}
_ADVICE = {
    ("iter",): "Give draws=, the number kept from each chain, and warmup=: iter = 2000 is draws=1000.",
    ("control", "adapt_delta", "target_accept", "max_treedepth", "thin", "init", "inits", "nAGQ"): (
        "Leave it out: starts are found, and a run that diverges or mixes poorly is repeated more carefully."
    ),
    ("save_pars", "save_all_pars"): "Leave it out: Bayes factors need no such flag.",
    ("algorithm", "threads", "future", "REML", "inference_method"): (
        "Leave it out: the sampler is chosen to suit the model, and runs on as many cores as cores= allows."
    ),
    ("refresh", "silent", "verbose", "progressbar"): "Give progress=False to hide the progress bar.",
    ("file_refit",): "Leave it out: file= refits whenever the data, formulas, priors or settings changed.",
    ("weights",): 'Put it in the formula, as in "y | weights(w) ~ x".',
    ("offset",): 'Put it in the formula, as in "y ~ x + offset(log(t))".',
    ("subset",): 'Name the rows to remove, as in exclude={"practice": "block == 0"}.',
    ("na_action", "dropna"): "Leave it out: incomplete rows are dropped and counted. See also lmm.impute.",
    ("nl",): 'Add it to the list of formulas, as in ["y ~ a * x^b", "a + b ~ 1", "nl = TRUE"].',
    ("re_formula", "re_form"): "Give groups=False for no group effects, or the grouping factors to use.",
    ("allow_new_levels", "sample_new_levels"): "Leave it out: each new level is drawn from the population.",
    ("prob", "probs", "ci"): "Give the interval's probability as level=, as in level=0.9.",
}


def refuse_unknown(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise an error for the first of the `given` argument names that is not `known`."""
    for name in given:
        if name not in known:
            advice = next((f" {text}" for names, text in _ADVICE.items() if name in names), "")
            renamed = next((f" Give {x}=." for x in known if name in _RENAMED.get(x, ())), "")
            hint = renamed or advice or did_you_mean(name, known) or f" It takes {', '.join(known)}."
            raise Error(f"{function} has no argument '{name}'.{hint}")


def explaining_arguments[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Check a function's keywords with `refuse_unknown`, and keep its signature for help and editors."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        refuse_unknown(function.__qualname__.removesuffix(".__init__").rpartition(".")[2], keywords, known)
        return function(*arguments, **keywords)

    return checked
