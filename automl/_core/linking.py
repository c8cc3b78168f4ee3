"""Compiling a routine no further than its callers need.

Numba optimises each function together with all that it calls, and turns the lot into machine code.
Only a kernel's own machine code ever runs, so for a routine that work would be thrown away.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link in
        for module, linkage in (
            (self._shared_module, binding.Linkage.linkonce_odr),
            (self._final_module, binding.Linkage.available_externally),  # which emits no code
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage != binding.Linkage.internal:
                    function.linkage = linkage
        super()._finalize_final_module()


class RoutineCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, _LinkedLibrary(target.codegen(), "routine"), *others)
