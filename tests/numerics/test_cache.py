import pytensor.tensor as pt
import pytest

from lmmformula.backends.compiled import cache
from lmmformula.backends.compiled.kernel import compile_kernel


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LMMFORMULA_CACHE", str(tmp_path / "cache"))


def test_an_edited_density_is_never_served_from_the_cache():
    for factor in (2.25, 3.25):
        kernel = compile_kernel(lambda s: factor * pt.sqr(s.input("x")))  # noqa: B023
        assert (kernel({"x": 2.0}), kernel.gradient({"x": 2.0})["x"]) == (4 * factor, 4 * factor)


def test_an_edit_to_a_function_that_a_kernel_calls_is_never_served_from_the_cache(tmp_path, monkeypatch):
    helper = tmp_path / "helper.py"
    source = f"import numba, runpy\nhelper = runpy.run_path({str(helper)!r})['helper']\n"
    source += "kernel = numba.cfunc('float64()', cache=True)(lambda: helper())\n"
    for value in (1.0, 2.0):
        helper.write_text(f"import numba\nhelper = numba.njit(lambda: {value})\n")
        assert cache.compile_module.__wrapped__(source, (str(helper),)).kernel.ctypes() == value
