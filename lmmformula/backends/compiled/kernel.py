"""Turn one row's symbolic log density into a compiled kernel that also gives its derivatives."""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pytensor.gradient import grad
from pytensor.graph.traversal import ancestors

from ...numerics.machine import CHUNK
from ...numerics.special import Tensor
from ...numerics.symbols import ROUNDING, Symbols
from .cache import compiled_addresses
from .printing import Printer

_MODULE = """\
import math
from math import inf, nan

import numba

from lmmformula.numerics import {modules}
from lmmformula.numerics.machine import KERNEL_SIGNATURE, OPTIONS, select


@numba.cfunc(KERNEL_SIGNATURE, **OPTIONS)
def kernel(rows, inputs, buffer):
    for i in range(min(rows, {chunk})):
        {body}
"""

_DRIVER = """\
import numba

from lmmformula.backends.compiled.row_driver import SIGNATURE, evaluate

driver = numba.cfunc(SIGNATURE)(lambda a, b, c, d, e, f: evaluate(a, b, c, d, e, f))
"""


@dataclass(frozen=True)
class Kernel:
    """A compiled log density of named `inputs`, which have derivatives, and `data`."""

    source: str = field(repr=False)
    built_from: tuple[str, ...]
    inputs: tuple[str, ...]
    data: tuple[str, ...]
    rounded: "Kernel | None" = None  # a twin without kinks, for the pilot

    @property
    def address(self) -> int:
        """Of the C function, in this process. It is compiled, or loaded from the disk cache, on first use."""
        return compiled_addresses(self.source, self.built_from)["kernel"]

    def __call__(self, values: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
        """The log density at `values`, which broadcast against each other."""
        return self._run(values, outputs=1)[0]

    def gradient(self, values: Mapping[str, ArrayLike]) -> dict[str, NDArray[np.float64]]:
        """The derivative of the log density in each input."""
        return dict(zip(self.inputs, self._run(values, 1 + len(self.inputs))[1:], strict=True))

    def _run(self, values: Mapping[str, ArrayLike], outputs: int) -> NDArray[np.float64]:
        columns = np.broadcast_arrays(*(np.asarray(values[name]) for name in self.inputs + self.data))
        table = np.empty((outputs + len(columns), *columns[0].shape))
        for row, column in enumerate(columns, outputs):
            table[row] = column
        driver = compiled_addresses(_DRIVER, ("backends/compiled/row_driver.py",))["driver"]
        call = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)(driver)
        call(self.address, table.ctypes.data, table[0].size, outputs, len(self.inputs), len(self.data))
        return table[:outputs]


def compile_kernel(density: Callable[[Symbols], Tensor], *, rounded: bool = False) -> Kernel:
    """Trace and differentiate `density`."""
    symbols = Symbols()
    logp = symbols.trace(density)
    inputs, data = symbols.inputs, symbols.columns
    slopes: Any = grad(logp, list(inputs.values()), disconnected_inputs="ignore") if inputs else []

    # Users' names never enter the source: the symbols are numbered.
    leaves = {symbol: f"x{k}" for k, symbol in enumerate([*inputs.values(), *data.values()])}
    printer = Printer(leaves, rounded=rounded)
    results = printer.write([logp, *slopes])
    lines = [f"{name} = buffer[i + {CHUNK * k}]" for k, name in enumerate(leaves.values(), len(results))]
    lines += [f"{name} = {expression}" for expression, name in printer.assigned.items()]
    lines += [f"buffer[i + {CHUNK * k}] = {name}" for k, name in enumerate(results)]
    modules = sorted(printer.modules)
    source = _MODULE.format(modules=", ".join(modules), chunk=CHUNK, body="\n        ".join(lines))
    built_from = tuple(f"numerics/{module}.py" for module in modules)
    twin = compile_kernel(density, rounded=True) if not rounded and ROUNDING in ancestors([logp]) else None
    return Kernel(source, built_from, tuple(inputs), tuple(data), twin)
