"""The way into Ray's workers.

A worker learns what to run by unpickling a remote function or an actor's class. We put a preamble in front
of those pickles, and no others, that imports tfshim. So the shim arrives before the code that needs it,
whoever started the worker and whenever, and each worker hands it on to the workers that it uses.
"""

import io
import os
import pickle
from typing import Any, Callable, Tuple

import tfshim
from tfshim import _emulated
from tfshim.patches import registry
from tfshim.patches.tools import wrap

# Source text, because it has to run where tfshim cannot be imported.
_ARRIVAL = """
import importlib.util, os, socket, sys

os.environ.update(environment)
if "tfshim" not in sys.modules and package != "tfshim" and importlib.util.find_spec(package):
    importlib.import_module(package)  # the project's own copy, which came with the job's code
if "tfshim" not in sys.modules and importlib.util.find_spec("tfshim") is None:
    if not os.path.exists(location):
        raise ImportError(
            "This job uses tfshim, but the Ray worker on {} cannot import tfshim. Install it on every node: "
            "{} -m pip install tfshim".format(socket.gethostname(), sys.executable)
        )
    # The cluster was started without tfshim on its path, but sees the driver's copy.
    spec = importlib.util.spec_from_file_location("tfshim", location)
    sys.modules["tfshim"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["tfshim"])
for module in modules:
    importlib.import_module(module)
if emulated_ray:
    sys.modules["tfshim"].behave_like(ray=emulated_ray)
"""
_CARRIED_VARIABLES = (registry.OFF_SWITCH, "TF_USE_LEGACY_KERAS")


class _Arrival:
    """Unpickling this sets the shim up as it is in this process."""

    def __reduce__(self) -> Tuple[Any, ...]:
        names = {
            "environment": {name: os.environ[name] for name in _CARRIED_VARIABLES if name in os.environ},
            "package": os.path.basename(os.path.dirname(os.path.abspath(tfshim.__file__))),
            "location": os.path.abspath(tfshim.__file__),
            "modules": ["tfshim"] + ["tfshim." + mode for mode in registry.modes()],
            "emulated_ray": ".".join(map(str, _emulated.ray or ())),
        }
        return exec, (_ARRIVAL, names)


def _preamble() -> bytes:
    """Pickle instructions that run the arrival and leave the unpickler as they found it."""
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, protocol=3)
    pickler.fast = True  # no memo: the pickle that follows numbers its own entries from zero
    pickler.dump(_Arrival())
    return stream.getvalue()[: -len(pickle.STOP)] + pickle.POP


def _dumps(original: Callable[..., bytes], thing: Any, *args: Any, **kwargs: Any) -> bytes:
    pickled = original(thing, *args, **kwargs)
    return _preamble() + pickled if callable(thing) else pickled


class _Cloudpickle:
    """Ray's cloudpickle as one module sees it. Checkpoints use the real one, and so never need tfshim."""

    def __init__(self, real: Any) -> None:
        self._real = real
        wrap(self, "dumps", _dumps)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


@registry.patch("ray.workers", "ray.remote_function", "ray.function_manager", "ray._private.function_manager")
def workers(module: Any) -> bool:
    """Carries the shim into every Ray worker that runs a task or an actor of this job.

    It works on a cluster that was already running. TFSHIM_DISABLE, `tfshim.tf2`, `tfshim.keras2` and
    `behave_like()` go along. A worker that finds neither its own copy of tfshim nor the driver's raises an
    ImportError that says so.
    """
    if hasattr(module, "pickle_dumps"):
        wrap(module, "pickle_dumps", _dumps)
    else:
        module.pickle = _Cloudpickle(module.pickle)
    return True
