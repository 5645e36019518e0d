"""`python _with_pydantic.py SCRIPT ARGUMENTS`: runs one of Ray 2.8's scripts with pydantic fully loaded."""

import importlib
import os
import runpy
import sys


def load_pydantic() -> None:
    """Ray takes these for attributes of the package, which pydantic now loads only on demand."""
    for name in ("_internal._model_construction", "_internal._dataclasses", "type_adapter"):
        importlib.import_module("pydantic." + name)


if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = os.path.dirname(sys.argv[0])
    load_pydantic()
    runpy.run_path(sys.argv[0], run_name="__main__")
