"""Ray 2.8 beside a pydantic that loads its modules on demand."""

import importlib.util
import os
import subprocess
from typing import Any, Callable, List

from tfshim.patches.ray import _with_pydantic
from tfshim.patches.registry import patch
from tfshim.patches.tools import source_near, wrap

_AGENT = "--dashboard_agent_command="
_DASHBOARD = os.path.join("dashboard", "dashboard.py")


def _is_affected(module: Any) -> bool:
    """`module` lies in `ray._private`. pydantic_core came with pydantic 2."""
    reaches_in = "pydantic._internal._model_construction." in source_near(module, "pydantic_compat.py")
    return reaches_in and importlib.util.find_spec("pydantic_core") is not None


def _start_process(original: Callable[..., Any], command: List[str], *args: Any, **kwargs: Any) -> Any:
    launcher, mended = _with_pydantic.__file__, []
    for part in command:
        if part.endswith(_DASHBOARD):
            mended.append(launcher)
        elif part.startswith(_AGENT):
            part = part.replace(" -u ", " -u {} ".format(subprocess.list2cmdline([launcher])), 1)
        mended.append(part)
    return original(mended, *args, **kwargs)


@patch("ray.newer_pydantic", "ray._private.services")
def newer_pydantic(services: Any) -> bool:
    """Keeps Ray 2.8 alive beside a recent pydantic 2.

    Its dashboard agent fails on an import and takes the node with it, so no remote worker ever starts.
    The patch reaches a Ray that the program starts itself. For `ray start`, install `pydantic<2`.
    """
    if not _is_affected(services):
        return False
    wrap(services, "start_ray_process", _start_process)
    return True


@patch("ray.newer_pydantic", "ray._private.pydantic_compat", before=True)
def _in_this_process(module: Any) -> bool:
    if not _is_affected(module):
        return False
    _with_pydantic.load_pydantic()
    return True
