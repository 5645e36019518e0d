"""Code that would break or freeze in a trace."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Edit, Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.rllib.models.classes import models
from codemods.rllib.models.legacy_mode import ran_eagerly, ran_untraced
from codemods.rllib.models.syntax import (
    attribute_writes,
    call_of,
    callee,
    dotted_text,
    inside,
    last_name,
    own_attribute,
    receiver,
    walk,
)
from codemods.rllib.policies.fetches import is_in_run
from codemods.rllib.policies.survey import policies
from codemods.rllib.policies.tensor_flow import Kind, Traced, traced_code, traced_nodes
from codemods.rllib.source import uses_rllib

Found = Iterator[tuple[Module, Finding]]
_NEEDS_VALUE = re.compile(r"builtins\.(int|float|bool|range)|(numpy|math|scipy)\.(?!shape|ndim).*")
_DIFFERS_EACH_CALL = re.compile(
    r"(numpy\.)?random\.(?!seed|RandomState|default_rng).*|time\.(time|perf_counter)"
)
_REPORTS = re.compile(r"^metrics$|stats")
_IN_A_SHAPE = (ast.List, ast.Tuple, ast.BinOp, ast.keyword)
_TAKE_SHAPES = ("reshape", "zeros", "ones", "fill", "tile", "range", "random.normal", "random.uniform")
_MUTATORS = ("append", "extend", "add", "update", "pop", "popleft", "insert", "clear")
_IMPORTS = "import tensorflow as tf\nfrom ray.rllib.models.tf.tf_modelv2 import TFModelV2\n"


@project_rule(
    "RM250",
    Phase.MODELS,
    needles=("rllib",),
    mode=Mode.EAGER,
    example=_IMPORTS
    + """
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
        if why and not _is_guarded(module, node):
            if change := _as_tensor(module, node):
                yield module, Finding(node, f"{why}, but a tensor does as well here", [change])
                continue
            yield (
                module,
                Finding(node, f"{why}, which a trace does not have: tracing stays off", level=Level.UNTRACED),
            )


def _as_tensor(module: Module, node: ast.AST) -> Edit | None:
    parent, function = module.parent(node), module.enclosing(node, ast.FunctionDef)
    if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute):
        around = (each for each in module.ancestors(node) if not isinstance(each, _IN_A_SHAPE))
        if callee(module, next(around)).rpartition("tensorflow.")[2] in _TAKE_SHAPES:
            return edits.replace(
                node.value, module.name_for("tensorflow.shape", node), "(", node.value.value, ")"
            )
    is_reported = isinstance(parent, ast.Dict) and isinstance(module.parent(parent), ast.Return)
    if is_reported and isinstance(node, ast.Call) and function and _REPORTS.search(function.name):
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
    ) is Kind.TENSOR:
        return "this condition needs a tensor's value"
    if isinstance(parent, ast.For) and parent.iter is node and ran_untraced(module):
        return "this loop needs a tensor's length" if traced.kind(module, node) is Kind.TENSOR else None
    if ran_untraced(module) and _is_batch_size(traced, module, node):
        return "this needs the size of the batch"
    if not isinstance(node, ast.Call):
        return None
    if receiver(node, "numpy", "predict") and not re.search(r"\.(detach|cpu)\(", module.source(node)):
        return f"{last_name(node.func)}() needs a tensor's value"
    if _NEEDS_VALUE.fullmatch(callee(module, node)) and any(traced.kind(module, each) for each in node.args):
        # A graph had no values either, so in one this was about something static.
        return (
            f"{module.source(node.func)} needs a tensor's value"
            if ran_eagerly(module) or _is_direct(node)
            else None
        )
    return None


def _is_batch_size(traced: Traced, module: Module, node: ast.AST) -> bool:
    """`x.shape[0]`, which is None once RLlib's trace has seen batches of two sizes."""
    shape = (
        node.value if isinstance(node, ast.Subscript) and getattr(node.slice, "value", None) == 0 else None
    )
    return (
        isinstance(shape, ast.Attribute) and shape.attr == "shape" and bool(traced.kind(module, shape.value))
    )


def _is_direct(call: ast.Call) -> bool:
    return any(
        isinstance(each, ast.Subscript | ast.Call) and "obs" in ast.unparse(each) for each in call.args
    )


def _is_guarded(module: Module, node: ast.AST) -> bool:
    """Whether the code runs only eagerly or only under PyTorch, or inside `tf.py_function` or AutoGraph."""
    for outer in module.ancestors(node):
        test = outer.test if isinstance(outer, ast.If | ast.IfExp) else node
        if test is not node and re.search(r"executing_eagerly|torch|hasattr\(.*numpy", ast.unparse(test)):
            return True
        if isinstance(outer, ast.Call) and last_name(outer.func) in (
            "py_function",
            "py_func",
            "numpy_function",
        ):
            return True
        if isinstance(outer, ast.FunctionDef) and any(
            "function" in ast.unparse(d) for d in outer.decorator_list
        ):
            return True
    return False


@project_rule(
    "RM251",
    Phase.MODELS,
    needles=("rllib",),
    mode=Mode.EAGER,
    example=_IMPORTS
    + """
class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        self.calls += 1
        return self.net(input_dict["obs"]) / self.calls, state

CONFIG = {"framework": "tf2", "eager_tracing": False}
""",
)
def python_state(project: Project) -> Found:
    """Leaves tracing off where a model or loss depends on changing Python: counters, lists, random numbers.

    A trace runs the Python once. So did a graph, so for a program that ran in graph mode this is only a note.
    Keep a changing number in a `tf.Variable`, and draw random numbers with `tf.random`.
    """
    traced = traced_code(project)
    set_later = _set_outside_traces(project, traced) if traced.functions else set()
    for module, node in traced_nodes(traced):
        why = _changes(traced, module, node, set_later)
        if why and not _is_guarded(module, node):
            if ran_untraced(module):
                yield (
                    module,
                    Finding(
                        node, f"{why}, which a trace would freeze: tracing stays off", level=Level.UNTRACED
                    ),
                )
            elif not ran_eagerly(module):
                yield (
                    module,
                    Finding(node, f"{why}, but a trace freezes it, as the graph did", level=Level.NOTE),
                )


def _changes(traced: Traced, module: Module, node: ast.AST, set_later: set[str]) -> str | None:
    def outlives_call(target: ast.AST | None) -> bool:
        while isinstance(target, ast.Subscript):
            target = target.value
        if isinstance(target, ast.Attribute):
            if traced.kind(module, target.value):  # a part of something that this call made
                return False
            writes = attribute_writes(module.enclosing(node, ast.FunctionDef) or node)
            resets = [module.parent(each) for each in writes if each.attr == target.attr]
            return not any(
                isinstance(each, ast.Assign) and each is not node and not _reads_target(each)
                for each in resets
            )
        bindings = module.bindings(target) if isinstance(target, ast.Name) else []
        return any(each.scope is module.tree and not isinstance(each.node, ast.alias) for each in bindings)

    target = node.target if isinstance(node, ast.AugAssign) else receiver(node, *_MUTATORS)
    if isinstance(node, ast.Assign) and _reads_target(node):
        target = node.targets[0]
    if target and not module.resolve(target) and outlives_call(target):
        return f"{module.source(target)} changes on every call"
    if isinstance(node, ast.Call) and _DIFFERS_EACH_CALL.fullmatch(callee(module, node)):
        return f"{module.source(node.func)} gives another value on every call"
    is_read = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and node.attr in set_later
    if is_read and last_name(getattr(node, "value", None)) in ("self", "policy", "model"):
        return f"{module.source(node)} is set again later"
    return None


def _reads_target(statement: ast.Assign) -> bool:
    target = dotted_text(statement.targets[0])
    return bool(target) and target in map(dotted_text, inside(statement.value, ast.Attribute, ast.Name))


def _set_outside_traces(project: Project, traced: Traced) -> set[str]:
    """The attributes of models and policies that get a new value after construction."""
    classes = [*(code for model in models(project) for code in model.lineage), *policies(project).classes]
    own = {target for code in classes for target in attribute_writes(code.node) if own_attribute(target)}
    found = set()
    for module in (each for each in project.modules if uses_rllib(each)):
        for target in (each for each in module.nodes(ast.Attribute) if isinstance(each.ctx, ast.Store)):
            is_ours = last_name(target.value) in ("model", "policy") or receiver(target.value, "get_policy")
            if is_ours or target in own:
                function = module.enclosing(target, ast.FunctionDef)
                is_setup = function is not None and re.search(r"init|setup|build|create|make", function.name)
                if not is_setup and function not in traced.functions:
                    found.add(target.attr)
        for call in module.nodes(ast.Call) if "setattr" in module.text else ():
            if callee(module, call) == "builtins.setattr" and isinstance(call.args[1], ast.Constant):
                found.add(str(call.args[1].value))
    return found


@project_rule(
    "RM252",
    Phase.MODELS,
    needles=("rllib",),
    mode=Mode.EAGER,
    example=_IMPORTS
    + """
def last_value(policy, obs):
    policy.compute_actions([obs])
    return policy.model.value_function().numpy()

CONFIG = {"framework": "tf2", "eager_tracing": False}
""",
)
def dead_tensors(project: Project) -> Found:
    """Leaves tracing off where code reads a tensor that the model kept from its last call.

    Outside the trace that made it, such a tensor has no value. Call the model first, or return the tensor
    through `extra_action_out_fn`. In a program that ran in graph mode it was a node of the graph, so graph
    mode stays unless it is only printed.
    """
    traced = traced_code(project)
    kept = {name for name, kind in traced.attributes.items() if kind} | {"value_function", "last_output"}
    for model in models(project):
        getters = (each for _, each in model.methods if len(each.args.args) == 1 and each.name != "__init__")
        kept |= {each.name for each in getters if any(_is_kept_read(traced, node) for node in walk(each))}
    for module in (each for each in project.modules if ".model" in each.text and uses_rllib(each)):
        was_traced = ran_eagerly(module) and not ran_untraced(module)
        for node in () if was_traced else module.nodes(ast.Attribute):
            if node.attr in kept and isinstance(node.ctx, ast.Load) and _is_stale(traced, module, node):
                level = Level.UNTRACED if ran_eagerly(module) or _is_shown(module, node) else Level.GRAPH
                yield (
                    module,
                    Finding(
                        node,
                        f"{node.attr} is a tensor of the model's last call, which has no value here",
                        level=level,
                    ),
                )


def _is_shown(module: Module, node: ast.Attribute) -> bool:
    user = module.parent(call_of(module, node) or node)
    return isinstance(user, ast.Expr) or callee(module, user) in ("builtins.print", "pprint.pprint")


def _is_kept_read(traced: Traced, node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and bool(traced.attributes[node.attr])
    )


def _is_stale(traced: Traced, module: Module, node: ast.Attribute) -> bool:
    """Whether `<policy>.model.<name>` is read outside a trace, and without calling the model first."""
    if last_name(node.value) != "model" or "torch" in module.packages:
        return False
    if is_in_run(module, node) or any(outer in traced.functions for outer in module.ancestors(node)):
        return False
    scope = module.scope_of(node)
    calls = (call for call in inside(scope, ast.Call) if call.lineno <= node.lineno)
    if any(last_name(call.func) in ("model", "forward", "from_batch") for call in calls):
        return False
    cls = module.enclosing(node, ast.ClassDef)
    is_foreign = last_name(getattr(node.value, "value", None)) == "self" and not any(
        code.node is cls for code in policies(module.project).classes
    )
    return not is_foreign
