"""`tf.contrib.slim`, with the parts of `contrib.layers` and `contrib.framework` that it re-exported."""

from tfshim.eager.slim.argument_scope import add_arg_scope, arg_scope
from tfshim.eager.slim.chains import repeat, stack
from tfshim.eager.slim.initializers import variance_scaling_initializer, xavier_initializer
from tfshim.eager.slim.normalization import batch_norm, layer_norm
from tfshim.eager.slim.optimization import optimize_loss
from tfshim.eager.slim.regularizers import (
    apply_regularization,
    l1_l2_regularizer,
    l1_regularizer,
    l2_regularizer,
    sum_regularizer,
)
from tfshim.eager.slim.variables import (
    analyze_vars,
    get_model_variables,
    get_trainable_variables,
    get_variables,
    get_variables_by_name,
    get_variables_by_suffix,
    get_variables_to_restore,
    model_variable,
    variable,
)
from tfshim.eager.slim.weighted import (
    bias_add,
    conv1d,
    conv2d,
    conv2d_transpose,
    conv3d,
    convolution,
    fully_connected,
    linear,
    relu,
    separable_conv2d,
)
from tfshim.eager.slim.weightless import avg_pool2d, dropout, flatten, max_pool2d, one_hot_encoding, softmax

__all__ = [
    "add_arg_scope",
    "analyze_vars",
    "apply_regularization",
    "arg_scope",
    "avg_pool2d",
    "batch_norm",
    "bias_add",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "convolution",
    "dropout",
    "flatten",
    "fully_connected",
    "get_model_variables",
    "get_trainable_variables",
    "get_variables",
    "get_variables_by_name",
    "get_variables_by_suffix",
    "get_variables_to_restore",
    "l1_l2_regularizer",
    "l1_regularizer",
    "l2_regularizer",
    "layer_norm",
    "linear",
    "max_pool2d",
    "model_variable",
    "one_hot_encoding",
    "optimize_loss",
    "relu",
    "repeat",
    "separable_conv2d",
    "softmax",
    "stack",
    "sum_regularizer",
    "variable",
    "variance_scaling_initializer",
    "xavier_initializer",
]
