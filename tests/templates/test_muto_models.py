"""The eleven models of Muto (2021), on simulated data of the paper's designs."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from lmmformula.templates import constant_stimuli, flanker, mental_rotation, staircase

MODELS = [
    pytest.param(template, variant, id=f"{template.name}-{variant}")
    for template in (mental_rotation, constant_stimuli, staircase, flanker)
    for variant in template.variants
]
# The generators' values, for the default variant, which is the one that matches each.
TRUTHS = {
    "mental_rotation": {
        "b_Intercept": 0.745,
        "b_angle": 0.0061,
        "sd_participant__Intercept": 0.15,
        "sd_participant__angle": 0.0016,
        "cor_participant__Intercept__angle": 0.58,
        "sigma": 0.08,
        "b_beta_Intercept": np.log(0.3),
        "b_beta_angle": 0,
    },
    "constant_stimuli": {
        "b_conditioninwards": 0.902,
        "b_conditionoutwards": 1.182,
        "noise": 0.12,
        "sd_participant__conditioninwards": 0.05,
        "sd_participant__conditionoutwards": 0.05,
        "sd_participant__noise_Intercept": 0.3,
        "cor_participant__conditioninwards__conditionoutwards": 0,
    },
    "staircase": {
        "b_Intercept": 100.6,
        "b_conditioneyeshadow": 3.8,
        "sd_participant__as.numericconditionEQEQeyeshadow": 3.3,
        "noise": 3,
    },
    "flanker": {
        "b_congruencycongruent": 3.8,
        "b_congruencyincongruent": 2.2,
        "bs": 1.5,
        "ndt": 0.25,
        "bias": 0.49,
        "sd_participant__congruencycongruent": 0.5,
        "sd_participant__congruencyincongruent": 0.5,
        "sd_participant__bs_Intercept": 0.15,
        "sd_participant__ndt_Intercept": 0.12,
    },
}
SHARED = {
    "mental_rotation": ("rotation", {}),
    "constant_stimuli": ("constant", {"stimulus": "c_length"}),
    "staircase": ("updown", {"stimulus": "size", "response": "larger"}),
    "flanker": ("flanker", {}),
}


def check(template, variant, fit):
    summary = fit.summary()
    assert summary.convergence.converged, summary
    if variant == template.default:
        truth = TRUTHS[template.name]
        table = summary.to_frame().loc[list(truth)]
        errors = (table.estimate - list(truth.values())) / table.est_error
        assert errors.abs().max() < 3.5, errors


@pytest.mark.parametrize(("template", "variant"), MODELS)
def test_each_model_converges_on_its_own_simulation_and_derives_its_quantities(template, variant):
    fit = template(
        template.simulate(seed=1, participants=12), variant=variant, seed=1, cores=1, progress=False
    )
    check(template, variant, fit)
    derived = template.derived(fit)
    assert all(np.isfinite(quantity.draws).all() for quantity in derived.values())
    each = [quantity for name, quantity in derived.items() if name.startswith("each participant")]
    assert [len(quantity.to_frame()) % 12 for quantity in each] == [0] * (variant != "pooled")
    if variant in ("pooled", template.default):
        assert all(figure.axes for figure in template.figures(fit).values())
        plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize(("template", "variant"), MODELS)
def test_each_model_converges_on_an_independent_simulation(template, variant, shared):
    name, columns = SHARED[template.name]
    check(
        template, variant, template(shared(f"data/simulated/{name}.csv"), variant=variant, seed=1, **columns)
    )
