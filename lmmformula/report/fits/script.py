"""Write the script that repeats a fit."""

from collections.abc import Iterable
from dataclasses import replace

from ...designs.declared_people import declare_people
from ...errors import list_some
from ...io.fits.models import is_own_family
from ...io.provenance import RecordedCall, Source
from ...posterior.draws import Posterior
from ...sampling.settings import DEFAULT_WARMUP, PYMC_WARMUP
from ..scripts import Code, Script, Writer
from .follow_ups import FollowUp

_DEFAULT_SETTINGS = {"chains": 4, "draws": 1000}


def write_fit_script(
    posterior: Posterior,
    source: Source | list[Source] | None,
    embed_data: bool,
    level: float = 0.95,
    tests: Iterable[str] = (),
    follow_ups: Iterable[FollowUp] = (),
) -> Script:
    request, settings = posterior.specification.request, posterior.requested
    if added := [x.name for x in posterior.specification.additions]:
        remark = f"No script repeats this fit, since {list_some(added)} was added to its model in PyMC."
        return Script("", remark)
    if completed := posterior.specification.completed:
        source = [Source(own.structure.design.source) for own in completed]
    elif not (isinstance(source, Source) and source.is_on_disk):
        table = posterior.structure.design.source.copy(deep=False)
        source = Source(declare_people(table, request.participants) if request.participants else table)
    is_built_in = not is_own_family(request.family)
    keywords = {
        "family": getattr(request.family, "name", request.family) if is_built_in else Code("..."),
        "link": request.link,
        "prior": list(request.prior),
        "contrasts": request.contrasts,
        "exclude": request.exclude,
        "data2": request.data2,
        "sample_prior": "only" * request.ignores_responses,
    }
    keywords = {name: value for name, value in keywords.items() if value}
    for name, default in (
        _DEFAULT_SETTINGS
        | {"warmup": DEFAULT_WARMUP if settings.backend == "compiled" else PYMC_WARMUP, "backend": "compiled"}
    ).items():
        if getattr(settings, name) != default:
            keywords[name] = getattr(settings, name)
    writer = Writer(embed_data)
    then = [f"print(fit.summary({writer.value(level) if level != 0.95 else ''}))"]
    then += [f"print(fit.bayes_factor({writer.value(term)}))" for term in tests]
    for follow_up in follow_ups:
        given = follow_up.keywords | ({"level": level} if level != 0.95 else {})
        arguments = [writer.value(list(follow_up.request.factors))]
        arguments += [f"{name}={writer.value(value)}" for name, value in given.items()]
        then.append(f"print(fit.{follow_up.request.method}({', '.join(arguments)}))")
    script = writer.script(
        "fit", RecordedCall("fit", (request.formula, source), keywords | {"seed": settings.seed}), then
    )
    remark = f"This Python script gives the same numbers. {script.remark}"
    own_family = "" if is_built_in else " The family is your own, so put it in place of the dots."
    return replace(script, remark=remark + own_family)
