"""Runs an RLlib model forward and backward: in a graph, eagerly, or traced."""

import contextlib
import sys
from typing import Any, Dict, List, Optional, Sequence, Set, Tuple

import numpy as np
import tensorflow as tf

from tfshim.patches import registry
from tfshim.verify.probe import randomness
from tfshim.verify.probe.model_inputs import Batch
from tfshim.verify.probe.variables import Variables

#: Outputs by name, and gradients by the position of their variable.
Results = Dict[Any, Any]


class _Inputs(Dict[str, Any]):
    """Answers to each way in which some version of RLlib lets a model ask whether it is training."""

    @property
    def is_training(self) -> Any:
        return self["is_training"]

    def copy(self) -> "_Inputs":
        return _Inputs(self)


def _forward(model: Any, batch: Batch, training: Any) -> Results:
    logits, state = model(_Inputs(batch.columns, is_training=training), list(batch.state), batch.seq_lens)
    outputs = {"logits": logits, **{"state {}".format(index): part for index, part in enumerate(state)}}
    if hasattr(model, "get_q_value_distributions"):
        outputs["Q-values"] = model.get_q_value_distributions(logits)[0]
        if hasattr(model, "state_value_head"):
            outputs["value"] = model.get_state_value(logits)
    else:
        with contextlib.suppress(NotImplementedError):
            outputs["value"] = model.value_function()
    return {name: tf.convert_to_tensor(value) for name, value in outputs.items() if value is not None}


def _custom_loss(model: Any, batch: Batch) -> Results:
    """What `custom_loss` makes of a loss of one, if it has its own idea and this batch is enough for it."""
    columns, one = batch.columns, tf.constant(1.0)
    inputs = _Inputs(
        columns, actions=columns["prev_actions"], rewards=columns["prev_rewards"], is_training=False
    )
    given = one if sys.modules["ray"].__version__.startswith("0.") else [one]
    try:
        losses = tf.nest.flatten(model.custom_loss(given, inputs))
    except Exception:  # It needs a column that only training has. The original's would too.
        return {}
    changed = any(loss is not one for loss in losses)
    return {"custom loss": sum(tf.reduce_sum(loss) for loss in losses)} if changed else {}


def _loss(outputs: Results) -> Any:
    """Weighs each element differently, so that no two gradients cancel."""
    flat = [tf.reshape(value, [-1]) for value in outputs.values() if value.dtype.is_floating]
    return sum(
        tf.reduce_sum(tf.cos(tf.cast(tf.range(tf.size(x)), tf.float32)) * tf.cast(x, tf.float32))
        for x in flat
    )


def _dense(gradient: Any, variable: Any) -> Any:
    return tf.zeros_like(variable) if gradient is None else tf.convert_to_tensor(gradient)


class GraphPasses:
    """Calls the model twice, as a graph policy does: once to act and once to learn."""

    def __init__(self, model: Any, variables: Variables, example: Batch) -> None:
        v1 = tf.compat.v1
        self._batch = tf.nest.map_structure(lambda x: v1.placeholder(x.dtype, (None, *x.shape[1:])), example)
        self._fetches: Dict[bool, Tuple[Results, List[Any]]] = {}
        self.used: Set[int] = set()
        self.random: Dict[bool, Set[Any]] = {}
        graph = v1.get_default_graph()
        for training in (False, True):
            earlier = len(graph.get_collection("update_ops"))
            outputs = _forward(model, self._batch, tf.constant(training))
            updates = (
                list(model.update_ops() or graph.get_collection("update_ops")[earlier:]) if training else []
            )
            ops = randomness.reach(outputs.values()).ops
            self.used.update(key for key in variables.of_graph(graph) if variables.all[key].op in ops)
            trained = {key: variables.all[key] for key in self.used if variables.all[key].trainable}
            gradients = tf.gradients(_loss(outputs), list(trained.values())) if trained else []
            outputs.update(zip(trained, map(_dense, gradients, trained.values())))
            outputs.update({} if training else _custom_loss(model, self._batch))
            reach = randomness.reach(outputs.values())
            self.random[training] = {name for name, value in outputs.items() if reach.is_random(value)}
            # A loss may read demonstrations from a file, a batch further on each call.
            self.random[training].update([] if reach.repeatable else ["custom loss"])
            self._fetches[training] = outputs, updates
        self.session = v1.Session()
        self.session.run([variables.all[key].initializer for key in variables.of_graph(graph)])

    def run(self, batch: Batch, training: bool) -> Results:
        feeds = dict(zip(tf.nest.flatten(self._batch), tf.nest.flatten(batch)))
        outputs, updates = self._fetches[training]
        results = dict(zip(outputs, self.session.run(list(outputs.values()), feeds)))
        self.session.run(updates, feeds)
        return results


class EagerPasses:
    """`traces` counts how often the Python ran under `tf.function`."""

    session = None

    def __init__(self, model: Any, variables: Variables, example: Batch, traced: bool = False) -> None:
        self._model, self._variables = model, variables
        self.used: Set[int] = set()
        self.random: Dict[bool, Set[Any]] = {False: set(), True: set()}
        self.traces = 0
        self._names: Sequence[Any] = ()
        self._function: Optional[Any] = tf.function(self._trace, autograph=False) if traced else None
        if not traced:
            self.run(example, False)

    def _trace(self, batch: Batch, training: bool) -> List[Any]:
        self.traces += 1
        return self._pass(batch, training)

    def _pass(self, batch: Batch, training: bool) -> List[Any]:
        with tf.GradientTape() as tape:
            outputs = _forward(self._model, batch, training)
            loss = _loss(outputs)
        trained = {self._variables.position(variable): variable for variable in tape.watched_variables()}
        self.used.update(trained)
        gradients = tape.gradient(loss, list(trained.values())) if trained else []
        outputs.update(zip(trained, map(_dense, gradients, trained.values())))
        outputs.update({} if training else _custom_loss(self._model, batch))
        self._names = list(outputs)
        return list(outputs.values())

    def run(self, batch: Batch, training: bool) -> Results:
        # Under the shim, this flag tells a model that a gradient step is under way. Without, nothing does.
        flag = getattr(sys.modules.get("tfshim.patches.rllib.is_training"), "learning", None)
        training = training and not registry.disabled("rllib.is_training")
        with flag.raised() if flag is not None and training else contextlib.ExitStack():
            values = (self._function or self._pass)(tf.nest.map_structure(tf.constant, batch), training)
        return {name: np.array(value) for name, value in zip(self._names, values)}
