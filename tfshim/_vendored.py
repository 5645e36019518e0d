"""Makes a project's copy of tfshim stand in for the installed package. Only a copy imports this.

The copy's files are tfshim's own, and import each other as `tfshim`. Each module is loaded once, under that
name, and `_tfshim.x` is another name for `tfshim.x`. So no patch is applied twice where both are in use, and
a pickle opens with either.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Optional

_REAL = "tfshim"


class _Aliases:
    """Finds and loads the modules under the copy's name."""

    def __init__(self, package: str) -> None:
        self._prefix = package + "."

    def _real(self, name: str) -> str:
        return _REAL + "." + name[len(self._prefix) :]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        loader: Any = self
        return ModuleSpec(name, loader) if name.startswith(self._prefix) else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._real(module.__name__))


def stand_in(package: str, location: str) -> None:
    """Load the copy whose `__init__.py` is at `location` as tfshim, unless the process has one already."""
    if sys.modules.get(_REAL) is None:
        spec: Any = importlib.util.spec_from_file_location(_REAL, location)
        sys.modules[_REAL] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_REAL])
    finder: Any = _Aliases(package)
    sys.meta_path.insert(0, finder)
