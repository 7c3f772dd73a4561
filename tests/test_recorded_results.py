"""Results that no change to the code's structure may move. Running this module records them."""

import json
from pathlib import Path

import numpy as np
import pytest

from lmmformula.backends.compiled.assembly import assemble, scalar_draws
from tests.catalogue import NAMES, model_of
from tests.posterior.assumed import assumed_fit

RECORD = Path(__file__).with_name("reference") / "recorded.json"
TESTS = [
    ("factors", "kind"),
    ("factors", "sd_id__kindb"),
    ("uncentred slopes", "age"),
    ("tied to sigma", "cor_id__Intercept__x"),
    ("crossed and nested", "x"),
    ("thresholds", "age"),
    ("thresholds", "Intercept[2]"),
    ("monotonic", "mo(rating)"),
    ("imputed", "mi(gaps)"),
    ("exgaussian", "x"),
    ("categorical", "x"),
    ("multinomial_logit", "x"),
]

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")


def exact_results(name):
    model = model_of(name)
    assembly = assemble(model._specification)
    program = assembly.program
    # A point that does not depend on the order in which the scalars were declared.
    marks = 1 + 7 * program.scalars["centre"] + 3 * program.scalars["scale"]
    waves = np.sin(np.r_[marks, np.arange(program.size - len(marks))])
    logp, gradient = program(0.05 * waves)
    values = {
        key: x.item()
        for key, x in scalar_draws(model._specification, assembly, program.values, 0.05 * waves[None]).items()
    }
    fit, first = assumed_fit(model, values), next(iter(model._specification.structure.parts), None)
    return {
        "priors": {key: str(row.distribution) for key, row in model.priors.items()},
        "parameters": values,
        "numbers": {
            "log density": logp,
            "slope": gradient @ waves,
            "log likelihood": float(next(iter(fit.idata.log_likelihood.values())).sum()),
            "predictions": float(np.sum(fit.predict(kind="linear", summary=False, resp=first) ** 2)),
        },
    }


def bayes_factor(name, what):
    result = model_of(name).fit(seed=1, cores=1).bayes_factor(what)
    return result.log_bf10, result.log_bf10_se


@pytest.fixture(scope="module")
def recorded():
    return json.loads(RECORD.read_text())


@pytest.mark.parametrize("name", NAMES)
def test_priors_densities_and_predictions_are_those_on_record(recorded, name):
    found, expected = exact_results(name), recorded[name]
    assert found["priors"] == expected["priors"]
    assert list(found["parameters"]) == list(expected["parameters"])
    for part in ("parameters", "numbers"):
        assert found[part] == pytest.approx(expected[part], rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(("name", "what"), TESTS)
def test_a_bayes_factor_is_that_on_record(recorded, name, what):
    (found, error), (expected, its_error) = bayes_factor(name, what), recorded[f"{name}: {what}"]
    assert found == pytest.approx(expected, abs=4 * np.hypot(error, its_error))


if __name__ == "__main__":
    results = {name: exact_results(name) for name in NAMES}
    results |= {f"{name}: {what}": bayes_factor(name, what) for name, what in TESTS}
    RECORD.write_text(
        "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(x)}" for k, x in results.items()) + "\n}\n"
    )
