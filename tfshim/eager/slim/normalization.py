"""slim's normalizations. Its batch norm trains by default, has no scale, and decays ten times slower."""

from typing import Any, Optional

import tensorflow as tf

from tfshim.eager import layers
from tfshim.eager.arguments import ONES, ZEROS, known_size, refuse
from tfshim.eager.layers.normalization import Norm
from tfshim.eager.scopes import add_update, keeper
from tfshim.eager.slim.argument_scope import add_arg_scope
from tfshim.eager.slim.outputs import finish, layout
from tfshim.eager.slim.variables import collect, model_getter, model_variable

_UPDATE_OPS = tf.compat.v1.GraphKeys.UPDATE_OPS


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Any = None,
    param_regularizers: Any = None,
    updates_collections: Any = _UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: Optional[bool] = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: float = 0.99,
    adjustment: Any = None,
) -> Any:
    """With `updates_collections=None` the averages are updated whenever the outputs are computed."""
    refuse(
        "batch_norm",
        batch_weights=batch_weights,
        zero_debias_moving_mean=zero_debias_moving_mean,
        renorm=renorm,
        adjustment=adjustment,
    )
    inputs = tf.convert_to_tensor(inputs)
    rank = len(inputs.shape)
    axis = 1 if layout(data_format) == "channels_first" else rank - 1
    fused = fused is not False and rank in (2, 4)
    initializers = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}
    initializers.update(param_initializers or {})
    regularizers = {name: (param_regularizers or {}).get(name) for name in ("beta", "gamma")}

    # slim handed the usual case to tf.layers, which orders the variables differently and can be frozen.
    if updates_collections == _UPDATE_OPS and not (fused and rank == 2):
        with keeper().variable_scope(
            scope, "BatchNorm", reuse=reuse, custom_getter=model_getter({})
        ) as opened:
            options = {f"{name}_initializer": value for name, value in initializers.items()}
            options.update({f"{name}_regularizer": value for name, value in regularizers.items()})
            options.update(fused=fused, trainable=trainable, _scope=opened, _reuse=reuse)
            layer = layers.BatchNormalization(axis, decay, epsilon, center, scale, **options)
            outputs = layer(inputs, training=is_training)
            names = ("moving_mean", "moving_variance", "beta", "gamma")
            collect(variables_collections, **{name: getattr(layer, name) for name in names})
            return finish(outputs, activation_fn, outputs_collections)

    with keeper().variable_scope(scope, "BatchNorm", reuse=reuse):
        wanted = {"beta": center, "gamma": scale, "moving_mean": True, "moving_variance": True}
        variables = dict.fromkeys(wanted)
        for name in filter(wanted.__getitem__, wanted):
            variables[name] = model_variable(
                name,
                shape=[known_size(inputs.shape, axis, "batch_norm")],
                dtype=tf.float32 if fused else inputs.dtype,
                initializer=initializers[name],
                regularizer=regularizers.get(name) if fused else None,  # slim dropped them here.
                trainable=trainable and name in regularizers,
            )
        collect(variables_collections, **variables)
        norm = Norm(axes=[axis], momentum=decay, epsilon=epsilon, fused=fused, **variables)
        outputs, updates = norm.apply(inputs, is_training)
        return finish(_schedule(updates, updates_collections, outputs), activation_fn, outputs_collections)


def _schedule(updates: Any, collections: Any, outputs: Any) -> Any:
    if collections is None:
        with tf.control_dependencies([tf.group(update()) for update in updates]):
            return tf.identity(outputs)
    for key in [collections] if isinstance(collections, str) else collections:
        for update in updates:
            add_update(update, key)
    return outputs


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Any:
    """Normalizes over every axis but the batch, where Keras's takes only the last."""
    inputs = tf.convert_to_tensor(inputs)
    axes = range(len(inputs.shape))
    with keeper().variable_scope(scope, "LayerNorm", reuse=reuse):
        shape = [known_size(inputs.shape, axis, "layer_norm") for axis in axes[begin_params_axis:]]
        options = {"shape": shape, "dtype": inputs.dtype, "trainable": trainable}
        beta = model_variable("beta", initializer=ZEROS, **options) if center else None
        gamma = model_variable("gamma", initializer=ONES, **options) if scale else None
        collect(variables_collections, beta=beta, gamma=gamma)
        mean, variance = tf.nn.moments(inputs, list(axes[begin_norm_axis:]), keepdims=True)
        epsilon = 1e-3 if inputs.dtype == tf.float16 else 1e-12
        outputs = tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, epsilon)
        outputs.set_shape(inputs.shape)
        return finish(outputs, activation_fn, outputs_collections)
