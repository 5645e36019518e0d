"""Gives the program a Ray of its own on this machine, whatever cluster it asks for."""

import inspect
import os
from typing import Any, Callable

from tfshim.patches.tools import wrap
from tfshim.verify.probe import imports, program
from tfshim.verify.probe.rllib import context

_ADDRESSES = ("address", "redis_address", "redis_password", "_redis_password")
_LOCAL = {
    "include_dashboard": False,
    "include_webui": False,
    "node_ip_address": "127.0.0.1",
    "_node_ip_address": "127.0.0.1",
}
# They keep logs out of ~/ray_results. Later versions refuse them.
_RESULT_VARIABLES = ("TUNE_RESULT_DIR", "RAY_AIR_LOCAL_CACHE_DIR")
_FIRST_RAY_WITHOUT_RESULT_VARIABLES = (2, 10)
# CPUs are only counted, not reserved. A script for a cluster would wait for ever for those that it lacks.
_CPUS_OF_A_CLUSTER, _FEWEST_CPUS = 64, 4


def hook_ray(ray: Any) -> None:
    if context.ray_version() < _FIRST_RAY_WITHOUT_RESULT_VARIABLES:
        os.environ.update(dict.fromkeys(_RESULT_VARIABLES, str(context.path("results"))))
    wrap(ray, "init", _init)
    wrap(ray, "shutdown", _shutdown)


def hook_storage(constants: Any) -> None:
    constants.DEFAULT_STORAGE_PATH = str(context.path("results"))


def hook_usage(module: Any) -> None:
    """Ray's dashboard asks the clouds' metadata services where it runs, even if it reports no usage."""
    module.get_cloud_from_metadata_requests = lambda: "unknown"


def _init(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    parameters = inspect.signature(original).parameters
    given = {**dict(zip(parameters, args)), **kwargs}
    cluster = [given.pop(name, None) for name in _ADDRESSES if name in parameters]
    if given.get("num_cpus") is None:
        given["num_cpus"] = _CPUS_OF_A_CLUSTER if any(cluster) else max(os.cpu_count() or 1, _FEWEST_CPUS)
    given.update((name, value) for name, value in _LOCAL.items() if name in parameters)
    if context.ray_version() >= (2, 0):
        given["address"] = "local"  # Without one it joins any Ray that runs on this machine.
    imports.reach_child_processes()
    try:
        return original(**given)
    finally:
        program.reseed(-1)


def _shutdown(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    context.wind_up()
    return original(*args, **kwargs)
