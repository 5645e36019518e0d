"""The function that maps an agent to its policy."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow, signatures, values
from codemods.analysis.refs import Ref
from codemods.analysis.versions.ray import is_modern
from codemods.engine import Edit, Finding, Module, Phase, Project, edits, project_rule
from codemods.rules.rllib.common import Found
from codemods.rules.rllib.programs import uses_rllib
from codemods.rules.rllib.syntax import last_name, parameters

_EXAMPLE = """
from ray import tune

multiagent = {"policies": {"a", "b"}, "policy_mapping_fn": lambda agent_id: agent_id}
tune.run("PPO", config={"env": "duel", "multiagent": multiagent})
"""


def _functions(ref: Ref) -> list[Ref] | None:
    """The lambdas and defs that an expression can be; None if it can be anything else."""
    found = []
    for module, node in flow.origins(ref):
        own = module.definition(node)
        if isinstance(node, ast.Call) and last_name(node.func) == "function" and len(node.args) == 1:
            inner = _functions(Ref(module, node.args[0]))
        elif own and isinstance(own.node, ast.FunctionDef) and not own.node.decorator_list:
            inner = None if _is_given_more(own.module, own.node) else [Ref(own.module, own.node)]
        else:
            inner = [Ref(module, node)] if isinstance(node, ast.Lambda) else None
        if inner is None or not all(each.module.writable for each in inner):
            return None
        found += inner
    return found


def _is_given_more(module: Module, function: ast.FunctionDef) -> bool:
    """Whether the program itself passes, by position, a parameter that would become keyword-only."""
    if not any(_wider(function)) or len(parameters(function)) < 2:
        return False
    second = signatures.positional(function)[1]
    return any(
        caller.arguments.get(second) in getattr(caller.call.node, "args", ())
        for caller in flow.callers(Ref(module, function))
    )


def is_upgradable_mapping(ref: Ref) -> bool:
    return _functions(ref) is not None


@project_rule("RL304", Phase.MODERNISE, needles=("lambda", "def "), example=_EXAMPLE)
def policy_mapping_fn(project: Project) -> Found:
    """RLlib calls a mapping function with `(agent_id, episode, worker=...)`.

    One that takes only the agent's id gets `*args, **kwargs`. A second parameter with a default becomes
    keyword-only, or it would silently receive the episode.
    """
    functions: dict[Ref, None] = {}
    for module in project.modules:
        if uses_rllib(module):
            for node in values.put_under(module, "policy_mapping_fn"):
                functions.update(dict.fromkeys(_functions(Ref(module, node)) or ()))
    for module, function in functions:
        assert isinstance(function, ast.Lambda | ast.FunctionDef)
        is_called_right = is_modern(module) and len(signatures.positional(function)) > 1
        if not is_called_right and (changes := list(_wider(function))):
            message = "a mapping function also gets the episode and the worker"
            yield module, Finding(function, message, changes)


def _wider(function: ast.Lambda | ast.FunctionDef) -> Iterator[Edit]:
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    named = [each.arg for each in (*positional, *arguments.kwonlyargs)]
    required = len(positional) - len(arguments.defaults)
    takes_episode = arguments.vararg or required > 1 or named[1:2] == ["episode"]
    if not takes_episode and len(positional) > 1:
        yield edits.add_parameters(function, "*args", before=positional[1].arg)
    elif not takes_episode and positional and not arguments.kwonlyargs:
        yield edits.add_parameters(function, "*args")
    if not arguments.kwarg and "worker" not in named and (positional or arguments.vararg):
        yield edits.add_parameters(function, "**kwargs")
