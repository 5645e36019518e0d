"""What a program does with a policy's session, which an eager policy does not have."""

import ast
from collections.abc import Iterator

from codemods.engine import Edit, Finding, Level, Mode, Module, Phase, edits, rule
from codemods.rllib.models.syntax import (
    RUNTIME,
    argument,
    call_of,
    callee,
    drop_item,
    last_name,
    receiver,
    value_of,
)
from codemods.rllib.policies import fed_tensors, session_uses
from codemods.rllib.policies.session_uses import ASSIGNS, is_variable, is_variable_list
from codemods.rllib.policies.tensor_flow import traced_code
from codemods.rllib.source import uses_rllib


@rule(
    "RM240",
    Phase.MODELS,
    needles=("sess", "Session"),
    mode=Mode.EAGER,
    example="""
from ray.rllib.agents.ppo import PPOTrainer

def first_kernel(trainer: PPOTrainer):
    policy = trainer.get_policy()
    return policy.get_session().run(policy.model.variables()[0])
""",
)
def policy_session(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Replaces uses of a policy's session: `run`, `load`, `eval`, `as_default` and `make_tf_callable`.

    A tensor that a mixin built from placeholders is computed where it was run. Any other fetch needs the
    graph, and keeps the program in graph mode.
    """
    for source in session_uses.sources(module) if uses_rllib(module) else ():
        rewrites = {use: _rewrite(module, use) for use in session_uses.uses(module, source)}
        if stuck := [use for use, changes in rewrites.items() if changes is None]:
            message = "an eager policy has no session, and what this does with it needs the policy's graph"
            yield Finding(stuck[0], message, level=Level.GRAPH)
            continue
        changes = [change for each in rewrites.values() for change in each or ()]
        parent = module.parent(source)
        if isinstance(parent, ast.withitem):
            changes.append(drop_item(module, parent))
        elif session_uses.holder(module, source) and all(rewrites.values()):
            changes.append(edits.delete(module.statement_of(source)))
        if changes:
            yield Finding(source, "an eager policy has no session", changes)


def _rewrite(module: Module, session: ast.expr) -> list[Edit] | None:
    """The edits for one use of a session; None if eager mode has nothing for it."""
    parent = module.parent(session)
    if isinstance(parent, ast.Attribute):
        return _method(module, parent)
    if isinstance(parent, ast.If | ast.IfExp | ast.Compare | ast.UnaryOp):
        return []  # code that asks whether there is a session is ready for None
    call = module.parent(parent) if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call):
        return None
    if callee(module, call).endswith(".make_tf_callable"):
        return [_as_numpy_callable(module, call)]
    if callee(module, call).endswith(".set_session") and isinstance(module.parent(call), ast.Expr):
        return [edits.delete(module.statement_of(call))]
    variable, value = receiver(call, "load", "eval"), argument(call, 0, "value")
    if variable and value and last_name(call.func) == "load":
        return [edits.replace(call, variable, ".assign(", value, ")")]
    if variable and is_variable(module, variable):
        return [edits.replace(call, variable, ".numpy()")]
    if receiver(call, "get_info", "get_state", "set_state", "before_compute_actions"):  # an exploration's
        return [edits.replace(session, "None")]
    return None


def _as_numpy_callable(module: Module, call: ast.Call) -> Edit:
    return edits.replace(call, module.name_for(f"{RUNTIME}.policy.numpy_callable", call))


def _method(module: Module, method: ast.Attribute) -> list[Edit] | None:
    if method.attr == "graph" and isinstance(inner := module.parent(method), ast.Attribute):
        method = inner
    call = call_of(module, method)
    parent = module.parent(call) if call else None
    if method.attr == "as_default" and isinstance(parent, ast.withitem) and not parent.optional_vars:
        return [drop_item(module, parent)]
    if method.attr == "close" and isinstance(parent, ast.Expr):
        return [edits.delete(parent)]
    return _run(module, call) if call and method.attr == "run" else None


def _run(module: Module, run: ast.Call) -> list[Edit] | None:
    fetch, is_statement = argument(run, 0, "fetches"), isinstance(module.parent(run), ast.Expr)
    if fetch is None:
        return None
    if argument(run, 1, "feed_dict") is None:
        if is_variable(module, fetch):
            return [edits.replace(run, fetch, ".numpy()")]
        if is_variable_list(module, fetch) and not getattr(fetch, "keywords", None):
            return [edits.replace(run, "[variable.numpy() for variable in ", fetch, "]")]
        if is_variable_list(module, fetch) or _is_variable_dict(module, fetch):
            return [edits.replace(run, "{name: variable.numpy() for name, variable in ", fetch, ".items()}")]
        if _is_assignment(module, fetch):
            return [edits.replace(run, fetch, *([] if is_statement else [".numpy()"]))]
    inlined = fed_tensors.inline(module, run)
    if inlined is None:
        return None
    code = inlined.code if is_statement else f"{_operand(inlined.code)}.numpy()"
    return [edits.replace(run, code), *map(edits.delete, inlined.spent)]


def _operand(code: str) -> str:
    return code if isinstance(ast.parse(code, mode="eval").body, ast.Call) else f"({code})"


def _is_variable_dict(module: Module, node: ast.expr) -> bool:
    node = value_of(module, node)
    values = (
        node.values if isinstance(node, ast.Dict) else [node.value] if isinstance(node, ast.DictComp) else []
    )
    return bool(values) and all(is_variable(module, value) for value in values)


def _is_assignment(module: Module, node: ast.expr) -> bool:
    """An assignment that is written in the fetch itself, so that eager mode makes it at the same moment."""
    return isinstance(node, ast.Call) and last_name(node.func) in ASSIGNS and not module.definition(node.func)


@rule(
    "RM241",
    Phase.MODELS,
    on=ast.Call,
    needles=("as_default", "get_placeholder"),
    mode=Mode.EAGER,
    example="""
from ray.rllib.policy.sample_batch import SampleBatch

def bonus(policy, batch):
    with policy.model.graph.as_default():
        return policy.bonus_model.predict(batch[SampleBatch.OBS])
""",
)
def policy_graph(module: Module, call: ast.Call) -> Iterator[Finding]:
    """Drops `with model.graph.as_default()`, and reads the train batch for `get_placeholder` in a loss."""
    graph, parent = receiver(call, "as_default"), module.parent(call)
    is_models = (
        isinstance(graph, ast.Attribute) and graph.attr == "graph" and _is_policys_model(module, graph.value)
    )
    if is_models and isinstance(parent, ast.withitem) and not parent.optional_vars and uses_rllib(module):
        yield Finding(call, "an eager model has no graph", [drop_item(module, parent)])
    policy = receiver(call, "get_placeholder")
    if policy and call.args and uses_rllib(module) and not _is_fed(module, call):
        if module.enclosing(call, ast.FunctionDef) in traced_code(module.project).functions:
            change = edits.replace(call, policy, ".loss_inputs[", call.args[0], "]")
            yield Finding(call, "an eager loss reads the train batch itself", [change])
        elif _is_unused(module, statement := module.statement_of(call)):
            yield Finding(call, "nothing reads this tensor", [edits.delete(statement)])
        else:
            yield Finding(call, "an eager policy has no placeholders", level=Level.GRAPH)


def _is_unused(module: Module, statement: ast.stmt) -> bool:
    target = statement.targets[0] if isinstance(statement, ast.Assign) and not statement.targets[1:] else None
    return isinstance(target, ast.Attribute) and not any(fed_tensors.reads(module.project, target.attr))


def _is_policys_model(module: Module, node: ast.expr) -> bool:
    node = value_of(module, node)
    if last_name(node) == "self":
        cls = module.enclosing(node, ast.ClassDef)
        return cls is not None and any(base.startswith("ray.rllib.models") for base in module.bases(cls))
    if isinstance(node, ast.Attribute) and last_name(node.value) == "self":
        return node.attr == "model" and not any(".Graph" in name for _, name in module.references)
    return last_name(node) == "model"


def _is_fed(module: Module, call: ast.Call) -> bool:
    """Whether the call is a feed's key, or in a statement that goes with one: RM240 decides on those."""
    parent = module.parent(call)
    is_key = isinstance(parent, ast.Dict) and call in parent.keys
    return is_key or call in fed_tensors.inlined_placeholders(module.project)
