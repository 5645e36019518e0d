"""RLlib's first ``Model`` class as a TFModelV2, with the value network that RLlib used to add to it."""

import copy
from collections import ChainMap
from typing import Any, Dict, List, Tuple

import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import LSTMWrapper
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

from tfshim.eager.rllib.networks import LSTM, Options, _Builder, _scopes, linear
from tfshim.eager.rllib.scopes import scoped

__all__ = ["Model", "as_model"]


class Model(_Builder, TFModelV2):  # type: ignore[misc]
    """A model that defines ``_build_layers_v2(input_dict, num_outputs, options)`` or ``_build_layers``.

    The value is a linear layer on the last hidden one if ``vf_share_layers`` is set. Otherwise it is a
    second copy of the whole network, with one output.
    """

    def __init__(
        self,
        obs_space: Any,
        action_space: Any,
        num_outputs: int,
        model_config: Options,
        name: str,
        **_custom: Any,
    ) -> None:
        TFModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        self._graph_scope, self._has_value_branch = None, False
        if self.graph:
            with tf.compat.v1.variable_scope(self.name) as self._graph_scope:
                pass

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # For use_lstm RLlib derives a class that puts a Keras LSTM first, which gives other numbers.
        if LSTMWrapper in cls.__bases__:
            for name in ("__init__", "forward", "value_function", "get_initial_state"):
                setattr(cls, name, getattr(cls.__bases__[-1], name))

    def get_initial_state(self) -> List[Any]:
        shapes = dict(self.model_config, **self.model_config.get("custom_model_config", {})).get(
            "state_shape"
        )
        if not shapes and self.model_config.get("use_lstm"):
            shapes = [self.model_config["lstm_cell_size"]] * 2
        return [np.zeros(shape, np.float32) for shape in shapes or []]

    @scoped
    def forward(self, input_dict: Any, state: List[Any], seq_lens: Any) -> Tuple[Any, List[Any]]:
        obs = input_dict["obs" if tf.is_tensor(input_dict["obs"]) else "obs_flat"]
        inputs = ChainMap({"obs": tf.cast(obs, tf.float32)}, input_dict)
        options = self.model_config
        with self._own_scope():
            top = self._run(inputs, self.obs_space, self.num_outputs, options, state, seq_lens)
            if options.get("use_lstm"):
                inputs = ChainMap({"obs": top.last_layer}, input_dict)
                top = LSTM(inputs, None, self.action_space, self.num_outputs, options, state, seq_lens)
        if len(top.state_out) != len(self.get_initial_state()):
            raise ValueError(
                "{} has {} state tensors: give their sizes as state_shape in custom_model_config".format(
                    type(self).__name__, len(top.state_out)
                )
            )
        self._top_inputs, self._top_layer, self._value = inputs, top.last_layer, None
        if self._graph_scope and not self._has_value_branch:
            # RLlib initializes a graph's variables before it first asks for a value.
            self._has_value_branch = True
            self.value_function()
        return top.outputs, list(top.state_out)

    @scoped
    def value_function(self) -> Any:
        if self._value is None:
            with self._own_scope(), _scopes().variable_scope("value_function"):
                shared = self.model_config.get("vf_share_layers")
                self._value = tf.reshape(self._shared_value() if shared else self._separate_value(), [-1])
        return self._value

    def metrics(self) -> Dict[str, Any]:
        return self.custom_stats()

    def custom_stats(self) -> Dict[str, Any]:
        return {}

    def variables(self, as_dict: bool = False) -> Any:
        if self._graph_scope:
            made = self.graph.get_collection("variables", self._graph_scope.name + "/")
            self.scoped_variables = {variable.name: variable for variable in made}
        return super().variables(as_dict)

    def _own_scope(self) -> Any:
        return _scopes().variable_scope(self._graph_scope or self.name, reuse=tf.compat.v1.AUTO_REUSE)

    def _run(self, *arguments: Any) -> Any:
        """Run the network on the arguments of ``_build``, and return the object that holds its results."""
        self._build(*arguments)
        return self

    def _shared_value(self) -> Any:
        return linear(self._top_layer, 1, "value_function", normc_initializer(1.0))

    def _separate_value(self) -> Any:
        space = None if self.model_config.get("use_lstm") else self.obs_space
        options = dict(self.model_config, free_log_std=False, use_lstm=False)
        # On a copy, so that what the network leaves on self stays the policy's.
        return copy.copy(self)._run(self._top_inputs, space, 1, options, None, None).outputs


def as_model(network_class: Any) -> Any:
    """A ``Model`` class for a ``Network``: one with its own constructor, or that other models construct."""

    def _run(self: Any, input_dict: Any, obs_space: Any, *rest: Any) -> Any:
        *arguments, state_in, seq_lens = rest
        self.network = network_class(
            input_dict, obs_space, self.action_space, *arguments, state_in=state_in, seq_lens=seq_lens
        )
        return self.network

    def custom_loss(self: Any, policy_loss: Any, loss_inputs: Any) -> Any:
        return self.network.custom_loss(policy_loss, loss_inputs)

    def custom_stats(self: Any) -> Any:
        return self.network.custom_stats()

    methods = {"_run": _run, "custom_loss": scoped(custom_loss), "custom_stats": scoped(custom_stats)}
    return type(network_class.__name__, (Model,), methods)
