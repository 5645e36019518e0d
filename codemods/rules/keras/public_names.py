"""The names under which Keras 2 and 3 both have a thing."""

from tfshim.tables import tensorflow_api as api
from tfshim.tables.tensorflow_names import row

SESSION_FUNCTIONS = {"keras.backend.get_session", "keras.backend.set_session"}
_PACKAGES = {
    "keras.backend.tensorflow_backend": "keras.backend",
    "keras.objectives": "keras.losses",
    "keras.optimizer_v2": "keras.optimizers",
}
_HOMES = ("keras.layers", "keras.models", "keras.utils")


def public_name(name: str) -> str | None:
    """The name in `tf.keras` of something that may be named by its private module."""
    for private, package in _PACKAGES.items():
        name = name.replace(private, package)
    if api.exists(name) or name in SESSION_FUNCTIONS:
        return row(name).public or name
    parts = name.split(".")
    for home in (".".join(parts[:2]), *(_HOMES if parts[1] == "engine" else ())):
        moved = f"{home}.{parts[-1]}"
        if api.is_package(home) and (api.exists(moved) or row(moved).public):
            return row(moved).public or moved
    return None
