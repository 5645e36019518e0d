"""Prints the public names of the TensorFlow that it runs on (Python 3.6 and later).

Each name maps to [is a module, identity of the object, parameter names].
"""

import inspect
import json
import types

import tensorflow as tf

# Not part of the API, or modules whose members the rules never look at.
HIDDEN = {"compat", "contrib", "python", "core", "tools", "compiler", "examples", "security", "tsl", "src"}
HIDDEN |= {"absolute_import", "division", "print_function", "pywrap_tensorflow", "v1", "v2"}
OPAQUE = {"raw_ops", "numpy", "applications", "datasets", "estimator", "lite", "tpu", "dtensor", "ops"}
OPAQUE |= {"flags", "mock", "xla", "mlir", "distribute"}


def parameters(thing):
    try:
        signature = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing)
    except (TypeError, ValueError):
        return []
    found = signature.parameters.values()
    return [each.name for each in found if each.kind == each.POSITIONAL_OR_KEYWORD and each.name != "self"]


def members(module):
    getattr(module, "layers", None)  # dir() of a lazy module is empty until it has been used
    for name in dir(module):
        if not name.startswith("_") and name not in HIDDEN:
            try:
                yield name, getattr(module, name)
            except (AttributeError, ImportError):
                continue


def walk(module, prefix, depth=0):
    try:
        found = list(members(module))
    except ImportError:
        return
    for name, thing in found:
        is_open = isinstance(thing, types.ModuleType) and name not in OPAQUE and depth < 3
        yield prefix + name, is_open, thing
        if is_open:
            yield from walk(thing, prefix + name + ".", depth + 1)


def described(is_open, thing):
    is_callable = type(thing) is not types.ModuleType and callable(thing)
    return [is_open, id(thing), parameters(thing)] if is_callable else [is_open, 0, []]


if __name__ == "__main__":
    # The list keeps each thing alive, so that no two share an identity.
    names = [*walk(tf, ""), *walk(tf.compat.v1, "compat.v1.")]
    print(json.dumps({name: described(is_open, thing) for name, is_open, thing in names}))
