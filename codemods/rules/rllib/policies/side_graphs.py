"""Networks that a policy builds and runs beside its model, as for a curiosity bonus."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from codemods.analysis import classes, kinds
from codemods.analysis.classes import methods_of
from codemods.analysis.library import ValueKind
from codemods.analysis.memo import once_per_project_text
from codemods.analysis.refs import Ref
from codemods.engine import Edit, Finding, Level, Mode, Module, Phase, Project, edits, project_rule, rule
from codemods.rules.rllib.common import V1, Found
from codemods.rules.rllib.models.variable_names import STORE, needs_store
from codemods.rules.rllib.own_code import library_names
from codemods.rules.rllib.policies.survey import policies
from codemods.rules.rllib.policies.tensor_flow import traced_code
from codemods.rules.rllib.programs import uses_rllib
from codemods.rules.rllib.syntax import (
    attribute_writes,
    callee,
    dotted_text,
    first_statement,
    inside,
    last_name,
    own_attribute,
    value_of,
    walk,
)

_SETTINGS = {"config", "observation_space", "action_space"}


@dataclass(frozen=True)
class SideGraph:
    """A method that builds a network from its own placeholders, apart from the policy's model."""

    module: Module
    method: ast.FunctionDef
    attributes: frozenset[str]
    session: str


@once_per_project_text
def side_graphs(project: Project) -> list[SideGraph]:
    found = []
    for module, method in methods_of(policies(project).classes):
        names = [name for _, name in library_names([Ref(module, method)]).values()]
        has_layers = any(needs_store(name) and name != f"{V1}.get_variable" for name in names)
        if f"{V1}.placeholder" in names and (has_layers or any(".train." in name for name in names)):
            attributes = frozenset(filter(None, map(own_attribute, attribute_writes(method))))
            if _stands_apart(module, method, attributes):
                owner = module.enclosing(method, ast.ClassDef)
                name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", getattr(owner, "name", "")).lower()
                found.append(SideGraph(module, method, attributes, f"_{name.removesuffix('_mixin')}_session"))
    return found


def _stands_apart(module: Module, method: ast.FunctionDef, attributes: frozenset[str]) -> bool:
    traced = traced_code(module.project).functions
    selves = (module.parent(name) for name in inside(method, ast.Name) if name.id == "self")
    body = method.body[method.body.index(first_statement(method)) :]
    texts = (text for statement in body for text in inside(statement, ast.Constant, ast.JoinedStr))
    in_traces = (node.attr for function in traced for node in inside(function, ast.Attribute))
    return (
        method not in traced
        and method.body[0].lineno > method.lineno
        and not any(inside(method, ast.Return))
        and all(own_attribute(each) in attributes | _SETTINGS for each in selves)
        and not any(_is_of_the_policy(module, name) for name in inside(method, ast.Name))
        and attributes.isdisjoint(in_traces)
        and not any("\n" in module.source(text) for text in texts)  # the body will be indented
    )


def _is_of_the_policy(module: Module, name: ast.Name) -> bool:
    if classes.class_of_self(module, name):
        return False
    return name.id == "super" or bool(kinds.may_be(Ref(module, name), ValueKind.MODEL, ValueKind.POLICY))


def nodes(project: Project) -> set[ast.AST]:
    return {node for graph in side_graphs(project) for node in walk(graph.method)}


def own_session(module: Module, session: ast.expr, fetch: ast.expr) -> Edit | None:
    """For a run on the policy's session that fetches a side graph's tensors: that graph's session instead."""
    fetch = value_of(module, fetch)
    parts = fetch.values if isinstance(fetch, ast.Dict) else getattr(fetch, "elts", [fetch])
    owners = {dotted_text(getattr(part, "value", None)) for part in parts}
    for graph in side_graphs(module.project) if len(owners) == 1 and all(owners) else ():
        if all(last_name(part) in graph.attributes for part in parts):
            return edits.replace(session, f"{owners.pop()}.{graph.session}")
    return None


@project_rule(
    "RM231",
    Phase.MODELS,
    needles=("placeholder",),
    mode=Mode.EAGER,
    example="""
import tensorflow as tf
from ray.rllib.agents.ppo.ppo_tf_policy import PPOTFPolicy

class Curiosity:
    def __init__(self):
        self.seen = tf.placeholder(tf.float32, [None, 4])
        self.surprise = tf.layers.dense(self.seen, 1)

    def bonus(self, obs):
        return self.get_session().run(self.surprise, {self.seen: obs})

Policy = PPOTFPolicy.with_updates(name="Policy", mixins=[Curiosity])
""",
)
def side_graph(project: Project) -> Found:
    """Gives a network that a mixin builds from its own placeholders a graph and a session of its own.

    It only borrowed the policy's. On its own it is lifted as any other graph is. As before, each policy and
    each worker has its own weights for it, which RLlib neither synchronises nor saves.
    """
    for graph in side_graphs(project):
        module, method = graph.module, graph.method
        if any(callee(module, call) == f"{V1}.Session" for call in inside(method, ast.Call)):
            continue
        first, last = first_statement(method), method.body[-1]
        v1 = {
            name: module.name_for(f"{V1}.{name}", last)
            for name in ("Graph", "Session", "global_variables_initializer")
        }
        change = edits.replace_statements(
            [first, last],
            f"with {v1['Graph']}().as_default():\n    ",
            first,
            f"\n    self.{graph.session} = {v1['Session']}()",
            f"\n    self.{graph.session}.run({v1['global_variables_initializer']}())",
        )
        message = "this network only borrowed the policy's graph"
        yield module, Finding(method, message, [change])


@rule("RM232", Phase.MODERNISE, on=ast.Call, needles=("trace(",), mode=Mode.EAGER)
def lifted_model_code(module: Module, call: ast.Call) -> Iterator[Finding]:
    """Keeps graph mode where a session's graph has taken in code that RLlib runs itself.

    A model or a loss runs in RLlib's trace, whose tensors the graph of a lifted session cannot use.
    """
    is_lifted = callee(module, call) == f"{STORE}.trace" and uses_rllib(module)
    if is_lifted and module.enclosing(call, ast.FunctionDef) in traced_code(module.project).functions:
        yield Finding(call, "RLlib runs this code, and a session's graph uses it too", level=Level.GRAPH)
