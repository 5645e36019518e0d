"""The building blocks of RLlib's first model API, with their variable names and initial values.

They run in eager mode on ``tfshim.eager.store``, and in graph mode on TF1's own scopes.
"""

from collections import ChainMap
from typing import Any, Dict, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf
from ray.rllib.models import MODEL_DEFAULTS
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import flatten, normc_initializer
from ray.rllib.models.utils import get_activation_fn, get_filter_config

from tfshim.eager import layers, rnn, store

__all__ = ["LSTM", "FullyConnectedNetwork", "Network", "VisionNetwork", "conv2d", "get_model", "linear"]

Options = Dict[str, Any]


def _is_eager() -> bool:
    return bool(tf.compat.v1.executing_eagerly_outside_functions())


def _scopes() -> Any:
    return store if _is_eager() else tf.compat.v1


def _layers() -> Any:
    return layers if _is_eager() else tf.compat.v1.layers


def linear(x: Any, size: int, name: str, initializer: Any = None, bias_init: float = 0.0) -> Any:
    """``x @ w + b``, with the variables ``<name>/w`` and ``<name>/b``."""
    get = _scopes().get_variable
    weights = get(name + "/w", [int(x.shape[1]), size], initializer=initializer)
    bias = get(name + "/b", [size], initializer=tf.compat.v1.constant_initializer(bias_init))
    return tf.matmul(x, weights) + bias


def conv2d(
    x: Any,
    num_filters: int,
    name: str,
    filter_size: Sequence[int] = (3, 3),
    stride: Sequence[int] = (1, 1),
    pad: str = "SAME",
    dtype: Any = None,
    collections: Any = None,
) -> Any:
    """A convolution with the variables ``<name>/W`` and ``<name>/b``."""
    scopes, v1 = _scopes(), tf.compat.v1
    shape = [filter_size[0], filter_size[1], int(x.shape[3]), num_filters]
    with scopes.variable_scope(name):
        kernel = scopes.get_variable(
            "W", shape, dtype, v1.glorot_uniform_initializer(), collections=collections
        )
        bias = scopes.get_variable(
            "b", [1, 1, 1, num_filters], initializer=v1.zeros_initializer(), collections=collections
        )
    return tf.nn.conv2d(x, kernel, [1, stride[0], stride[1], 1], pad) + bias


class _Builder:
    """Calls ``_build_layers_v2``, or else ``_build_layers``, and keeps the results as attributes."""

    def _build(
        self,
        input_dict: Any,
        obs_space: Any,
        num_outputs: int,
        options: Options,
        state_in: Any,
        seq_lens: Any,
    ) -> None:
        self.input_dict = input_dict
        self.obs_space = obs_space
        self.num_outputs = num_outputs
        self.options = options
        self.scope = _scopes().get_variable_scope()
        self.seq_lens = seq_lens
        self.state_in = state_in or []
        self.state_init: Any = []
        self.state_out: Any = []

        free_log_std = options.get("free_log_std")
        size = num_outputs // 2 if free_log_std else num_outputs
        # A view, because RLlib learns from each read which columns the model needs.
        restored = ChainMap(
            {"obs": restore_original_dimensions(input_dict["obs"], obs_space, "tf")}, input_dict
        )
        self.outputs, self.last_layer = self._build_layers_v2(restored, size, options)
        if free_log_std:
            log_std = _scopes().get_variable("log_std", [size], initializer=tf.compat.v1.zeros_initializer())
            self.outputs = tf.concat([self.outputs, tf.zeros_like(self.outputs) + log_std], 1)

    def _build_layers_v2(self, input_dict: Any, num_outputs: int, options: Options) -> Tuple[Any, Any]:
        return self._build_layers(self.input_dict["obs"], num_outputs, options)

    def _build_layers(self, inputs: Any, num_outputs: int, options: Options) -> Tuple[Any, Any]:
        raise NotImplementedError("{} must define _build_layers_v2".format(type(self).__name__))


class Network(_Builder):
    """An old model as a part of another: constructing it runs it, and ``outputs`` is the result."""

    def __init__(
        self,
        input_dict: Any,
        obs_space: Any,
        action_space: Any,
        num_outputs: int,
        options: Options,
        state_in: Any = None,
        seq_lens: Any = None,
    ) -> None:
        self.action_space = action_space
        self._build(input_dict, obs_space, num_outputs, options, state_in, seq_lens)

    def value_function(self) -> Any:
        return tf.reshape(linear(self.last_layer, 1, "value", normc_initializer(1.0)), [-1])

    def custom_loss(self, policy_loss: Any, loss_inputs: Any) -> Any:
        return policy_loss

    def custom_stats(self) -> Dict[str, Any]:
        return {}


class FullyConnectedNetwork(Network):
    """Dense layers of the sizes ``fcnet_hiddens``."""

    def _build_layers(self, inputs: Any, num_outputs: int, options: Options) -> Tuple[Any, Any]:
        def dense(x: Any, size: int, name: str, activation: Any, scale: float = 1.0) -> Any:
            return _layers().dense(
                x, size, activation, kernel_initializer=normc_initializer(scale), name=name
            )

        sizes = options["fcnet_hiddens"]
        activation = get_activation_fn(options.get("fcnet_activation"))
        ends_hidden = bool(options.get("no_final_linear") and sizes)
        hidden = flatten(inputs) if len(inputs.shape) > 2 else inputs
        for number, size in enumerate(sizes[:-1] if ends_hidden else sizes, 1):
            hidden = dense(hidden, size, "fc{}".format(number), activation)
        if ends_hidden:
            hidden = dense(hidden, num_outputs, "fc_out", activation)
            return hidden, hidden
        return dense(hidden, num_outputs, "fc_out", None, scale=0.01), hidden


class VisionNetwork(Network):
    """The convolutions of ``conv_filters``, the last of which leaves one pixel."""

    def _build_layers_v2(self, input_dict: Any, num_outputs: int, options: Options) -> Tuple[Any, Any]:
        conv, image = _layers().conv2d, input_dict["obs"]
        activation = get_activation_fn(options.get("conv_activation"))
        *body, (size, kernel, stride) = options.get("conv_filters") or get_filter_config(
            image.shape.as_list()[1:]
        )
        for number, spec in enumerate(body, 1):
            image = conv(image, *spec, padding="same", activation=activation, name="conv{}".format(number))
        if options.get("no_final_linear"):
            features = flatten(conv(image, num_outputs, kernel, stride, activation=activation, name="fc_out"))
            return features, features
        pixel = conv(image, size, kernel, stride, activation=activation, name="fc1")
        return flatten(conv(pixel, num_outputs, [1, 1], padding="same", name="fc2")), flatten(pixel)


class LSTM(Network):
    """What ``use_lstm`` put on top of a model's last layer."""

    def _build_layers_v2(self, input_dict: Any, num_outputs: int, options: Options) -> Tuple[Any, Any]:
        size, features = options["lstm_cell_size"], [input_dict["obs"]]
        for column, key in (
            ("prev_actions", "lstm_use_prev_action"),
            ("prev_rewards", "lstm_use_prev_reward"),
        ):
            if options.get(key):
                values = tf.cast(input_dict[column], tf.float32)
                features.append(tf.reshape(values, [-1, int(np.prod(values.shape.as_list()[1:]))]))
        flat = tf.concat(features, 1)
        sequences = tf.reshape(flat, [tf.shape(self.seq_lens)[0], -1, int(flat.shape[1])])

        cells: Any = rnn if _is_eager() else tf.compat.v1.nn.rnn_cell
        unroll = rnn.dynamic_rnn if _is_eager() else tf.compat.v1.nn.dynamic_rnn
        start = cells.LSTMStateTuple(*self.state_in)
        outputs, state = unroll(cells.LSTMCell(size), sequences, self.seq_lens, start, tf.float32)
        self.state_init = [np.zeros(size, np.float32), np.zeros(size, np.float32)]
        self.state_out = list(state)
        hidden = tf.reshape(outputs, [-1, size])
        return linear(hidden, num_outputs, "action", normc_initializer(0.01)), hidden


def get_model(
    input_dict: Any,
    obs_space: Any,
    action_space: Any,
    num_outputs: int,
    options: Optional[Options],
    state_in: Any = None,
    seq_lens: Any = None,
) -> Network:
    """``ModelCatalog.get_model``: the built-in network that suits the observation and the options."""
    options = options or MODEL_DEFAULTS
    if options.get("custom_model"):
        raise ValueError(
            "get_model only makes the built-in networks: construct the custom model's class instead"
        )
    kind = VisionNetwork if len(input_dict["obs"].shape) > 3 else FullyConnectedNetwork
    network = kind(input_dict, obs_space, action_space, num_outputs, options)
    if not options.get("use_lstm"):
        return network
    features = ChainMap({"obs": network.last_layer}, input_dict)
    return LSTM(features, None, action_space, num_outputs, options, state_in, seq_lens)
