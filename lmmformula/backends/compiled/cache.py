"""Compile generated source once a machine, and never serve it stale or damaged.

numba's own cache misses an edit to a function that a file calls, stops at a damaged file, and loads the whole
compiler before it reads. So the machine code is kept here, under a hash of its source, of every file that it
is built from and of the processor, and behind a hash of itself.
"""

import gc
import hashlib
import marshal
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import platformdirs

from ...errors import Error
from ...io.files import write_atomically
from ...numerics import linking

_PACKAGE = Path(__file__).parents[2]
_ALWAYS_READ = ("numerics/linking.py", "numerics/machine.py")


def cache_folder() -> Path:
    """The folder of compiled code: `LMMFORMULA_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("LMMFORMULA_CACHE") or platformdirs.user_cache_dir("lmmformula"))


@cache
def compiled_addresses(source: str, built_from: tuple[str, ...]) -> dict[str, int]:
    """Of each `numba.cfunc` in `source`, which calls functions in the package's files `built_from`."""
    digest = hashlib.sha256((linking.target() + source).encode())
    for name in (*_ALWAYS_READ, *built_from):
        digest.update((_PACKAGE / name).read_bytes())
    path = cache_folder() / f"lmmformula_{digest.hexdigest()[:24]}.bin"
    if stored := _read(path):
        return {name: linking.load(code) for name, code in marshal.loads(stored).items()}
    module = sys.modules[path.stem] = ModuleType(path.stem)
    with _without_garbage_collection():
        exec(source, vars(module))
    functions: dict[str, Any] = {name: x for name, x in vars(module).items() if isinstance(x, linking.CFunc)}
    _store(marshal.dumps({name: linking.machine_code(x) for name, x in functions.items()}), path)
    return {name: x.address for name, x in functions.items()}


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None


def _store(content: bytes, path: Path) -> None:
    with suppress(OSError, Error):  # the next process compiles again
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as temporary:
            temporary.write_bytes(hashlib.sha256(content).digest() + content)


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
