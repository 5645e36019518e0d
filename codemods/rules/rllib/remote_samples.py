"""Samples that come from remote workers."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.rllib import values
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.marks import is_marked, still_due
from codemods.rules.rllib.programs import defines_method, uses_rllib
from codemods.rules.rllib.rewrites import wrap
from codemods.rules.rllib.source import source_ray
from codemods.rules.rllib.syntax import called_name, callee, inside, last_name, receiver
from codemods.rules.rllib.values import Ref

_EXAMPLE = """
import ray
from ray.rllib.evaluation import RolloutWorker

worker = RolloutWorker.as_remote().remote(**arguments)
rewards = ray.get(worker.sample.remote())["rewards"]
"""
_PLAIN_BATCH = "tfshim.eager.trainers.plain_batch"
_CLASS = re.compile(r"ray\.rllib\..*\.(RolloutWorker|PolicyEvaluator)(\.\w+)?$")
_LISTS = ("remote_workers", "remote_evaluators")
_NAMED_SO = re.compile(r"(?i)worker|evaluator")
_DEEPEST = 6


@rule(
    "RL430",
    Phase.MODERNISE,
    on=ast.Call,
    needles=(".sample.remote(", "synchronous_parallel_sample("),
    targets=RAY_2_TARGETS,
    example=_EXAMPLE,
)
def remote_samples(module: Module, call: ast.Call) -> Iterator[Finding]:
    """A remote worker of Ray 2 gives a `MultiAgentBatch` even for a single agent, and that has no columns.

    The worker applies `tfshim.eager.trainers.plain_batch` before it answers. An actor that may be of another
    class needs a person, unless the samples are concatenated.
    """
    if called_name(call) not in ("remote", "synchronous_parallel_sample") or not uses_rllib(module):
        return
    is_old = source_ray(module) < (2, 3)
    if (is_old or is_marked(module, "RL430")) and not isinstance(module.parent(call), ast.Expr):
        yield from still_due(_findings(module, call), is_old)


def _findings(module: Module, call: ast.Call) -> Iterator[Finding]:
    message = "a worker's samples are now by policy"
    method = receiver(call, "remote")
    if method is None:
        if (
            callee(module, call).startswith("ray.rllib.")
            and called_name(module.parent(call)) != "plain_batch"
        ):
            yield Finding(call, message, [wrap(module, call, _PLAIN_BATCH)])
    elif isinstance(method, ast.Attribute) and method.attr == "sample" and not (call.args or call.keywords):
        if _is_made_of_workers(Ref(module, method.value)):
            function = f"lambda worker: {module.name_for(_PLAIN_BATCH, call)}(worker.sample())"
            yield Finding(call, message, [edits.replace(call, method.value, f".apply.remote({function})")])
        elif _may_be_a_worker(module, method.value) and not _is_concatenated(module, call):
            yield Finding(call, f"if this is a rollout worker, pass its samples through {_PLAIN_BATCH}")


def _is_made_of_workers(ref: Ref, depth: int = 0) -> bool:
    """Whether an expression is surely RLlib's worker class, an actor of it, or a list of those."""
    return depth < _DEEPEST and all(_is_source_of_workers(each, depth + 1) for each in values.origins(ref))


def _is_source_of_workers(ref: Ref, depth: int) -> bool:
    module, node = ref
    if (called_name(node) or last_name(node)) in _LISTS or _CLASS.match(module.resolve(node) or ""):
        return True
    parts: list[ast.expr | None] = []
    if isinstance(node, ast.Call):
        is_decorated = callee(module, node) == "ray.remote" or callee(module, node.func) == "ray.remote"
        parts = [*node.args[:1]] if is_decorated else [receiver(node, "remote", "options", "as_remote")]
    elif isinstance(node, ast.Name):
        parts = [getattr(module.parent(each.node), "iter", None) for each in module.bindings(node)]
    elif isinstance(node, ast.Subscript | ast.ListComp):
        parts = [node.value if isinstance(node, ast.Subscript) else node.elt]
    elif isinstance(node, ast.List | ast.Tuple):
        parts = [*node.elts]
    return bool(parts) and all(each and _is_made_of_workers(ref.to(each), depth) for each in parts)


def _may_be_a_worker(module: Module, actor: ast.expr) -> bool:
    return bool(_NAMED_SO.search(module.source(actor))) or not defines_method(module, "sample")


def _is_concatenated(module: Module, call: ast.Call) -> bool:
    """Whether the samples go straight into `concat_samples`, whose result is made plain."""
    holders = [each for each in module.ancestors(call) if isinstance(each, ast.Call)]
    statement = module.statement_of(call)
    names = {last_name(each) for each in getattr(statement, "targets", ())}
    uses = (each for each in inside(module.scope_of(call), ast.Name) if isinstance(each.ctx, ast.Load))
    outer = [[*module.ancestors(each)] for each in uses if each.id in names] or [[*holders]]
    return all(any(called_name(each) == "concat_samples" for each in around) for around in outer)
