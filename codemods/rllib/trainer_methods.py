"""Methods and attributes of a trainer."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Edit, Finding, Module, Phase, edits, rule
from codemods.rllib import values
from codemods.rllib.configs.handovers import algorithm_of, builds_trainer
from codemods.rllib.source import source_ray, uses_rllib
from codemods.rllib.values import Ref, last_name

_ACTION_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

trainer = PPOTrainer(env="CartPole-v0")
trainer.compute_action([0, 0, 0, 0])
"""
_SAVE_EXAMPLE = _ACTION_EXAMPLE.replace("trainer.compute_action([0, 0, 0, 0])", "path = trainer.save()")
_WORKERS_EXAMPLE = _ACTION_EXAMPLE.replace("compute_action([0, 0, 0, 0])", "workers.local_worker()")
_EVALUATE_EXAMPLE = _SAVE_EXAMPLE.replace("path = trainer.save()", "result = trainer.evaluate()")
_ACTION_PARAMETERS = (
    "observation",
    "state",
    "prev_action",
    "prev_reward",
    "info",
    "policy_id",
    "full_fetch",
    "explore",
)
_GROUPS = {"workers": "env_runner_group", "evaluation_workers": "eval_env_runner_group"}
_GONE = {"optimizer": "its workers and counters are its own", "remote_evaluators": "use its workers"}
_LIKELY = re.compile(r"(?i)(trainer|agent|algo|algorithm)_?\d*$")


def is_trainer(ref: Ref) -> bool | None:
    """Whether an expression is a trainer; None if its source does not tell."""
    verdicts = {_is_trainer(*each) for each in values.origins(ref) if values.constant(each) is not None}
    return True if True in verdicts else False if verdicts == {False} else None


def _is_trainer(module: Module, node: ast.AST) -> bool | None:
    if isinstance(node, ast.Call):
        if last_name(node.func) in ("build", "build_algo", "from_checkpoint") or builds_trainer(module, node):
            return True
        return None if algorithm_of(Ref(module, node.func)) is None else False
    if last_name(node) == "self" and (owner := module.enclosing(node, ast.ClassDef)):
        return any(isinstance(algorithm_of(Ref(module, base)), str) for base in owner.bases)
    if isinstance(node, ast.Subscript) and values.text_of(node.slice) == "trainer":
        return True
    function = module.enclosing(node, ast.FunctionDef)
    in_hook = function is not None and function.name.startswith("on_")
    return True if in_hook and last_name(node) in ("trainer", "algorithm") else None


def is_likely_trainer(module: Module, node: ast.expr, *marks: str) -> bool:
    """A proven trainer, or something named like one that no class of the project could be."""
    proven = is_trainer(Ref(module, node)) if uses_rllib(module) else False
    if proven is None and _LIKELY.search(last_name(node)):
        return not any(mark in each.text for mark in marks for each in module.project.loaded_with(module))
    return bool(proven)


@rule("RL402", Phase.MODERNISE, on=ast.Call, needles=("compute_action",), example=_ACTION_EXAMPLE)
def compute_action(module: Module, call: ast.Call) -> Iterator[Finding]:
    """A trainer's `compute_action` is now `compute_single_action`, with keywords after `state`."""
    method = call.func
    if not isinstance(method, ast.Attribute) or method.attr != "compute_action" or not uses_rllib(module):
        return
    proven = is_trainer(Ref(module, method.value))
    own = any("def compute_action(" in each.text for each in module.project.loaded_with(module))
    if proven is False or (proven is None and own):
        return
    changes = [edits.replace(method, method.value, ".compute_single_action")]
    if len(call.args) > 2:
        changes.append(edits.edit_call(call, rename=dict(list(enumerate(_ACTION_PARAMETERS))[2:])))
    yield Finding(call, "compute_action is now compute_single_action", changes)


@rule(
    "RL403", Phase.MODERNISE, on=ast.Call, needles=(".save(",), targets=("2.9", "2.61"), example=_SAVE_EXAMPLE
)
def save_result(module: Module, call: ast.Call) -> Iterator[Finding]:
    """`save()` no longer returns a path, and no longer makes a numbered folder.

    Ray 2.9 writes straight into the folder that it is given, so each save would overwrite the last, and
    into a temporary one if given none. `tfshim.eager.trainers.save_checkpoint` makes the
    `checkpoint_000001` folder and returns its path.
    """
    method = call.func
    if not isinstance(method, ast.Attribute) or method.attr != "save" or source_ray(module) >= (2, 7):
        return
    uses_result = last_name(module.parent(call)) == "checkpoint"
    if not uses_result and len(call.args) <= 1 and is_likely_trainer(module, method.value, "def save("):
        rest = [piece for each in (*call.args, *call.keywords) for piece in (", ", each)]
        helper = module.name_for("tfshim.eager.trainers.save_checkpoint")
        change = edits.replace(call, f"{helper}(", method.value, *rest, ")")
        yield Finding(call, "save() no longer makes a numbered folder and returns its path", [change])


@rule("RL418", Phase.MODERNISE, on=ast.Call, needles=("evaluate(",), example=_EVALUATE_EXAMPLE)
def evaluation_result(module: Module, call: ast.Call) -> Iterator[Finding]:
    """`_evaluate()` is now `evaluate()`, which on Ray 2.61 no longer puts its result under `"evaluation"`."""
    method, parent = call.func, module.parent(call)
    if not isinstance(method, ast.Attribute) or method.attr not in ("evaluate", "_evaluate"):
        return
    if not is_likely_trainer(module, method.value, f"def {method.attr}("):
        return
    changes = [edits.replace(method, method.value, ".evaluate")] if method.attr == "_evaluate" else []
    is_bare = module.project.options.ray == "2.61" and source_ray(module) < (2, 10)
    if is_bare and not isinstance(parent, ast.Expr) and values.key_of(module, call) != "evaluation":
        opening, closing = (
            ("dict(evaluation=", ")") if module.enclosing(call, ast.JoinedStr) else ('{"evaluation": ', "}")
        )
        changes.append(edits.replace(call, opening, call, closing))
    if changes:
        yield Finding(call, "an evaluation is asked for, and answered, in another way", changes)


@rule(
    "RL404",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=("worker", "evaluator", ".optimizer"),
    example=_WORKERS_EXAMPLE,
)
def trainer_workers(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """A trainer's workers are under other names.

    `local_evaluator` became `workers.local_worker()`, and on Ray 2.61 that is
    `env_runner_group.local_env_runner`.
    """
    if node.attr not in (*_GROUPS, "local_evaluator", *_GONE) or not isinstance(node.ctx, ast.Load):
        return
    latest = module.project.options.ray == "2.61"
    if not is_likely_trainer(module, node.value, f"self.{node.attr} ="):
        return
    if node.attr in _GONE:
        if is_trainer(Ref(module, node.value)) and last_name(node.value) != "self":
            yield Finding(node, f"a trainer no longer has {node.attr}: {_GONE[node.attr]}")
    elif node.attr == "local_evaluator":
        new = ".env_runner" if latest else ".workers.local_worker()"
        yield Finding(node, f"local_evaluator is now {new[1:]}", [edits.replace(node, node.value, new)])
    elif latest:
        changes = [edits.replace(node, node.value, f".{_GROUPS[node.attr]}"), *_group_member(module, node)]
        yield Finding(node, f"{node.attr} is now {_GROUPS[node.attr]}", changes)
        for test in module.nodes(ast.Call):
            if last_name(test.func) == "hasattr" and values.text_of(test.args[-1]) == node.attr:
                change = edits.replace(
                    test.args[-1], values.quoted(module, _GROUPS[node.attr], test.args[-1])
                )
                yield Finding(test, f"{node.attr} is now {_GROUPS[node.attr]}", [change])
    member = module.parent(node)
    if (
        last_name(member) in ("remote_workers", "foreach_worker_with_index")
        and module.project.options.ray != "1.13"
    ):
        yield Finding(node, f"Ray 2's workers have no {last_name(member)}: use the foreach_ methods")


def _group_member(module: Module, group: ast.Attribute) -> Iterator[Edit]:
    member = module.parent(group)
    call = module.parent(member) if member else None
    if not isinstance(member, ast.Attribute) or not isinstance(call, ast.Call):
        return
    renamed = {"foreach_worker": "foreach_env_runner", "foreach_trainable_policy": "foreach_policy_to_train"}
    if member.attr == "local_worker":
        yield edits.replace(call, group, ".local_env_runner")
    elif member.attr in renamed:
        yield edits.replace(member, group, f".{renamed[member.attr]}")
