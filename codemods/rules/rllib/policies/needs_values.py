"""Code that needs a tensor's value in Python, which a trace does not have."""

import ast
import re

from codemods.analysis import flow
from codemods.analysis.containers import element_of
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import callee, inside, last_name, receiver
from codemods.analysis.values import roles_of
from codemods.engine import Edit, Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.rules.rllib.common import Found
from codemods.rules.rllib.legacy_mode import had_eager_policies, ran_untraced
from codemods.rules.rllib.policies.tensor_flow import Holds, Traced, is_guarded, traced_code, traced_nodes

_NEEDS_VALUE = re.compile(r"builtins\.(int|float|bool|range)|(numpy|math|scipy)\.(?!shape|ndim).*")
_REPORTS = {"metrics", "custom_stats", "stats_fn", "grad_stats_fn"}
_IN_A_SHAPE = (ast.List, ast.Tuple, ast.BinOp, ast.keyword)
_TAKE_SHAPES = ("reshape", "zeros", "ones", "fill", "tile", "range", "random.normal", "random.uniform")


@project_rule(
    "RM250",
    Phase.MODELS,
    needles=("rllib",),
    mode=Mode.EAGER,
    example="""
import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        obs = input_dict["obs"]
        if tf.reduce_max(obs) > 10:
            obs = obs / 10
        return self.net(obs), state
""",
)
def needs_values(project: Project) -> Found:
    """Leaves tracing off where a model or loss needs the value of a tensor in Python.

    RLlib traces without AutoGraph, so `if tensor:`, `.numpy()`, `float(tensor)` and NumPy on a tensor all
    raise. Where a tensor does as well, the code gets one: in the statistics, and as a batch size for a
    TensorFlow op. Elsewhere use `tf.cond`, `tf.where` or `tf.numpy_function`, and migrate again: untraced
    sampling is several times slower.
    """
    traced = traced_code(project)
    for module, node in traced_nodes(traced):
        why = _value_needed(traced, module, node)
        if why and not is_guarded(module, node):
            if change := _as_tensor(module, node):
                yield module, Finding(node, f"{why}, but a tensor does as well here", [change])
                continue
            message = f"{why}, which a trace does not have: tracing stays off"
            yield module, Finding(node, message, level=Level.UNTRACED)


def _as_tensor(module: Module, node: ast.AST) -> Edit | None:
    parent, function = module.parent(node), module.enclosing(node, ast.FunctionDef)
    if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute):
        around = (outer for outer in module.ancestors(node) if not isinstance(outer, _IN_A_SHAPE))
        if callee(module, next(around)).rpartition("tensorflow.")[2] in _TAKE_SHAPES:
            return edits.replace(
                node.value, module.name_for("tensorflow.shape", node), "(", node.value.value, ")"
            )
    is_reported = isinstance(parent, ast.Dict) and isinstance(module.parent(parent), ast.Return)
    if is_reported and isinstance(node, ast.Call) and function and _reports(Ref(module, function)):
        # RLlib turns the statistics into NumPy values itself.
        value = receiver(node, "numpy") or (
            node.args[0] if callee(module, node) == "builtins.float" else None
        )
        return edits.replace(node, value) if value else None
    return None


def _value_needed(traced: Traced, module: Module, node: ast.AST) -> str | None:
    parent = module.parent(node)
    is_test = getattr(parent, "test", None) is node or isinstance(parent, ast.BoolOp)
    if (is_test or isinstance(getattr(parent, "op", None), ast.Not)) and traced.kind(
        module, node
    ) is Holds.TENSOR:
        return "this condition needs a tensor's value"
    if isinstance(parent, ast.For) and parent.iter is node and ran_untraced(module):
        return "this loop needs a tensor's length" if traced.kind(module, node) is Holds.TENSOR else None
    if _is_batch_size(traced, module, node):
        return "this needs the size of the batch"
    if not isinstance(node, ast.Call):
        return None
    if receiver(node, "numpy", "predict") and not any(
        receiver(inner, "detach", "cpu") for inner in inside(node, ast.Call)
    ):
        return f"{last_name(node.func)}() needs a tensor's value"
    if _NEEDS_VALUE.fullmatch(callee(module, node)) and any(
        traced.kind(module, value) for value in node.args
    ):
        # A graph had no values either, so in one this was about something static.
        return (
            f"{module.source(node.func)} needs a tensor's value"
            if had_eager_policies(module) or _is_direct(module, node)
            else None
        )
    return None


def _is_batch_size(traced: Traced, module: Module, node: ast.AST) -> bool:
    """`x.shape[0]`, which is None once RLlib's trace has seen batches of two sizes."""
    shape = (
        node.value if isinstance(node, ast.Subscript) and getattr(node.slice, "value", None) == 0 else None
    )
    if not isinstance(shape, ast.Attribute) or shape.attr != "shape":
        return False
    return ran_untraced(module) and bool(traced.kind(module, shape.value))


def _is_direct(module: Module, call: ast.Call) -> bool:
    """Whether it is given the observations, or something that is computed from them on the spot."""
    computed = (argument for argument in call.args if isinstance(argument, ast.Subscript | ast.Call))
    parts = (Ref(module, part) for argument in computed for part in inside(argument, ast.Name, ast.Subscript))
    elements = (element_of(origin) for part in parts for origin in flow.origins(part))
    return any(element and element[1] in ("obs", "obs_flat") for element in elements)


def _reports(function: Ref) -> bool:
    return not _REPORTS.isdisjoint(roles_of(function))
