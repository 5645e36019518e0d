import ast
from collections.abc import Callable, Iterator

from codemods.analysis.syntax import is_none
from codemods.engine import Finding, Mode, Module, Phase, rule
from codemods.rules.tensorflow import api
from codemods.rules.tensorflow.arguments import Arguments, bind, method_name
from codemods.rules.tensorflow.forms import Form, made_plain, translates
from codemods.rules.tensorflow.names import NEEDLES, Use

_REDUCTIONS = " ".join(
    f"reduce_{kind} math.reduce_{kind}" for kind in api.words("all any logsumexp max mean min prod sum")
)
_CHECKS = """equal greater greater_equal less less_equal near negative non_negative non_positive none_equal
    positive all_finite"""
_ASSERTIONS = " ".join(f"debugging.assert_{kind}" for kind in api.words(_CHECKS))
# What these compute is the same in TF2. Only their parameters were renamed, moved or dropped.
SAME_MEANING = f"""
    {_REDUCTIONS} {_ASSERTIONS} assert_equal assert_greater assert_less
    Variable argmax argmin boolean_mask cond constant convert_to_tensor device expand_dims foldl foldr gather
    gather_nd gradients hessians map_fn name_scope norm ones_like pad reverse_sequence scalar_mul scan shape
    size squeeze transpose tuple while_loop zeros_like executing_eagerly
    image.crop_and_resize io.decode_csv io.decode_raw io.parse_example io.parse_single_example linalg.norm
    math.argmax math.argmin math.bincount math.confusion_matrix math.count_nonzero math.in_top_k
    math.log_softmax math.scalar_mul math.softmax random.poisson
    nn.avg_pool nn.avg_pool2d nn.conv1d nn.conv2d nn.conv2d_transpose nn.conv3d nn.conv3d_transpose
    nn.convolution nn.crelu nn.depth_to_space nn.depthwise_conv2d nn.embedding_lookup nn.in_top_k
    nn.log_softmax nn.max_pool nn.moments nn.pool nn.separable_conv2d nn.sigmoid_cross_entropy_with_logits
    nn.softmax nn.space_to_depth nn.sparse_softmax_cross_entropy_with_logits
    nn.weighted_cross_entropy_with_logits nn.weighted_moments
    sparse.add sparse.concat strings.length strings.reduce_join strings.substr strings.to_hash_bucket
    strings.to_number
"""
_NEW_NAMES = {
    "keep_dims": "keepdims", "reduction_indices": "axis", "dim": "axis", "dimension": "axis",
    "squeeze_dims": "axis", "seq_dim": "seq_axis", "batch_dim": "batch_axis", "filter": "filters",
    "value": "input", "tensor": "input", "input_tensor": "input", "string_tensor": "input",
    "rate": "dilations", "dilation_rate": "dilations", "targets": "labels", "box_ind": "box_indices",
    "fn1": "true_fn", "fn2": "false_fn", "preferred_dtype": "dtype_hint", "t": "x", "msg": "message",
    "device_name_or_function": "device_name",
}  # fmt: skip
# TF 1.15 has the new keyword for these, but fails without the old.
_REQUIRED = {
    ("nn.avg_pool", "value"),
    ("nn.avg_pool2d", "value"),
    ("nn.max_pool", "value"),
    ("nn.conv3d_transpose", "value"),
    ("nn.convolution", "filter"),
}
# Hints that do not change a result.
_HINTS = {"use_cudnn_on_gpu", "use_resource", "optimize", "validate_indices"}
# What is the same thing in both when it is not called: a class to test for, or an activation.
_SAME_AS_VALUES = {"Variable", "nn.softmax", "nn.log_softmax", "math.softmax", "math.log_softmax"}

EXAMPLE = """\
import tensorflow as tf

x = tf.constant([[1.0, 2.0], [4.0, 3.0]])
result = [
    tf.reduce_mean(x, reduction_indices=1, keep_dims=True),
    tf.nn.softmax(x, dim=0),
    tf.nn.in_top_k(x, [1, 1], 1),
    tf.argmax(x, 1, "best"),
]
"""


@rule("TF202", Phase.MODERNISE, needles=NEEDLES, mode=Mode.EAGER, example=EXAMPLE)
def signatures(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Pass arguments as TF2 takes them.

    A keyword gets its new name, and a positional argument whose place has moved gets a keyword. A call
    with an argument that TF2 lacks stays `compat.v1`.
    """
    yield from made_plain(module, _same_meaning, "{new} takes these arguments in TF2")


@translates(SAME_MEANING)
def _same_meaning(module: Module, use: Use, name: str) -> Form | None:
    if use.call is None:
        # What is assigned may be called later with any of TF1's arguments.
        is_assigned = isinstance(module.parent(use.node), ast.Assign)
        return Form(name) if name in _SAME_AS_VALUES and not is_assigned else None
    old, new = api.parameters(name)
    given = bind(use.call, old)
    if given is None or (name in _CONDITIONS and not _CONDITIONS[name](given)):
        return None
    return _with_new_parameters(name, given, old, new)


def _with_new_parameters(name: str, given: Arguments, old: list[str], new: list[str]) -> Form | None:
    """The form that passes `given` in a way that both lists of parameters take."""
    rename: dict[str | int, str] = {}
    drop: list[str | int] = []
    for parameter, argument in given.items():
        target = parameter if parameter in new else _NEW_NAMES.get(parameter, "")
        if target not in new:
            if parameter not in _HINTS:
                return None
            drop.append(argument.key)
        elif isinstance(argument.key, int) and not rename and not drop and new.index(target) == argument.key:
            continue
        elif target not in old or (parameter != target and (name, parameter) in _REQUIRED):
            return None
        elif target != argument.key:
            rename[argument.key] = target
    return Form(name, rename, tuple(drop))


def _branches_give_no_singleton(given: Arguments) -> bool:
    """TF1's `cond` unpacks a list of one element."""
    branches = [each.value for name, each in given.items() if name in ("true_fn", "false_fn", "fn1", "fn2")]
    bodies = [each.body for each in branches if isinstance(each, ast.Lambda)]
    return any(
        isinstance(body, ast.BinOp | ast.UnaryOp | ast.Constant) or _has_several(body) for body in bodies
    )


def _has_several(node: ast.expr) -> bool:
    return isinstance(node, ast.List | ast.Tuple) and len(node.elts) > 1


def _is_name(node: ast.expr) -> bool:
    return not isinstance(node, ast.Call | ast.Lambda) or method_name(node) == "format"


_CONDITIONS: dict[str, Callable[[Arguments], bool]] = {
    "cond": _branches_give_no_singleton,
    # TF1's loop unpacks a single loop variable.
    "while_loop": lambda given: "loop_vars" in given and _has_several(given["loop_vars"].value),
    # TF1 took a function that chooses the device, and None for a scope's name.
    "device": lambda given: all(_is_name(each.value) for each in given.values()),
    "name_scope": lambda given: not any(is_none(each.value) for each in given.values()),
}
