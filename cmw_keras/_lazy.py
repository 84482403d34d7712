"""Names that a package imports only when they are first used."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from typing import Any

from cmw_keras._garbage import rare_collections


def lazy_names(
    package: str, sources: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. Its modules are attributes too.

    Args:
        sources: Each name, and the module of the package that defines it.
    """

    @rare_collections()
    def get(name: str) -> Any:
        if name in sources:
            value = getattr(importlib.import_module(f"{package}.{sources[name]}"), name)
        elif name.isidentifier() and importlib.util.find_spec(f"{package}.{name}"):
            value = importlib.import_module(f"{package}.{name}")
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(sys.modules[package], name, value)
        return value

    def names() -> list[str]:
        defined = vars(sys.modules[package])
        return sorted({*defined, *sources, *defined.get("__all__", ())})

    return get, names
