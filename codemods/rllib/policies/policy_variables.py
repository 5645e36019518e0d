"""The variables that a policy's mixins make with `get_variable`, and what else needs a graph in a policy."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.graph.graph_only import is_graph_only
from codemods.rllib.models.classes import library_names, models
from codemods.rllib.models.syntax import V1, argument, call_of, callee, has_unpacking, value_of
from codemods.rllib.policies import fed_tensors
from codemods.rllib.policies.survey import policies
from codemods.rllib.policies.tensor_flow import traced_code

_UNDERSTOOD = {"name", "shape", "dtype", "initializer", "trainable", "use_resource"}


@project_rule(
    "RM230",
    Phase.MODELS,
    needles=("Policy", "policy", "Distribution"),
    mode=Mode.EAGER,
    example="""
import tensorflow as tf
from ray.rllib.agents.ppo.ppo_tf_policy import PPOTFPolicy

class Weighted:
    def __init__(self):
        self.weight = tf.get_variable("weight", initializer=0.5, trainable=False)

Policy = PPOTFPolicy.with_updates(name="Policy", mixins=[Weighted])
""",
)
def policy_variables(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Makes a `tf.Variable` of a `get_variable` that a policy keeps as an attribute.

    Any other graph-only code in a policy, such as layers made in its loss, keeps the program in graph mode.
    """
    in_models = {node for model in models(project) for node in model.names}
    for node, (module, name) in library_names(policies(project).code).items():
        if node in in_models or not is_graph_only(name) or name.endswith(("get_session", "set_session")):
            continue
        call = call_of(module, node)
        if call and call in fed_tensors.inlined_placeholders(project):
            continue
        code = _as_variable(module, call) if call and name == f"{V1}.get_variable" else None
        if call and code:
            yield module, Finding(call, "each policy makes this variable once", [edits.replace(call, *code)])
        else:
            message = (
                f"{module.source(node)} has no eager form inside an RLlib policy; move it into the model"
            )
            yield module, Finding(node, message, level=Level.GRAPH)


def _as_variable(module: Module, call: ast.Call) -> list[edits.Piece] | None:
    statement = module.parent(call)
    is_kept = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Attribute)
    in_trace = module.enclosing(call, ast.FunctionDef) in traced_code(module.project).functions
    if not is_kept or in_trace or has_unpacking(call) or len(call.args) > 4:
        return None
    if any(each.arg not in _UNDERSTOOD for each in call.keywords):
        return None
    name, shape, dtype, start = (
        argument(call, *at) for at in enumerate(("name", "shape", "dtype", "initializer"))
    )
    kind: edits.Piece = dtype or module.name_for("tensorflow.float32", call)
    if start is None:
        if shape is None or dtype is not None:
            return None
        value: list[edits.Piece] = [
            module.name_for(f"{V1}.glorot_uniform_initializer", call),
            "()(",
            shape,
            ")",
        ]
    elif shape is None:
        value = [start]  # TF1 took the type from the value, whatever dtype said
    elif _is_scalar_constant(module, start, shape):
        value = [start.args[0], ", dtype=", kind]  # type: ignore[attr-defined]
    else:
        is_class = (module.resolve(value_of(module, start)) or "").startswith("tensorflow.")
        value = [start, "()(" if is_class else "(", shape, ", dtype=", kind, ")"]
    trainable = argument(call, None, "trainable")
    options: list[edits.Piece] = [", trainable=", trainable] if trainable else []
    return (
        None
        if name is None
        else [
            module.name_for("tensorflow.Variable", call),
            "(",
            *value,
            *options,
            ", name=",
            name,
            ")",
        ]
    )


def _is_scalar_constant(module: Module, start: ast.expr, shape: ast.expr) -> bool:
    is_constant = (
        callee(module, start).endswith(".constant_initializer") and len(getattr(start, "args", ())) == 1
    )
    return is_constant and ast.unparse(shape) in ("()", "[]")
