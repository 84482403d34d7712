"""A Numba pipeline for functions that only compiled code calls, which makes them no machine code.

Numba optimises and assembles every function together with all that it calls. The innermost would
so be compiled once for each level above them, which doubles the time. Here they stay LLVM's code
until an entry point links them in.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        final: Any = self._final_module
        self._to_link = final.clone()
        for module, linkage in (self._to_link, "linkonce_odr"), (final, "available_externally"):
            for function in module.functions:
                if not function.is_declaration and (module is final or _is_external(function)):
                    function.linkage = linkage

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        return self._to_link


def _is_external(function: Any) -> bool:
    return function.linkage.name == "external"


class LinkedOnly(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # The two methods are private. A release that lacks either compiles in its usual way.
        hooks = "_optimize_final_module", "_get_module_for_linking"
        if all(hasattr(JITCodeLibrary, name) for name in hooks):
            self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), "linked only")
