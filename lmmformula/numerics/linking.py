"""A numba pipeline for functions that are only ever inlined into others.

numba optimises every function and makes its machine code, and does both again inside each caller. That was
half the time of a machine's first fit. This is the only module that knows numba's libraries of code, and the
reason why numba's version is bounded.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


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
    def define_pipelines(self) -> Any:
        state: Any = self.state
        state.library = _ForLinking(state.targetctx.codegen(), "inlined")
        return super().define_pipelines()
