"""Callbacks: from a dict of functions to a class, and from `trainer` to `algorithm`."""

import ast
from collections.abc import Iterator

from codemods.analysis import flow, values
from codemods.analysis.memo import once_per_text
from codemods.analysis.refs import Ref
from codemods.analysis.syntax import argument, inside, is_super, last_name, receiver, text_of, walk
from codemods.engine import Edit, Finding, Module, Phase, edits, rule
from codemods.rules.rllib.callback_values import added_to, callback_functions
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.programs import is_in_rllib_program
from codemods.rules.rllib.rewrites import replace_string, spare_name
from tfshim.tables.rllib_keys import HOOKS

_DICT_EXAMPLE = """
from ray import tune


def report(info):
    print(info["result"]["timesteps_total"])


tune.run("PPO", config={"env": "CartPole-v0", "callbacks": {"on_train_result": report}})
"""
_ADDED_EXAMPLE = """
from ray.rllib.agents import ppo

config = ppo.DEFAULT_CONFIG.copy()
config["callbacks"]["on_train_result"] = print
"""
_CLASS_EXAMPLE = """
from ray.rllib.agents.callbacks import DefaultCallbacks


class Report(DefaultCallbacks):
    def on_train_result(self, trainer, result):
        print(trainer.iteration)
"""


@once_per_text
def _dicts_of_functions(module: Module) -> list[ast.Dict]:
    return [display for display in module.nodes(ast.Dict) if callback_functions(module, display)]


@rule(
    "RL301",
    Phase.MODERNISE,
    on=ast.Dict,
    needles=("callbacks",),
    targets=RAY_2_TARGETS,
    example=_DICT_EXAMPLE,
)
def callbacks_dict(module: Module, node: ast.Dict) -> Iterator[Finding]:
    """Ray 2 refuses a dict of callback functions.

    A class is written whose methods call the same functions with the same `info` dict.
    """
    functions = callback_functions(module, node) if is_in_rllib_program(module) else None
    if not functions:
        return
    earlier = _dicts_of_functions(module).index(node)
    name = module.fresh_name(f"Callbacks{earlier + 1 if earlier else ''}")
    lines = [f"class {name}({module.name_for('ray.rllib.algorithms.callbacks.DefaultCallbacks')}):"]
    for key, function in functions.items():
        hook = HOOKS[key]
        passed = dict(hook.info)
        if "samples" in passed:
            passed["samples"] = f"{module.name_for('tfshim.eager.trainers.plain_batch')}(samples)"
        if "all_pre_batches" in passed:
            passed["all_pre_batches"] = "{agent: entry[-2:] for agent, entry in original_batches.items()}"
        info = [f'"{entry}": {code}' for entry, code in passed.items()]
        info += ['"pre_batch": original_batches[agent_id][-2:]'] * ("all_pre_batches" in hook.info)
        lines += [
            f"    def {hook.method}(self, *, {', '.join(hook.info.values())}, **kwargs):",
            f"        {module.source(function)}({{{', '.join(info)}}})",
            "",
        ]
    statement = module.statement_of(node)
    code = "\n".join(lines) + "\n" * (module.parent(statement) is module.tree)
    changes = [edits.insert_before(statement, code), edits.replace(node, name)]
    yield Finding(node, "callbacks must be a class", changes)


@rule("RL305", Phase.MODERNISE, on=ast.Constant, needles=("callbacks",), example=_ADDED_EXAMPLE)
def callbacks_of_the_defaults(module: Module, key: ast.Constant) -> Iterator[Finding]:
    """A function is added to the default config's callbacks, which are no longer a dict.

    The config gets a dict of its own, which `upgrade_config` turns into a class.
    """
    item = module.parent(key)
    if key.value != "callbacks" or not isinstance(item, ast.Subscript) or not is_in_rllib_program(module):
        return
    if added_to(module)[:1] == [item] and not values.put_under(module, "callbacks"):
        statement = module.statement_of(item)
        if module.parent(statement) is module.scope_of(item):
            message = "the default callbacks are a class"
            yield Finding(item, message, [edits.insert_before(statement, f"{module.source(item)} = {{}}")])
        else:
            message = 'the default callbacks are a class: set "callbacks" to {} before adding to it'
            yield Finding(item, message)


@rule("RL302", Phase.MODERNISE, on=ast.ClassDef, needles=("def on_", "Callbacks"), example=_CLASS_EXAMPLE)
def callback_methods(module: Module, cls: ast.ClassDef) -> Iterator[Finding]:
    """RLlib calls a callback with more keywords than it did, and Ray 2 says `algorithm` for `trainer`.

    Each hook gets `**kwargs`. `on_trainer_init` is now `on_algorithm_init`, and would never be called.
    """
    if not any(base.startswith("ray.rllib") and base.endswith("Callbacks") for base in module.bases(cls)):
        return
    if module.project.options.ray == "2.61":
        yield from _legacy_dict(module, cls)
    for method in cls.body:
        if isinstance(method, ast.FunctionDef) and method.name.startswith("on_"):
            changes = list(_renames(module, method)) if module.project.options.ray in RAY_2_TARGETS else []
            if changes and spare_name(method, "algorithm") != "algorithm":
                yield Finding(
                    method, "`trainer` must be called `algorithm`, so rename the one in this method"
                )
                continue
            if method.args.kwarg is None:
                changes.append(edits.add_parameters(method, "**" + spare_name(method, "kwargs")))
            if changes:
                yield Finding(method, f"RLlib passes other arguments to {method.name}", changes)


def _legacy_dict(module: Module, cls: ast.ClassDef) -> Iterator[Finding]:
    """The base class took a dict of callback functions. RLlib never gave one to a subclass."""
    if len(cls.bases) != 1 or not (module.resolve(cls.bases[0]) or "").startswith("ray."):
        return
    for call in inside(cls, ast.Call):
        base = receiver(call, "__init__")
        position = 0 if is_super(base) else 1
        given = argument(call, position, "legacy_callbacks_dict") if base else None
        if given is not None:
            is_unused = all(
                isinstance(origin.node, ast.arg) or values.constant(origin) is None
                for origin in flow.origins(Ref(module, given))
            )
            changes = [edits.edit_call(call, drop=[position, "legacy_callbacks_dict"])] if is_unused else []
            yield Finding(call, "callbacks no longer take a dict of functions", changes)


def _renames(module: Module, method: ast.FunctionDef) -> Iterator[Edit]:
    if method.name == "on_trainer_init":
        yield edits.rename(method, "on_algorithm_init")
    if method.name not in ("on_trainer_init", "on_train_result"):
        return
    declared = [
        parameter for parameter in (*method.args.args, *method.args.kwonlyargs) if parameter.arg == "trainer"
    ]
    for node in walk(method):
        named = node in declared or (declared and isinstance(node, ast.Name) and node.id == "trainer")
        passed_up = isinstance(node, ast.keyword) and node.arg == "trainer" and _calls_hook(module, node)
        if named or passed_up:
            yield edits.rename(node, "algorithm")
        elif text_of(node) == "trainer" and _is_rest(method, values.looked_up(module, node)):
            yield replace_string(module, node, "algorithm")


def _is_rest(method: ast.FunctionDef, mapping: ast.expr | None) -> bool:
    return method.args.kwarg is not None and last_name(mapping) == method.args.kwarg.arg


def _calls_hook(module: Module, keyword: ast.keyword) -> bool:
    return last_name(getattr(module.parent(keyword), "func", None)).startswith("on_")
