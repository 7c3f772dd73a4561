"""The PyMC model is the one that the compiled density samples."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph.traversal import ancestors
from scipy import sparse

from lmmformula.backends.compiled.assembly import assemble, scalar_draws
from lmmformula.backends.compiled.program import LaplaceApproximation
from tests.catalogue import NAMES, model_of

pytestmark = pytest.mark.filterwarnings(
    "ignore::lmmformula.AnalysisWarning", "ignore:Numba will use object mode"
)


def non_centred(program):
    precisions = tuple(np.zeros((block.width, block.width, block.levels)) for block in program.blocks)
    rows = sparse.csr_array(program.rows.shape)
    return replace(program, laplace=LaplaceApproximation(precisions, rows, np.zeros(len(program.offsets))))


def cholesky(matrix):
    """Without complex conjugates, so that an imaginary step carries a derivative through it."""
    root = np.zeros_like(matrix)
    for k in range(len(matrix)):
        rest = matrix[k:, k] - root[k:] @ root[k]
        root[k:, k] = rest / np.sqrt(rest[0])
    return root


def in_pymc(model, assembly, x):
    """PyMC's free variables at the engine's position, which may be complex, and that map's log Jacobian."""
    program, declared = assembly.program, assembly.declared
    workspace, jacobian = program.offsets.astype(complex), 0
    for value, (slot, centre, scale, low, high, *_) in zip(x, program.scalars.tolist(), strict=False):
        u = centre + scale * value
        if np.isfinite(low) and np.isfinite(high):
            workspace[slot] = low + (high - low) / (1 + np.exp(-u))
            jacobian += np.log(scale * (workspace[slot] - low) * (high - workspace[slot]) / (high - low))
        elif np.isfinite(low) or np.isfinite(high):
            workspace[slot] = low + np.exp(u) if np.isfinite(low) else high - np.exp(u)
            jacobian += np.log(scale) + u
        else:
            workspace[slot], jacobian = u, jacobian + np.log(scale)
    workspace += program.rows @ workspace  # thresholds are sums of steps
    values = {(model.priors[k].parameter.alias or k): workspace[slot] for k, slot in declared.sampled.items()}
    values["centred_thresholds"] = np.array([x for k, x in values.items() if k.startswith("Intercept[")])
    for level in "abc":
        values[f"centred_thresholds_{level}"] = np.array([x for k, x in values.items() if f"[{level}," in k])
    blocks = iter(program.blocks)
    for name, effects in declared.effects.items():
        name, partials = name.removesuffix("()"), workspace[effects.partials]
        factor = np.zeros(partials.shape, complex)
        for i in range(len(factor)):
            rest = 1
            for k in range(i):
                factor[i, k], jacobian = partials[i, k] * rest, jacobian + np.log(rest)
                rest *= np.sqrt(1 - partials[i, k] ** 2)
            factor[i, i] = rest
        # The engine's effects are an upper triangular root times z, which is a rotation of PyMC's.
        upper = cholesky((factor @ factor.T)[::-1, ::-1])[::-1, ::-1]
        values[f"z_{name}"] = np.linalg.solve(factor, upper @ x[next(blocks).positions]).T
        values[f"L_{name}"] = factor
    return values, jacobian


def check_density(name, mode):
    model = model_of(name)
    assembly = assemble(model._specification)
    program, rng = non_centred(assembly.program), np.random.default_rng(1)
    x = rng.normal(0, 0.05, program.size)
    logp, gradient = program(x)

    plain = remove_value_transforms(model.pymc)
    inputs, density = plain.value_vars, plain.logp()
    rows = scalar_draws(model._specification, assembly, program.values, x[None])
    named = plain.replace_rvs_by_values([plain[key] for key in rows])
    used = {type(v.owner.op).__module__ for v in ancestors([density]) if v.owner}
    assert not any(module.startswith("lmmformula") for module in used)
    function = pytensor.function(inputs, [density, pt.stack(named), *pt.grad(density, inputs)], mode=mode)
    values, jacobian = in_pymc(model, assembly, x)
    free = [v.name for v in inputs]
    found, summary, *slopes = function(*(np.real(values[name]) for name in free))
    assert found + np.real(jacobian) == pytest.approx(logp, abs=1e-8)
    assert summary == pytest.approx(np.concatenate(list(rows.values())), abs=1e-10)
    for k, step in enumerate(1e-30j * np.eye(program.size)):
        values, jacobian = in_pymc(model, assembly, x + step)
        change = sum(np.sum(slope * np.imag(values[name])) for name, slope in zip(free, slopes, strict=True))
        assert (change + np.imag(jacobian)) * 1e30 == pytest.approx(gradient[k], rel=1e-8, abs=1e-8)
    return model


@pytest.mark.parametrize("name", NAMES)
def test_the_log_density_and_its_gradient_are_the_engines(name):
    model = check_density(name, pytensor.compile.mode.Mode("py", "fast_run").excluding("fusion", "inplace"))
    (observed, *_) = model.pymc.observed_RVs
    assert observed.name == model._specification.structure.responses[0].name
    drawn = pm.draw(observed, random_seed=1, mode="FAST_COMPILE")
    assert drawn.shape == model.pymc.rvs_to_values[observed].data.shape


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_they_are_also_the_engines_as_numba_compiles_them(name):
    check_density(name, "NUMBA")
