"""What the plain form knows of TensorFlow's names. It declines a module that uses any other."""

import ast
import re

from codemods.engine import Module
from codemods.rules.tensorflow.api import words

_OP_NAMES = words("""
    abs absolute_difference accumulate_n acos acosh add add_n adjust_brightness adjust_contrast arg_max
    arg_min argmax argmin argsort asin asinh atan atan2 atanh atrous_conv2d avg_pool avg_pool2d band_part
    batch_gather batch_normalization bias_add boolean_mask broadcast_to case cast ceil central_crop
    check_numerics cholesky clip_by_average_norm clip_by_global_norm clip_by_norm clip_by_value
    compute_weighted_loss concat cond constant conv1d conv2d conv2d_transpose conv3d convert_image_dtype
    convert_to_tensor convolution cos cosh cosine_distance count_nonzero crelu crop_to_bounding_box
    cumprod cumsum depth_to_space depthwise_conv2d det diag diag_part digamma div div_no_nan divide
    divide_no_nan dropout dynamic_partition dynamic_stitch einsum elu embedding_lookup equal erf exp
    expand_dims expm1 eye fill floor floor_div floordiv floormod gather gather_nd global_norm gradients
    greater greater_equal hessians hinge_loss huber_loss identity in_top_k inv is_finite is_inf is_nan
    kl_divergence l2_loss l2_normalize leaky_relu less less_equal lgamma linspace
    local_response_normalization log log1p log_loss log_sigmoid log_softmax logical_and logical_not
    logical_or logical_xor lrn map_fn matmul matrix_band_part matrix_determinant matrix_diag
    matrix_diag_part matrix_inverse matrix_solve matrix_transpose matvec max_pool max_pool2d maximum
    mean_pairwise_squared_error mean_squared_error meshgrid minimum mod moments multinomial multiply
    nce_loss negative norm not_equal one_hot ones ones_like pad pool pow random_crop random_gamma
    random_normal random_shuffle random_uniform range rank realdiv reciprocal reduce_all reduce_any
    reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod reduce_std reduce_sum reduce_variance
    relu relu6 reshape resize resize_bilinear resize_images resize_nearest_neighbor reverse
    reverse_sequence rgb_to_grayscale rint roll round rsqrt sampled_softmax_loss scalar_mul scan
    scatter_nd segment_mean segment_sum selu separable_conv2d sequence_mask shape sigmoid
    sigmoid_cross_entropy sigmoid_cross_entropy_with_logits sign sin sinh size slice softmax
    softmax_cross_entropy softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2 softplus
    softsign solve sort space_to_depth sparse_softmax_cross_entropy
    sparse_softmax_cross_entropy_with_logits sparse_to_dense split sqrt square squared_difference squeeze
    stack stop_gradient strided_slice subtract swish tan tanh tensordot tile to_double to_float to_int32
    to_int64 top_k trace transpose truediv truncated_normal unique unsorted_segment_sum unstack
    weighted_cross_entropy_with_logits where while_loop xw_plus_b zero_fraction zeros zeros_like Bernoulli
    Beta Categorical Dirichlet Exponential Gamma Laplace Normal StudentT Uniform py_func numpy_function
    avg_pool1d batch_to_space_nd bincount cholesky_solve confusion_matrix conv3d_transpose cross
    ensure_shape erfc extract_image_patches flip_left_right flip_up_down lbeta log_poisson_loss logdet
    matrix_set_diag matrix_triangular_solve max_pool1d max_pool3d multiply_no_nan pad_to_bounding_box
    per_image_standardization random_brightness random_contrast random_flip_left_right
    random_flip_up_down relu_layer repeat saturate_cast searchsorted segment_max segment_min set_diag
    space_to_batch_nd tensor_scatter_nd_add tensor_scatter_nd_update total_variation triangular_solve
    unsorted_segment_max unsorted_segment_mean where_v2 xlogy
""")
_OP_MODULES = ("", "math", "nn", "linalg", "image", "losses", "distributions", "debugging")
# The names that ops take by default, where they are not their function's.
_DEFAULT_NAMES = words("mean sum max min prod const mul sub neg value placeholder")
_RANDOM_OPS = frozenset(
    f"random.{name}" for name in words("normal uniform truncated_normal categorical shuffle gamma")
)

TENSOR_MEMBERS = words("""
    shape get_shape dtype as_list ndims dims value values indices dense_shape is_fully_defined
    num_elements sample prob log_prob cdf entropy mean stddev variance mode kl_divergence cross_entropy
    loc scale probs logits read_value c h
""")
ASSIGNS = ("assign", "assign_add", "assign_sub")
OPTIMIZERS = frozenset(
    f"train.{name}Optimizer"
    for name in words("GradientDescent Momentum Adam RMSProp Adagrad Adadelta Ftrl ProximalAdagrad")
)
# Outside a graph these return a function that gives the current rate, and the optimizers call it.
SCHEDULES = frozenset(
    f"train.{name}_decay" for name in ("exponential", "polynomial", "inverse_time", "natural_exp", "cosine")
) | {"train.piecewise_constant", "train.piecewise_constant_decay"}
# None of these depends on Keras's learning phase or has updates.
KERAS_LAYERS = frozenset(
    f"keras.layers.{name}"
    for name in words("""
    Dense Conv1D Conv2D Conv2DTranspose Flatten Reshape Activation ReLU LeakyReLU Softmax MaxPool2D
    MaxPooling2D AveragePooling2D GlobalAveragePooling2D MaxPooling1D GlobalAveragePooling1D ELU Permute
    Concatenate Add Subtract Multiply InputLayer
""")
) | {"keras.Sequential", "keras.models.Sequential"}
KERAS_INPUTS = ("keras.Input", "keras.layers.Input")
KERAS_MODELS = ("keras.Model", "keras.models.Model")
KERAS = KERAS_LAYERS | {*KERAS_INPUTS, *KERAS_MODELS}
SESSIONS = ("Session", "InteractiveSession")
KERAS_SESSION = "keras.backend.get_session"
GLOBAL_INITIALIZERS = (
    "global_variables_initializer",
    "initialize_all_variables",
    "initializers.global_variables",
)
# These have to do with a graph, but a function that uses only these builds none.
HOUSEKEEPING = frozenset(
    (*SESSIONS, *GLOBAL_INITIALIZERS, "Graph", "variables_initializer", "local_variables_initializer")
) | {
    KERAS_SESSION,
    *words("get_default_graph get_default_session summary.FileWriter keras.backend.set_session"),
    *words("train.global_step device reset_default_graph"),
}
CONTEXTS = ("variable_scope", "name_scope", "control_dependencies")
SAVING = ("save", "restore")
KERAS_RUNS = ("get_weights", "set_weights", "predict", "predict_on_batch")
STRUCTURE = HOUSEKEEPING | {*CONTEXTS, "compat.dimension_value"}

_HARMLESS = re.compile(
    r"(u?int|b?float|complex)\d+|bool|string|double|half|newaxis|dtypes\..*|__version__|VERSION"
    r"|(?!\w*(variables|tables)_)\w+_initializer(_conv2d)?|(keras\.)?initializers\.(?!\w*variables|tables)\w+"
    r"|keras\.(regularizers|datasets|utils|preprocessing|activations)\..*"
    r"|(app|flags|logging|gfile|io\.gfile|errors|examples|test\.is_\w+|config)\..*|test\.is_\w+"
    r"|set_random_seed|random\.set_(random_)?seed|disable_(eager_execution|v2_behavior)"
    r"|ConfigProto|GPUOptions|Summary(\..*)?|AUTO_REUSE|losses\.Reduction\.\w+|image\.ResizeMethod\.\w+"
    r"|train\.(latest_checkpoint|get_checkpoint_state|checkpoint_exists|Coordinator)"
    r"|train\.(load_checkpoint|load_variable|list_variables|NewCheckpointReader|summary_iterator)"
    r"|compat\.(v1|as_(str|text|bytes))"
    r"|contrib\.(layers|slim)\.(\w+_initializer(_conv2d)?|\w+_regularizer)"
)
_PURE_BUILTINS = words("""
    abs all any bool dict enumerate float int isinstance len list max min range reversed round sorted
    str sum tuple zip
""")
_PURE_NUMPY = words("""
    abs arange array asarray ceil cos e exp eye float32 float64 floor full int32 int64 linspace log log2
    max maximum min minimum ones power prod product sin sqrt square sum zeros
""")


def tf_name(module: Module, node: ast.AST) -> str | None:
    """`train.Saver` for any spelling of it, and None for what is not TensorFlow's."""
    dotted = module.resolve(node) if isinstance(node, ast.Name | ast.Attribute) else None
    if dotted is None or not dotted.startswith(("tensorflow.", "keras.", "tf_keras.")):
        return None
    return dotted.removeprefix("tensorflow.").removeprefix("compat.v1.")


def graph_names(module: Module) -> dict[ast.AST, str]:
    """Each use of a TensorFlow name that means something to a graph."""
    named = ((node, tf_name(module, node)) for node, _ in module.references)
    return {node: name for node, name in named if name and not is_harmless(name)}


def is_op(name: str) -> bool:
    """Whether a call makes tensors and nothing else, so that it can be copied into a function."""
    module, _, last = name.rpartition(".")
    return name in _RANDOM_OPS or (module in _OP_MODULES and last in _OP_NAMES)


def may_name_an_op(name: str) -> bool:
    """Whether an op may have taken this name first, so that TF1 added a number to it."""
    return name.rpartition("/")[2].lower() in _OP_NAMES | _DEFAULT_NAMES


def is_harmless(name: str) -> bool:
    """Whether the name means the same with and without a graph."""
    return _HARMLESS.fullmatch(name) is not None


def is_pure_python(dotted: str) -> bool:
    """Whether calling this again, for another trace, gives the same and does nothing else."""
    module, _, last = dotted.removeprefix("builtins.").rpartition(".")
    return module == "math" or last in {"": _PURE_BUILTINS, "numpy": _PURE_NUMPY}.get(module, ())
