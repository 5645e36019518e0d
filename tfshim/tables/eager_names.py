"""The TF1 library calls that `tfshim.eager` stands in for, and the arguments that it does not take.

A replacement has the legacy call's argument order and defaults, so only the callee changes.
The exceptions: `Saver.save` and `Saver.restore` take no session, and `FileWriter` takes no graph.
"""

from typing import Dict, NamedTuple, Optional

PURE = "pure"  # Needs no store.
VARIABLES = "variables"  # Makes variables by name.
COLLECTIONS = "collections"  # Reads or writes the store's collections.
EFFECT = "effect"  # Returns something that changes variables when it is fetched.
HOST = "host"  # A Python object that lives outside the graph.


class Replacement(NamedTuple):
    """`unsupported` maps each keyword that raises to its position in the legacy call."""

    name: str
    unsupported: Dict[str, int]
    kind: str


REPLACEMENTS: Dict[str, Replacement] = {}


def _add(legacy: str, new: str, kind: str, names: str, unsupported: Optional[Dict[str, int]] = None) -> None:
    """Map each of `names` (`old=new` where it differs) in each of the `legacy` modules to module `new`."""
    for module in legacy.split():
        for entry in names.split():
            old_name, _, new_name = entry.partition("=")
            REPLACEMENTS[f"tensorflow.{module}.{old_name}"] = Replacement(
                f"{new}.{new_name or old_name}", unsupported or {}, kind
            )


_LAYERS = "compat.v1.layers", "tfshim.eager.layers"
_add(
    *_LAYERS,
    VARIABLES,
    """dense conv1d conv2d conv3d conv2d_transpose conv3d_transpose separable_conv2d
    Layer Dense Conv1D Conv2D Conv3D Conv2DTranspose Conv3DTranspose SeparableConv2D""",
)
_add(
    *_LAYERS,
    PURE,
    """flatten dropout max_pooling1d max_pooling2d max_pooling3d
    average_pooling1d average_pooling2d average_pooling3d
    Flatten Dropout MaxPooling1D MaxPooling2D MaxPooling3D
    AveragePooling1D AveragePooling2D AveragePooling3D""",
)
_add(*_LAYERS, VARIABLES, "batch_normalization", {"renorm": 18, "virtual_batch_size": 22, "adjustment": 23})
_add(*_LAYERS, VARIABLES, "BatchNormalization", {"renorm": 13, "virtual_batch_size": 18, "adjustment": 19})

_SLIM = "contrib.slim contrib.layers contrib.layers.python.layers.layers", "tfshim.eager.slim"
_add(
    *_SLIM,
    VARIABLES,
    """fully_connected linear relu convolution conv1d conv2d conv3d conv2d_transpose separable_conv2d
    convolution1d=conv1d convolution2d=conv2d convolution3d=conv3d convolution2d_transpose=conv2d_transpose
    separable_convolution2d=separable_conv2d layer_norm bias_add repeat stack""",
)
_add(
    *_SLIM,
    VARIABLES,
    "batch_norm",
    {"batch_weights": 14, "zero_debias_moving_mean": 17, "renorm": 19, "adjustment": 22},
)
_add(*_SLIM, PURE, "flatten dropout max_pool2d avg_pool2d one_hot_encoding softmax")

_INITIALIZERS = "contrib.slim contrib.layers contrib.layers.python.layers.initializers", "tfshim.eager.slim"
_add(
    *_INITIALIZERS,
    PURE,
    "xavier_initializer xavier_initializer_conv2d=xavier_initializer variance_scaling_initializer",
)
_REGULARIZERS = "contrib.slim contrib.layers contrib.layers.python.layers.regularizers", "tfshim.eager.slim"
_add(*_REGULARIZERS, PURE, "l1_regularizer l2_regularizer l1_l2_regularizer sum_regularizer")
_add(*_REGULARIZERS, COLLECTIONS, "apply_regularization")

_FRAMEWORK = "contrib.slim contrib.framework", "tfshim.eager.slim"
_add(*_FRAMEWORK, PURE, "arg_scope add_arg_scope")
_add(*_FRAMEWORK, VARIABLES, "variable model_variable", {"partitioner": 9, "custom_getter": 10})
_add(
    *_FRAMEWORK,
    COLLECTIONS,
    """get_variables get_model_variables get_trainable_variables get_variables_by_name
    get_variables_by_suffix get_variables_to_restore""",
)
_add("contrib.slim.model_analyzer", "tfshim.eager.slim", HOST, "analyze_vars")
_add("contrib.slim contrib.layers", "tfshim.eager.slim", EFFECT, "optimize_loss", {"gradient_noise_scale": 4})
_add("contrib.slim contrib.layers", "tfshim.eager.summary", COLLECTIONS, "summarize_activation")

_CELLS = "compat.v1.nn.rnn_cell contrib.rnn", "tfshim.eager.rnn"
_add(*_CELLS, VARIABLES, "RNNCell BasicRNNCell GRUCell BasicLSTMCell MultiRNNCell ResidualWrapper")
_add(*_CELLS, VARIABLES, "LSTMCell", {"num_unit_shards": 6, "num_proj_shards": 7})
_add(*_CELLS, VARIABLES, "DropoutWrapper", {"variational_recurrent": 4, "dropout_state_filter_visitor": 8})
_add(*_CELLS, PURE, "LSTMStateTuple")
_add("compat.v1.nn", "tfshim.eager.rnn", VARIABLES, "dynamic_rnn bidirectional_dynamic_rnn")
_add("compat.v1.nn contrib.rnn", "tfshim.eager.rnn", VARIABLES, "static_rnn static_bidirectional_rnn")

_SEQ2SEQ = "tfshim.eager.seq2seq"
_add("contrib.seq2seq", _SEQ2SEQ, PURE, "sequence_loss", {"sum_over_timesteps": 5, "sum_over_batch": 6})
_add("contrib.legacy_seq2seq", _SEQ2SEQ, PURE, "sequence_loss_by_example")

_add(
    "compat.v1.losses",
    "tfshim.eager.losses",
    COLLECTIONS,
    """absolute_difference compute_weighted_loss cosine_distance hinge_loss huber_loss log_loss
    mean_pairwise_squared_error mean_squared_error sigmoid_cross_entropy softmax_cross_entropy
    sparse_softmax_cross_entropy add_loss get_losses get_regularization_loss get_regularization_losses
    get_total_loss""",
)

# contrib only re-exported these, and `compat.v1` runs them eagerly on every target.
_add(
    "contrib.distributions",
    "tensorflow.compat.v1.distributions",
    PURE,
    """Bernoulli Beta Categorical Dirichlet DirichletMultinomial Exponential Gamma Laplace Multinomial
    Normal StudentT Uniform kl_divergence""",
)
_add("contrib.distributions", "tfshim.eager.distributions", PURE, "MultivariateNormalDiag")

_add("compat.v1.train", "tfshim.eager.saver", HOST, "Saver", {"saver_def": 7, "builder": 8, "defer_build": 9})

_SUMMARY = "compat.v1.summary", "tfshim.eager.summary"
_add(*_SUMMARY, COLLECTIONS, "scalar histogram image text merge merge_all")
_add(*_SUMMARY, HOST, "FileWriter", {"graph": 1, "graph_def": 4, "session": 6})

_add("python.pywrap_tensorflow", "tfshim.eager.event_file", HOST, "EventsWriter")
_add(
    "contrib.training contrib.training.python.training.hparam",
    "tfshim.eager.hparams",
    HOST,
    "HParams",
    {"hparam_def": 0},
)
_SPARSE_KERNELS = ["adadelta", "adagrad", "centered_rms_prop", "ftrl", "momentum", "rms_prop"]
_KERNELS = [*_SPARSE_KERNELS, "ada_max", "adam", "gradient_descent"]
for _variables in ("", "resource_"):
    _names = [f"{_variables}apply_{kernel}" for kernel in _KERNELS]
    _names += [f"{_variables}sparse_apply_{kernel}" for kernel in _SPARSE_KERNELS]
    _add("python.training.training_ops", "tfshim.eager.training_ops", PURE, " ".join(_names))

_add(
    "examples.tutorials.mnist.input_data contrib.learn.python.learn.datasets.mnist",
    "tfshim.eager.mnist",
    HOST,
    "read_data_sets",
    {"fake_data": 1},
)
