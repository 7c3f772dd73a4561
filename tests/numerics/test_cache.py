import ctypes
import os
import subprocess
import sys

import pytensor.tensor as pt
import pytest

from lmmformula.backends.compiled import cache
from lmmformula.backends.compiled.kernel import compile_kernel

SEVEN = "import numba\nkernel = numba.cfunc('float64()')(lambda: 7.0)\n"


def call(source, *built_from):
    return ctypes.CFUNCTYPE(ctypes.c_double)(
        cache.compiled_addresses.__wrapped__(source, built_from)["kernel"]
    )()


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
    source += "kernel = numba.cfunc('float64()')(lambda: helper())\n"
    for value in (1.0, 2.0):
        helper.write_text(f"import numba\nhelper = numba.njit(lambda: {value})\n")
        assert call(source, str(helper)) == value


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[: len(x) // 2], lambda x: x[:-9] + bytes(9) + b"1"]
)
def test_a_damaged_file_is_compiled_again(tmp_path, damage):
    assert call(SEVEN) == 7
    (path,) = (tmp_path / "cache").iterdir()
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert call(SEVEN) == 7 and path.read_bytes() != damaged
    written = path.stat().st_mtime_ns
    assert call(SEVEN) == 7 and path.stat().st_mtime_ns == written


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert call(SEVEN) == 7


def test_each_processor_has_its_own_files(tmp_path):
    script = f"from tests.numerics.test_cache import call; assert call({SEVEN!r}) == 7"
    for processor in ({}, {"NUMBA_CPU_NAME": "generic"}):
        subprocess.run([sys.executable, "-c", script], env=os.environ | processor, check=True)
    assert len(list((tmp_path / "cache").iterdir())) == 2
