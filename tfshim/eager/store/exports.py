"""SavedModels of a store's functions, whose tensors can be found again by their TF1 names."""

import json
import os
from typing import Any, Dict, List, Tuple

import tensorflow as tf

from tfshim.eager.store.building import Recording
from tfshim.eager.store.slicing import Slice
from tfshim.eager.store.state import current

_NAMES_FILE = os.path.join("assets.extra", "tfshim_names.json")
_VERSION = 1


def simple_save(session: Any, export_dir: str, inputs: Dict[str, Any], outputs: Dict[str, Any]) -> None:
    """Write a SavedModel whose default signature maps `inputs` to `outputs`.

    `session` is the store, or None for the current one. It has that name because callers pass it by name.
    """
    recording = Recording.of(session or current())
    inputs, outputs = recording.symbolic(inputs), recording.symbolic(outputs)
    needed = Slice(recording.graph, list(outputs.values()), list(inputs.values()))
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype, key) for key, tensor in inputs.items()]
    root = tf.Module()
    root.weights = [*recording.store.variables, *recording.store.adopted.values()]
    root.flat = tf.function(lambda *given: needed.copy(given), input_signature=specs, autograph=False)
    keyed = tf.function(
        lambda *given: dict(zip(outputs, root.flat(*given))), input_signature=specs, autograph=False
    )
    tf.saved_model.save(root, export_dir, signatures=keyed)
    names = {"version": _VERSION, "inputs": _names(inputs.values()), "outputs": _names(outputs.values())}
    tf.io.gfile.makedirs(os.path.dirname(os.path.join(export_dir, _NAMES_FILE)))
    with tf.io.gfile.GFile(os.path.join(export_dir, _NAMES_FILE), "w") as file:
        json.dump(names, file)


def load_saved_model(tags: Any, export_dir: str) -> None:
    """Add the default signature of a SavedModel, from TF1 or from `simple_save`, to the current store."""
    recording = Recording.of(current())
    with tf.init_scope():
        loaded = tf.compat.v2.saved_model.load(export_dir, tags)
        concrete, input_names, output_names = _signature(loaded, export_dir)
    graph = concrete.graph
    with recording.opened(), recording.at_top_level():
        given = [
            recording.symbolic(tf.TensorSpec(x.shape, x.dtype)) for x in graph.inputs[: len(input_names)]
        ]
        captured = [recording.graph.capture(handle) for handle in concrete.captured_inputs]
        results = Slice(graph, graph.outputs, graph.inputs).copy([*given, *captured])
    recording.loaded.append(loaded)
    recording.named.update(zip([*input_names, *output_names], [*given, *results]))


def loaded_tensor(name: str) -> Any:
    """An input or output of the SavedModel that was loaded last, by the name it had when it was saved."""
    named = Recording.of(current()).named
    if name not in named:
        raise KeyError(
            "{!r} is not in the signature of a loaded model, which has {}".format(name, sorted(named))
        )
    return named[name]


def _signature(loaded: Any, export_dir: str) -> Tuple[Any, List[str], List[str]]:
    path = os.path.join(export_dir, _NAMES_FILE)
    if not tf.io.gfile.exists(path):
        concrete = loaded.signatures[tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY]
        count = len(concrete.graph.inputs) - len(concrete.captured_inputs)
        return concrete, _names(concrete.graph.inputs[:count]), _names(concrete.graph.outputs)
    with tf.io.gfile.GFile(path) as file:
        names = json.load(file)
    if names.get("version") != _VERSION:
        raise ValueError(
            "{} has version {}, and this tfshim reads {}".format(path, names.get("version"), _VERSION)
        )
    return loaded.flat.concrete_functions[0], names["inputs"], names["outputs"]


def _names(tensors: Any) -> List[str]:
    return [tensor.name for tensor in tensors]
