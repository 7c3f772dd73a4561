"""Save and load numba's machine code, and skip making it for functions that are only inlined.

This is the only module that knows numba's libraries of code, and the reason why numba's version is bounded.
"""

import sys
from typing import Any

import numba
from llvmlite import binding
from numba.core import codegen, compiler
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

type MachineCode = tuple[str, Any]  # a C function's symbol, and its library


def target() -> str:
    """What machine code depends on besides its source."""
    return repr((sys.version, numba.__version__, cpu_target.target_context.codegen().magic_tuple()))


def machine_code(function: CFunc) -> MachineCode:
    compiled: Any = function
    return compiled.native_name, compiled._library.serialize_using_object_code()


def load(code: MachineCode) -> int:
    """The function's address in this process."""
    (symbol, library), context = code, cpu_target.target_context
    with global_compiler_lock:
        rtsys.initialize(context)
        return context.codegen().unserialize_library(library).get_pointer_to_function(symbol)


class _ForLinking(codegen.JITCodeLibrary):
    _final_module: Any

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Callers get the code. The machine gets only the cell for the address of numba's environment."""
        self._finalized = True
        self._get_module_for_linking()
        cells = [str(x) for x in self._final_module.global_variables if "NumbaEnv" in x.name]
        self._final_module = binding.parse_assembly("\n".join(cells))
        super()._finalize_final_module()


class InlinedOnly(compiler.Compiler):
    """numba optimises each function alone and again inside each caller, which was half of a first fit."""

    def define_pipelines(self) -> Any:
        state: Any = self.state
        state.library = _ForLinking(state.targetctx.codegen(), "inlined")
        return super().define_pipelines()
