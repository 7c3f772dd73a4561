"""Compile generated source once a machine, and never serve it stale.

numba keys its cache on one file's time stamp, so it misses an edit to a function that this file
calls. Each compiled function therefore lives in a generated module that is named for a hash of its
own text and of every source file that it is built from.
"""

import gc
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

import numba
import platformdirs

from ...errors import Error
from ...io.files import write_atomically

_PACKAGE = Path(__file__).parents[2]


def cache_folder() -> Path:
    """The folder of compiled code: `LMMFORMULA_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("LMMFORMULA_CACHE") or platformdirs.user_cache_dir("lmmformula"))


@cache
def compile_module(source: str, built_from: tuple[str, ...]) -> ModuleType:
    """Import `source`, whose numba functions call those in the package's files `built_from`."""
    digest = hashlib.sha256((numba.__version__ + source).encode())
    for name in built_from:
        digest.update((_PACKAGE / name).read_bytes())
    path = cache_folder() / f"lmmformula_{digest.hexdigest()[:24]}.py"
    if not path.exists():
        _store(source, path)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    with _without_garbage_collection():
        spec.loader.exec_module(module)
    return module


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """numba makes so many objects that searching them for cycles takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _store(source: str, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as temporary:
            temporary.write_text(source, encoding="utf-8")
            # A fixed time stamp lets two processes that start together share what either compiles.
            os.utime(temporary, (1e9, 1e9))
    except (OSError, Error) as error:
        raise Error(
            f"compiled code cannot be kept in {path.parent} ({error}). "
            "Set the environment variable LMMFORMULA_CACHE to a folder that you can write to."
        ) from error
