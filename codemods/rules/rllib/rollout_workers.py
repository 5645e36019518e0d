"""A trainer's rollout workers, and those that the program makes itself."""

import ast
from collections.abc import Iterator

from codemods.analysis import classes, flow, kinds
from codemods.analysis.library import Maker, ValueKind
from codemods.analysis.refs import Ref, calls_spelled
from codemods.analysis.syntax import (
    called_name,
    callee,
    has_stars,
    is_stored,
    items,
    last_name,
    receiver,
    text_of,
    walk,
)
from codemods.analysis.versions.ray import source_ray
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.rllib import run_time
from codemods.rules.rllib.common import RAY_2_TARGETS
from codemods.rules.rllib.owners import is_member_of
from codemods.rules.rllib.programs import is_in_rllib_program
from codemods.rules.rllib.rewrites import replace_string, wrap
from codemods.rules.rllib.source import goal_of
from tfshim.tables.rllib_keys import WORKER_AGENTS, WORKER_POLICY, WORKER_SETTINGS

_EXAMPLE = """
from ray.rllib.evaluation import RolloutWorker

RolloutWorker(print, batch_mode="complete_episodes")
"""
_GROUP_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

trainer = PPOTrainer(env="CartPole-v0")
trainer.workers.foreach_trainable_policy(print)
"""
_WORKER = "ray.rllib.evaluation.RolloutWorker"
_RESOURCES = ("num_cpus", "num_gpus", "memory", "object_store_memory", "resources")
_GROUPS = {"workers": "env_runner_group", "evaluation_workers": "eval_env_runner_group"}
_GONE = {
    "optimizer": "its workers and counters are its own",
    "remote_evaluators": "use the foreach_ methods of its workers",
}
_COUNTERS = {"num_steps_sampled": "num_env_steps_sampled", "num_steps_trained": "num_env_steps_trained"}
_WORKER_KEYWORDS = {
    *("env_creator", "validate_env", "config", "worker_index", "num_workers", "recreated_worker"),
    *("log_dir", "spaces", "default_policy_class", "dataset_shards"),
}


@rule(
    "RL410",
    Phase.MODERNISE,
    on=ast.Call,
    needles=("RolloutWorker", "PolicyEvaluator"),
    targets=RAY_2_TARGETS,
    example=_EXAMPLE,
)
def rollout_worker(module: Module, call: ast.Call) -> Iterator[Finding]:
    """On Ray 2 a `RolloutWorker` takes its settings in `config=`, and refuses them as keywords.

    `tfshim.eager.config.worker_arguments` makes that config from the old arguments. `as_remote()` becomes
    `ray.remote`.
    """
    if (cls := receiver(call, "as_remote")) and _is_the_worker_class(module, cls):
        actor = f"{module.name_for('ray', call)}.remote({module.source(cls)})"
        change = edits.replace(call, actor)
        if call.args or call.keywords:
            change = edits.edit_call(
                call, func=f"{actor}.options", rename=dict(enumerate(_RESOURCES[: len(call.args)]))
            )
        yield Finding(call, "a RolloutWorker no longer has as_remote", [change])
        return
    if not _makes_a_worker(module, call):
        return
    given = {**dict(zip(("env_creator", "policy"), call.args, strict=False)), **items(call)}
    old = set(given) - _WORKER_KEYWORDS
    if lost := old.difference(WORKER_SETTINGS, WORKER_POLICY, WORKER_AGENTS, ["policy_config"]):
        advice = "use config= and default_policy_class="
        yield Finding(call, f"a RolloutWorker no longer takes {', '.join(sorted(lost))}: {advice}")
    elif old:
        opening, closing = run_time.helper_call(module, call, "worker_arguments", goal_of(module))
        by_keyword = edits.edit_call(call, func="dict", rename=dict(enumerate(list(given)[: len(call.args)])))
        worker = module.name_for(_WORKER) if called_name(call) == "PolicyEvaluator" else call.func
        change = edits.replace(call, worker, f"(**{opening}", call, f", {closing})")
        yield Finding(call, "a RolloutWorker takes its settings in a config", [by_keyword, change])


@rule("RL410", Phase.MODERNISE, on=ast.Call, needles=("RolloutWorker",), targets=("1.13",), example=_EXAMPLE)
def worker_keywords(module: Module, call: ast.Call) -> Iterator[Finding]:
    """On Ray 1.13 it takes only keywords, its policy as `policy_spec`, and scales actions that it clipped."""
    renamed: dict[str | int, str] = dict(enumerate(("env_creator", "policy_spec")[: len(call.args)]))
    renamed |= {key: "policy_spec" for key in WORKER_POLICY if key in items(call) and key != "policy_spec"}
    if len(call.args) > 2 or has_stars(call) or not _makes_a_worker(module, call):
        return
    defaults = {"normalize_actions": "False", "clip_actions": "True"} if source_ray(module) < (1, 5) else {}
    put: dict[str | int, str] = {key: value for key, value in defaults.items() if key not in items(call)}
    if renamed or put:
        change = edits.edit_call(call, rename=renamed, put=put)
        yield Finding(call, "a RolloutWorker takes other keywords", [change])


def _makes_a_worker(module: Module, call: ast.Call) -> bool:
    is_local = called_name(call) in ("RolloutWorker", "PolicyEvaluator") and callee(module, call).startswith(
        "ray."
    )
    return is_local or _is_the_worker_class(module, receiver(call, "remote"))


def _is_the_worker_class(module: Module, node: ast.expr | None) -> bool:
    """RLlib's own, or the actor class that is made of it."""
    if node is None or not kinds.is_surely(Ref(module, node), Maker(ValueKind.WORKER, True)):
        return False
    named = (part for origin in flow.origins(Ref(module, node)) for part in walk(origin.node))
    return any(last_name(part) in ("RolloutWorker", "PolicyEvaluator") for part in named)


@rule(
    "RL404",
    Phase.MODERNISE,
    on=ast.Attribute,
    needles=("workers", "evaluator", ".optimizer"),
    example=_GROUP_EXAMPLE,
)
def trainer_workers(module: Module, node: ast.Attribute) -> Iterator[Finding]:
    """A trainer's workers are under other names.

    `local_evaluator` became `workers.local_worker()`, and on Ray 2.61 `workers` is `env_runner_group`.
    """
    if node.attr not in (*_GROUPS, "local_evaluator", *_GONE) or not isinstance(node.ctx, ast.Load):
        return
    latest = module.project.options.ray == "2.61"
    if not is_member_of(ValueKind.TRAINER, module, node, alone=False):
        return
    use = module.parent(node)
    counter = (
        _COUNTERS.get(last_name(use)) if node.attr == "optimizer" and not is_stored(use or node) else None
    )
    if use and counter and module.project.options.ray in RAY_2_TARGETS:
        key = f"'{counter}'" if module.enclosing(node, ast.JoinedStr) else f'"{counter}"'
        change = edits.replace(use, node.value, f"._counters[{key}]")
        yield Finding(use, "a trainer now counts its steps itself", [change])
    elif node.attr in _GONE:
        if kinds.may_be(Ref(module, node.value), ValueKind.TRAINER) and not classes.class_of_self(
            module, node.value
        ):
            yield Finding(node, f"a trainer no longer has {node.attr}: {_GONE[node.attr]}")
    elif node.attr == "local_evaluator":
        new = ".env_runner" if latest else ".workers.local_worker()"
        yield Finding(node, f"local_evaluator is now {new[1:]}", [edits.replace(node, node.value, new)])
    elif latest:
        new = _GROUPS[node.attr]
        yield Finding(node, f"{node.attr} is now {new}", [edits.rename(node, new)])
        for _, test in calls_spelled([module], "hasattr"):
            if test.args and text_of(name := test.args[-1]) == node.attr:
                change = replace_string(module, name, new)
                yield Finding(test, f"{node.attr} is now {new}", [change])


@rule(
    "RL419",
    Phase.MODERNISE,
    on=ast.Call,
    needles=("foreach_worker", "foreach_trainable_policy", "local_worker(", "remote_workers("),
    targets=RAY_2_TARGETS,
    example=_GROUP_EXAMPLE,
)
def worker_set_methods(module: Module, call: ast.Call) -> Iterator[Finding]:
    """A set of workers has other methods.

    On Ray 2.61 `foreach_worker` is `foreach_env_runner`, and `local_worker()` is `local_env_runner`.
    """
    method = call.func
    if not isinstance(method, ast.Attribute) or not method.attr.endswith(
        ("worker", "workers", "_index", "_policy")
    ):
        return
    latest = module.project.options.ray == "2.61"
    for_each = ".foreach_env_runner" if latest else ".foreach_worker"
    if method.attr == "foreach_trainable_policy":
        changes = [edits.rename(method, "foreach_policy_to_train")]
    elif method.attr == "foreach_worker_with_index" and len(call.args) == 1:
        worker = module.fresh_name("worker")
        rest = f")({worker}, {worker}.worker_index))"
        changes = [edits.replace(call, method.value, f"{for_each}(lambda {worker}: (", call.args[0], rest)]
    elif method.attr == "foreach_worker" and latest:
        changes = [edits.replace(method, method.value, for_each)]
    elif method.attr == "local_worker" and latest:
        changes = [edits.replace(call, method.value, ".local_env_runner")]
    elif method.attr == "remote_workers" and latest:
        helper = module.name_for("tfshim.eager.trainers.remote_workers", call)
        changes = [edits.replace(call, f"{helper}(", method.value, ")")]
    else:
        return
    is_own = classes.defines(module, method.attr)
    if is_in_rllib_program(module) and not is_own:
        yield Finding(call, f"a set of workers no longer has {method.attr}", changes)


@rule(
    "RL420",
    Phase.MODERNISE,
    on=(ast.Call, ast.Name),
    needles=(".sample()", "on_sample_end"),
    targets=RAY_2_TARGETS,
    example=_GROUP_EXAMPLE.replace(
        "trainer.workers.foreach_trainable_policy(print)", "batch = trainer.workers.local_worker().sample()"
    ),
)
def worker_samples(module: Module, node: ast.Call | ast.Name) -> Iterator[Finding]:
    """A worker of Ray 2 gives a `MultiAgentBatch` even for a single agent, and that has no columns.

    `tfshim.eager.trainers.plain_batch` takes the one policy's batch out of it.
    """
    if not is_in_rllib_program(module):
        return
    is_samples = (
        _samples_a_worker(module, node) if isinstance(node, ast.Call) else _is_hooks_samples(module, node)
    )
    is_done = is_samples and called_name(module.parent(node)) == "plain_batch"
    if is_samples and not is_done and source_ray(module) < (2, 3):
        change = wrap(module, node, "tfshim.eager.trainers.plain_batch")
        yield Finding(node, "a worker's samples are now by policy", [change])


def _samples_a_worker(module: Module, call: ast.Call) -> bool:
    worker = receiver(call, "sample")
    is_used = not call.args and not isinstance(module.parent(call), ast.Expr)
    return worker is not None and is_used and kinds.is_surely(Ref(module, worker), ValueKind.WORKER)


def _is_hooks_samples(module: Module, name: ast.Name) -> bool:
    """Whether `on_sample_end` looks at its samples here, for more than what both kinds of batch have."""
    if (
        name.id != "samples"
        or is_stored(name)
        or getattr(module.scope_of(name), "name", "") != "on_sample_end"
    ):
        return False
    parent = module.parent(name)
    is_passed_up = called_name(module.enclosing(name, ast.Call)) == "on_sample_end"
    return not is_passed_up and last_name(parent) not in (
        "count",
        "policy_batches",
        "env_steps",
        "agent_steps",
    )
