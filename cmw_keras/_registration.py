"""Registers our classes with Keras as soon as anyone has imported it, and no sooner.

`keras.saving.load_model` finds only classes that are registered, but importing Keras takes
seconds, and queries do not need it. So an import hook waits for Keras, and then removes itself.
"""

import importlib
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from cmw_keras._quiet import start_up_messages_hidden

# Importing these imports every class that a saved file can name.
REGISTERING = ("models.zoo", "layers", "encoder.keras_layer", "training.optimizers")
_NOISY = ("keras", "tensorflow")


def register_when_keras_is_imported() -> None:
    if "keras" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _Watcher())


def _register() -> None:
    # On another backend the encoder still works, and `cmw_keras.backend` refuses to train.
    if sys.modules["keras"].backend.backend() in ("tensorflow", "jax"):
        for name in REGISTERING:
            importlib.import_module(f"cmw_keras.{name}")


class _Watcher:
    """Follows the imports of Keras, of TensorFlow and of our own modules.

    Any of them may import Keras half way through, when our classes could not be imported yet.
    So it registers them when the last of those imports has ended.
    """

    def __init__(self) -> None:
        self.unfinished: list[str] = []

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _NOISY and not name.startswith("cmw_keras."):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        for finder in later:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    spec.loader = _WatchedLoader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None

    def finished(self) -> None:
        if not self.unfinished and "keras" in sys.modules:
            with suppress(ValueError):  # Another thread was first.
                sys.meta_path.remove(self)
            _register()


class _WatchedLoader:
    def __init__(self, loader: Any, watcher: _Watcher) -> None:
        self._loader, self._watcher = loader, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self._loader
        self._watcher.unfinished.append(name)
        try:
            with start_up_messages_hidden() if name in _NOISY else nullcontext():
                self._loader.exec_module(module)
        finally:
            self._watcher.unfinished.remove(name)
        self._watcher.finished()
