"""Training results: where their keys are, in code that reads them and in Tune's conditions."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Finding, Level, Module, Phase, edits, rule, version
from codemods.rllib import values
from codemods.rllib.configs import handovers
from codemods.rllib.configs.run_time import HELPERS
from codemods.rllib.source import source_ray, uses_rllib
from codemods.rllib.values import Ref, last_name, text_of
from tfshim.tables import rllib_tune as tables

_STOP_EXAMPLE = """
from ray import tune

tune.run("PPO", config={"env": "CartPole-v0"}, stop={"episode_reward_mean": 150})
"""
_READ_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

result = PPOTrainer(env="CartPole-v0").train()
print(result["episode_reward_mean"])
"""
_STATS_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

result = PPOTrainer(env="CartPole-v0", config={"sample_batch_size": 200}).train()
print(result["info"]["learner"]["default_policy"]["kl"])
"""
_KEYS = (*tables.EPISODE_KEYS, *tables.GONE_KEYS, "sampler_results")
_METRIC_KEYWORDS = re.compile(r"metric(_columns)?|(reward|checkpoint_score)_attr(ibute)?|default_metric")
_TAKE_A_METRIC = re.compile(
    r"get_best_\w+|get_trial_checkpoints_paths|dataframe|add_metric_column|\w+Stopper"
)
_GIVE_A_RESULT = ("train", "evaluate", "_evaluate")
_HOLD_A_RESULT = ("last_result", "best_result", "metrics")
_FRAMES = re.compile(r"(get_)?dataframe|(best_)?results?_df|(best|metrics)_dataframe|trial_dataframes")


def _renamed(module: Module, node: ast.AST) -> Iterator[Finding]:
    old = text_of(node)
    if old and (new := tables.metric_path(old, version(module.project.options.ray))) != old:
        yield Finding(
            node, f'"{old}" is now "{new}"', [edits.replace(node, values.quoted(module, new, node))]
        )


@rule("RL407", Phase.MODERNISE, on=ast.Call, needles=("tune",), targets=("2.61",), example=_STOP_EXAMPLE)
def tune_metrics(module: Module, call: ast.Call) -> Iterator[Finding]:
    """On Ray 2.61 the episode results are under `env_runners/`, so an old stop condition never fires.

    Stop conditions and the metrics of schedulers, searchers and analyses get the new path. Conditions
    that are put together at run time go through `upgrade_stop`.
    """
    if not uses_rllib(module) or _trains_a_function(module):
        return
    dotted = module.resolve(call.func) or ""
    holders: list[ast.Call | ast.Dict] = (
        [call] if dotted.startswith(("ray.tune", "ray.air", "ray.train")) else []
    )
    if experiments := handovers.experiments_of(module, call):
        holders += handovers.experiment_specs(module, experiments) or ()
    metrics = [
        value
        for each in holders
        for key, value in values.items(each).items()
        if _METRIC_KEYWORDS.fullmatch(key)
    ]
    if _TAKE_A_METRIC.fullmatch(last_name(call.func)):
        metrics += [*call.args, *values.items(call).values()] if not holders else call.args
    for owner, source in (each for metric in metrics for each in values.origins(Ref(module, metric))):
        for node in getattr(source, "elts", None) or getattr(source, "keys", None) or [source]:
            yield from _renamed(module, node) if owner is module and node else ()
    for holder in holders:
        if stop := values.items(holder).get("stop"):
            yield from _stop(module, stop)


def _trains_a_function(module: Module) -> bool:
    """Whether all that the module gives Tune are functions, which report under keys of their own."""
    calls = [(call, handovers.is_tune_call(module, call)) for call in module.nodes(ast.Call)]
    trainables = [values.argument(call, *where) for call, where in calls if where]
    found = [module.definition(each) if each else None for each in trainables]
    return bool(found) and all(each and isinstance(each.node, ast.FunctionDef) for each in found)


def _stop(module: Module, stop: ast.expr) -> Iterator[Finding]:
    display = handovers.sole_display(module, stop)
    if display and all(map(text_of, display.keys)):
        for key in display.keys:
            yield from _renamed(module, key) if key else ()
            if key and text_of(key) in tables.GONE_KEYS:
                yield Finding(
                    key, f'Ray 2.61 does not report "{text_of(key)}", so this condition never fires'
                )
        return
    sources = values.origins(Ref(module, stop))
    if not all(_needs_no_upgrade(*each) for each in sources):
        change = edits.replace(stop, f"{module.name_for(f'{HELPERS}.upgrade_stop')}(", stop, ")")
        yield Finding(stop, "these stop conditions are upgraded at run time", [change])


def _needs_no_upgrade(module: Module, node: ast.AST) -> bool:
    """A function, a stopper, or conditions in a file that never names an episode result."""
    if isinstance(node, ast.Dict):
        return all(map(text_of, node.keys)) and not module.mentions(_KEYS)
    named = module.resolve(node.func if isinstance(node, ast.Call) else node) or ""
    is_code = named and (not isinstance(node, ast.Call) or re.search(r"Stopper|upgrade_stop", named))
    return bool(is_code) or isinstance(node, ast.Lambda | ast.Constant)


def _paths(ref: Ref, depth: int = 0) -> set[tuple[str, ...]]:
    """Where in a training result an expression may point: `()` is the result itself."""
    found: set[tuple[str, ...]] = set()
    for source in values.origins(ref) if depth < 8 else ():
        module, node = source
        inner, key = _lookup(node)
        if (
            key == "result"
            or last_name(node) in _HOLD_A_RESULT
            or _is_result_parameter(module, node)
            or isinstance(node, ast.Call)
            and last_name(node.func) in _GIVE_A_RESULT
        ):
            found.add(())
        elif inner is not None:
            found.update((*path, key or "*") for path in _paths(source.to(inner), depth + 1))
            found.update(_element_paths(source.to(inner), depth) if key is None else ())
        elif isinstance(node, ast.Name):
            for binding in module.bindings(node):
                loop = module.parent(binding.node)
                if isinstance(loop, ast.For | ast.comprehension):
                    found.update(_element_paths(source.to(loop.iter), depth))
    return found


def _lookup(node: ast.AST) -> tuple[ast.expr | None, str | None]:
    if isinstance(node, ast.Subscript):
        return node.value, text_of(node.slice)
    if (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr == "get"
        and node.args
    ):
        return node.func.value, text_of(node.args[0])
    return None, None


def _element_paths(sequence: Ref, depth: int) -> set[tuple[str, ...]]:
    """The same for what a list holds, by what is appended to it."""
    module, name = sequence.module, last_name(sequence.node)
    appends = [each for each in module.nodes(ast.Call) if last_name(each.func) == "append" and each.args]
    elements = [
        each.args[0] for each in appends if name and last_name(getattr(each.func, "value", None)) == name
    ]
    elements += [
        each.node.elt
        for each in values.origins(sequence)
        if isinstance(each.node, ast.ListComp) and each.module is module
    ]
    return {path for each in elements for path in _paths(sequence.to(each), depth + 1)}


def _is_result_parameter(module: Module, node: ast.AST) -> bool:
    """`result` in a callback, a stopper or a logger."""
    is_parameter = isinstance(node, ast.Name) and any(
        isinstance(b.node, ast.arg) for b in module.bindings(node)
    )
    return is_parameter and re.fullmatch(r"(train_)?results?", last_name(node)) is not None


@rule("RL408", Phase.MODERNISE, on=ast.Constant, needles=_KEYS, targets=("2.61",), example=_READ_EXAMPLE)
def result_keys(module: Module, key: ast.Constant) -> Iterator[Finding]:
    """On Ray 2.61 `result["episode_reward_mean"]` and its kin are under `result["env_runners"]`.

    The result is followed from `train()`, a callback or a trial. No spelling serves both 2.9 and 2.61. A
    look-up in something that cannot be followed gets a note.
    """
    name = text_of(key) or ""
    if any("{" + each in name for each in tables.EPISODE_KEYS) and uses_rllib(module):
        yield from _formatted(module, key)
    elif (
        name in tables.EPISODE_KEYS
        and isinstance(module.parent(key), ast.List | ast.Tuple)
        and _is_looped_over(module, key)
    ):
        yield Finding(key, f'in a result of Ray 2.61, "{name}" is under "{tables.EPISODE_RESULTS}"')
    mapping = values.looked_up(module, key) if name.partition("/")[0] in _KEYS else None
    if mapping is None or not uses_rllib(module):
        return
    paths = _paths(Ref(module, mapping))
    sources = [each.node for each in values.origins(Ref(module, mapping))]
    if paths and paths <= {(), ("evaluation",)}:
        if name in tables.GONE_KEYS:
            yield Finding(key, f'Ray 2.61 does not report "{name}": add up "episodes_this_iter"')
        elif name == "sampler_results":
            yield from _renamed(module, key)
        else:
            change = edits.replace(
                mapping, mapping, f"[{values.quoted(module, tables.EPISODE_RESULTS, key)}]"
            )
            yield Finding(key, f'"{name}" is now under "{tables.EPISODE_RESULTS}"', [change])
    elif any(_FRAMES.fullmatch(last_name(part)) for each in sources for part in ast.walk(each)):
        yield from _renamed(module, key)
    elif not paths and not _is_own(module, mapping, name):
        message = f'if this is a result of Ray 2.61, "{name}" is under "{tables.EPISODE_RESULTS}"'
        yield Finding(key, message, level=Level.NOTE)


def _formatted(module: Module, template: ast.Constant) -> Iterator[Finding]:
    """`"{episode_reward_mean}".format(**result)`"""
    call = module.parent(module.parent(template) or template)
    for spread in (each.value for each in getattr(call, "keywords", ()) if not each.arg):
        if _paths(Ref(module, spread)) == {()}:
            inner = f"[{values.quoted(module, tables.EPISODE_RESULTS, template)}]}}"
            change = edits.replace(spread, "{**", spread, ", **", spread, inner)
            yield Finding(spread, f'the episode results are now under "{tables.EPISODE_RESULTS}"', [change])


def _is_looped_over(module: Module, key: ast.Constant) -> bool:
    """Whether a list of keys is looked up in a result, one by one."""
    for loop in module.nodes(ast.For, ast.comprehension):
        if any(each.node is module.parent(key) for each in values.origins(Ref(module, loop.iter))):
            uses = (each for each in module.nodes(ast.Name) if each.id == last_name(loop.target))
            mappings = filter(None, (values.looked_up(module, each) for each in uses))
            if any(() in _paths(Ref(module, each)) for each in mappings):
                return True
    return False


def _is_own(module: Module, mapping: ast.expr, key: str) -> bool:
    """Whether the key is already in its new place, or in a dict that the program makes itself."""
    moved = any(
        _lookup(each.node)[1] == tables.EPISODE_RESULTS for each in values.origins(Ref(module, mapping))
    )
    return moved or any(key in values.items(each) for each in module.nodes(ast.Dict))


_COUNTERS = {"num_steps_sampled": "num_env_steps_sampled", "num_steps_trained": "num_env_steps_trained"}
_COUNTER_EXAMPLE = _READ_EXAMPLE.replace('["episode_reward_mean"]', '["info"]["num_steps_trained"]')


@rule(
    "RL411",
    Phase.MODERNISE,
    on=ast.Constant,
    needles=tuple(_COUNTERS),
    example=_COUNTER_EXAMPLE,
)
def step_counters(module: Module, key: ast.Constant) -> Iterator[Finding]:
    """The counters in `result["info"]` now say whether they count the environment's steps or the agents'."""
    path, _, name = (text_of(key) or "").rpartition("/")
    if name in _COUNTERS and uses_rllib(module):
        mapping = values.looked_up(module, key)
        if path == "info" or (mapping and _paths(Ref(module, mapping)) == {("info",)}):
            new = f"{path}/{_COUNTERS[name]}".lstrip("/")
            yield Finding(
                key, f'"{name}" is now "{new}"', [edits.replace(key, values.quoted(module, new, key))]
            )


@rule("RL409", Phase.MODERNISE, on=ast.Subscript, needles=("learner",), example=_STATS_EXAMPLE)
def learner_stats(module: Module, item: ast.Subscript) -> Iterator[Finding]:
    """A policy's statistics moved one level down, into `"learner_stats"`.

    Before Ray 1.2 `result["info"]["learner"][policy_id]` held them itself.
    """
    if not uses_rllib(module) or source_ray(module) >= (1, 2) or not isinstance(item.ctx, ast.Load):
        return
    if "learner_stats" in module.text.lower() or ("info", "learner") not in _paths(Ref(module, item.value)):
        return
    key = text_of(item.slice)
    stats = values.quoted(module, "learner_stats", item.slice)
    if key is None or key in _policy_ids(module):
        yield Finding(
            item, 'the statistics are now under "learner_stats"', [edits.replace(item, item, f"[{stats}]")]
        )
    elif _paths(Ref(module, item.value)) == {("info", "learner")} and not _is_tested(
        module, "default_policy"
    ):
        path = f"[{values.quoted(module, 'default_policy', item.slice)}][{stats}]"
        yield Finding(item, "the statistics are now by policy", [edits.replace(item.value, item.value, path)])


def _policy_ids(module: Module) -> set[str]:
    """Strings that may name a policy: RLlib's default, and with several policies any."""
    several = any(
        "policies" in each.text or "policy_graphs" in each.text for each in module.project.loaded_with(module)
    )
    strings = {text for each in module.nodes(ast.Constant) if (text := text_of(each))}
    return strings - {"model"} if several else {"default_policy"}


def _is_tested(module: Module, key: str) -> bool:
    return any(text_of(each.left) == key for each in module.nodes(ast.Compare))
