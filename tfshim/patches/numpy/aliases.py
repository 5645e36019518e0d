"""The aliases that NumPy 1.24 and 2.0 removed."""

import re
from typing import Any

from tfshim.patches.registry import patch

_BUILTINS = {"bool": bool, "int": int, "float": float, "complex": complex, "object": object, "str": str}
_RENAMED = {"bool8": "bool_", "float_": "float64", "product": "prod", "Inf": "inf"}
_FIRST_CLEAN_RAY = (2, 7)


def _uses_aliases(module: Any) -> bool:
    """Every gym does. Ray's version is read from its text, since it has not run yet."""
    if module.__name__ == "gym":
        return True
    with open(module.__file__, encoding="utf-8") as source:
        found = re.search(r"""^__version__ = ["'](\d+)\.(\d+)""", source.read(), re.MULTILINE)
    return found is not None and tuple(map(int, found.groups())) < _FIRST_CLEAN_RAY


@patch("numpy.aliases", "ray", "gym", before=True)
def aliases(module: Any) -> bool:
    """Gives `np.bool`, `np.int`, `np.float`, `np.object`, `np.bool8` and the like back to gym and old Ray.

    They use names that NumPy 1.24 and 2.0 removed. A name that NumPy still has is left as it is.
    """
    if not _uses_aliases(module):
        return False
    import numpy

    # NumPy 1.20 to 1.23 serve these with a warning, from outside the module's dictionary.
    present = set(vars(numpy)) | set(vars(numpy).get("__deprecated_attrs__", ()))
    wanted = dict(_BUILTINS, **{old: getattr(numpy, new) for old, new in _RENAMED.items()})
    missing = {name: value for name, value in wanted.items() if name not in present}
    vars(numpy).update(missing)
    return bool(missing)
