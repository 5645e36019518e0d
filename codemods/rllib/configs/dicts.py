"""Config dicts: rewritten where all their keys can be seen, else upgraded where they are handed over."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from codemods.engine import Edit, Finding, Level, Module, Phase, Project, edits, project_rule
from codemods.rllib import names, values
from codemods.rllib.callbacks import is_upgradable_callbacks
from codemods.rllib.configs import anatomy
from codemods.rllib.configs.builder_chains import roots_of
from codemods.rllib.configs.dict_edits import Config, Draft, NeedsRunTime, literal
from codemods.rllib.configs.handovers import BY_NAME, HELPERS, Handover, handovers
from codemods.rllib.mapping_functions import is_upgradable_mapping
from codemods.rllib.source import goal_keywords, goal_of, is_assumed
from codemods.rllib.values import Ref, last_name
from tfshim.tables import rllib_keys as keys
from tfshim.tables.rllib_plan import UNKNOWN, Change, Goal, Settings, plan, plan_for_any

Found = Iterator[tuple[Module, Finding]]

_EXAMPLE = """
from ray.rllib.agents.ppo import PPOTrainer

PPOTrainer(env="CartPole-v0", config={"num_sgd_iter": 5, "sample_batch_size": 100})
"""
# The plan computes with these, so a value that is only sometimes set is not known.
_SIZES = re.compile(r"batch_size|fragment_length|num_workers|num_envs|n_step|use_pytorch|prioritized_replay$")


@dataclass
class _Case:
    handover: Handover
    config: Config
    tracer: anatomy.Tracer
    # The `upgrade_config` call that an earlier run wrote.
    wrapper: ast.Call | None

    @property
    def holders(self) -> set[ast.AST]:
        return {leaf.holder.node for leaf in self.config.leaves if isinstance(leaf, anatomy.Written)}


@project_rule("RL201", Phase.MODERNISE, needles=("import", "{", "dict("), example=_EXAMPLE)
def config_dict(project: Project) -> Found:
    """A config dict needs other keys, or relies on a default that changed.

    The target accepts any key and silently ignores those that it does not know. So each dict that
    reaches a trainer, a policy or Tune is followed back through variables, copies, merges, updates and
    functions: keys are renamed, changed defaults are pinned, and a TensorFlow config gets
    `framework="tf2"` and `eager_tracing`. If part of a config cannot be seen, or the right change depends
    on a value that only exists at run time, the config goes through `upgrade_config`, which reads the same
    tables. A setting that the target cannot honour needs a person.
    """
    cases = [_case(each) for module in project.modules for each in handovers(module)]
    cases = [case for case in cases if not _is_builder(case)]
    followed = {node for case in cases for node in case.tracer.followed}
    hidden = {id(case) for case in cases if _is_hidden(case, followed)}
    edited: set[tuple[object, ...]] = set()
    for case in cases:
        sharing = [other for other in cases if other is not case and other.holders & case.holders]
        visible = not any(id(each) in hidden for each in (case, *sharing))
        if not names.is_gone(case.handover.algorithm, project.options.ray):
            yield from _findings(case, sharing, visible, edited)


def _case(handover: Handover) -> _Case:
    module, node, wrapper = handover.module, handover.config, None
    if isinstance(node, ast.Call) and module.resolve(node.func) == f"{HELPERS}.upgrade_config":
        wrapper, node = node, node.args[0]
    tracer = anatomy.Tracer()
    whole = tracer.trace(Ref(module, node)) if node else anatomy.Merge(())
    sections = {
        entry: tracer.trace(entry.value, f"{entry.key}.")
        for entry in anatomy.entries(whole)
        if entry.key in keys.SECTIONS
    }
    return _Case(handover, Config(whole, sections, tracer.reads), tracer, wrapper)


def _is_builder(case: _Case) -> bool:
    """Whether the config is an `AlgorithmConfig`, which has a rule of its own."""
    module, node = case.handover.module, case.handover.config
    return node is not None and bool(roots_of(Ref(module, node), through_dicts=True))


def _is_hidden(case: _Case, followed: set[ast.AST]) -> bool:
    """Whether keys may come from, or be read by, code that was not followed."""
    escapes = any(use.node not in followed for use in case.tracer.passed_on)
    return escapes or any(isinstance(leaf, anatomy.Hidden) for leaf in case.config.leaves)


def settings_of(config: Config) -> Settings:
    settings: Settings = {}
    for key in dict.fromkeys(entry.key for entry in config.entries):
        first, *others = possible = [
            value for entry in config.under(key) for value in values.constants(entry.value)
        ]
        settings[key] = first if all(each == first for each in others) else UNKNOWN
        if key == "framework" and UNKNOWN not in possible:
            settings[key] = next((each for each in ("tf", "tfe", "tf2") if each in possible), first)
        if _SIZES.search(key) and "." not in key and not anatomy.always_has(config.whole, key):
            settings[key] = UNKNOWN
    if settings.get("framework") == "torch" and not anatomy.always_has(config.whole, "framework"):
        del settings["framework"]
    return settings


def _plan(settings: Settings, algorithm: str | None, goal: Goal) -> list[Change]:
    return plan_for_any(settings, goal) if algorithm is None else plan(settings, algorithm, goal)


def _findings(case: _Case, sharing: list[_Case], visible: bool, edited: set[tuple[object, ...]]) -> Found:
    handover, config = case.handover, case.config
    module = handover.module
    goal = goal_of(module, *(entry.value.module for entry in config.entries))
    agreed = all(other.handover.algorithm == handover.algorithm for other in sharing)
    algorithm = handover.algorithm if agreed else None
    changes = _plan(settings_of(config), algorithm, goal)
    changes = [each for each in changes if each.action != "default" or not handover.partial]
    yield from _problems(config, changes, algorithm, goal)

    reason = next((change.value for change in changes if change.action == "defer"), None)
    reason = reason or _code_needs_run_time(config, algorithm, goal)
    reason = reason if visible else "not all of its keys can be seen in the source"
    # What `upgrade_config` and `default_config` add by themselves need not be written down.
    usual = [change for change in _plan({}, algorithm, goal) if change.action == "default"]
    draft = Draft(config)
    try:
        if not visible or not _is_independent(case, sharing, changes, usual):
            raise NeedsRunTime
        if handover.config is not None:
            draft.carry_out([each for each in changes if not ((reason or case.wrapper) and each in usual)])
    except NeedsRunTime:
        reason = reason or "its new keys cannot be written where the old ones are"
        draft = Draft(config)
        draft.carry_out([each for each in changes if (each.action, each.key) == ("set", "eager_tracing")])

    made: dict[Module, list[Edit]] = {}
    for owner, edit in draft.edits():
        if (identity := (edit.node, edit.pieces, repr(getattr(edit.change, "keywords", None)))) not in edited:
            edited.add(identity)
            made.setdefault(owner, []).append(edit)
    for owner, group in made.items():
        yield owner, Finding(group[0].node or owner.tree, "; ".join(dict.fromkeys(draft.said)), group)
    if reason or case.wrapper:
        yield from ((module, each) for each in _upgrade_at_run_time(case, goal, reason or ""))
    elif handover.config is None:
        yield from ((module, each) for each in _new_config(handover, usual))
    if is_assumed(module) and (made or reason) and not case.wrapper:
        message = (
            "the code does not tell which Ray it was written for; 1.13's defaults are kept (see --from-ray)"
        )
        yield module, Finding(handover.holder, message, level=Level.NOTE)


def _is_independent(case: _Case, sharing: list[_Case], changes: list[Change], usual: list[Change]) -> bool:
    """Whether the changes are right for every other config that is made of the same dicts."""
    defaults = [change for change in changes if change.action == "default"]
    if any(isinstance(leaf, anatomy.Defaults) for leaf in anatomy.leaves(case.config.whole)):
        # The old defaults are already in there, so only the user's own entries can be changed.
        unusual = [each.key for each in defaults if each not in usual]
        unusual += [each.key for each in usual if each not in defaults]
        moved = {change.value for change in changes if change.action == "move"}
        if any(not case.config.under(key) and key not in moved for key in unusual):
            return False
    own = {(entry.key, entry.value.node) for entry in case.config.entries}
    differing = {
        key for other in sharing for key, _ in own ^ {(e.key, e.value.node) for e in other.config.entries}
    }
    return not any(key in {each.key for each in defaults} or _SIZES.search(key) for key in differing)


def _code_needs_run_time(config: Config, algorithm: str | None, goal: Goal) -> str | None:
    """Callbacks, mapping functions and inner configs that their own rules cannot reach."""
    for entry in config.entries:
        if (
            entry.key == "callbacks"
            and goal.target >= keys.RAY_2
            and not is_upgradable_callbacks(entry.value)
        ):
            return "its callbacks may be a dict of functions"
        if entry.key == "multiagent.policy_mapping_fn" and not is_upgradable_mapping(entry.value):
            return "its policy mapping function cannot be seen"
        if entry.key == "multiagent.policy_graphs":
            return '"policy_graphs" is now "policies"'
        inner = [entry.value] if entry.key == "evaluation_config" else []
        for override in _policy_configs(entry.value) if entry.key == "multiagent.policies" else inner:
            if _override_changes(override, algorithm, goal):
                return "a config inside it has keys to upgrade"
    return None


def _policy_configs(policies: Ref) -> Iterator[Ref]:
    """The config of whatever looks like a policy's specification, near a config that has policies."""
    for module in policies.module.project.loaded_with(policies.module):
        for spec in module.nodes(ast.Tuple):
            if len(spec.elts) == 4 and re.search(r"(?i)space|box|discrete|obs", module.source(spec.elts[1])):
                if isinstance(spec.ctx, ast.Load) and not isinstance(
                    module.parent(spec), ast.Assign | ast.Return
                ):
                    yield Ref(module, spec.elts[3])
                elif isinstance(spec.ctx, ast.Load) and re.search(
                    r"None|Policy", module.source(spec.elts[0])
                ):
                    yield Ref(module, spec.elts[3])
        for call in module.nodes(ast.Call):
            if last_name(call.func) == "PolicySpec" and (config := values.argument(call, 3, "config")):
                yield Ref(module, config)


def _override_changes(override: Ref, algorithm: str | None, goal: Goal) -> bool:
    tracer = anatomy.Tracer()
    whole = tracer.trace(override)
    parts = {e: tracer.trace(e.value, f"{e.key}.") for e in anatomy.entries(whole) if e.key in keys.SECTIONS}
    config = Config(whole, parts, [])
    changed = {each.key for each in _plan(settings_of(config), algorithm, goal) if each.action != "default"}
    hidden = any(isinstance(leaf, anatomy.Hidden) for leaf in config.leaves)
    needed = changed.intersection(entry.key for entry in config.entries) - {
        "framework",
        "model.custom_options",
    }
    return (hidden and values.constant(override) is not None) or bool(needed)


def _problems(config: Config, changes: list[Change], algorithm: str | None, goal: Goal) -> Found:
    target = ".".join(map(str, goal.target))
    for change in changes:
        for entry in config.under(change.key) if change.action == "problem" else ():
            message = f'Ray {target} cannot honour "{change.key}": {change.value}'
            yield entry.value.module, Finding(entry.value.node, message)
    planned = {change.key for change in changes}
    known = names.config_keys(target) | {row.old for row in keys.MOVED} | {row.key for row in keys.REMOVED}
    for entry in config.entries if algorithm else ():
        module, node = entry.value
        if (
            "." not in entry.key
            and entry.key not in known | planned
            and not _is_read(module.project, entry.key)
        ):
            yield module, Finding(node, f'{algorithm} on Ray {target} silently ignores "{entry.key}"')


def _is_read(project: Project, key: str) -> bool:
    """Whether the project's own code looks a key up, as a custom policy or trainer does."""
    read = re.compile(rf"""(\[|get\()\s*["']{re.escape(key)}["']\s*(?!\]\s*=[^=])[],)]""")
    return any(read.search(module.text) for module in project.modules)


def _new_config(handover: Handover, defaults: list[Change]) -> Iterator[Finding]:
    if not defaults:
        return
    settings: dict[str, object] = {}
    for _, key, value in defaults:
        section, _, name = key.rpartition(".")
        (settings.setdefault(section, {}) if section else settings)[name] = value  # type: ignore[index]
    code = repr(settings).replace("'", literal(handover.module, "", handover.holder)[0])
    message = "with no config, the defaults that changed must be given"
    yield Finding(handover.holder, message, [edits.edit_dict(handover.holder, put={handover.keyword: code})])


def _upgrade_at_run_time(case: _Case, goal: Goal, reason: str) -> Iterator[Finding]:
    handover, keywords = case.handover, goal_keywords(goal)
    module = handover.module
    if case.wrapper:
        yield from restated_goal(module, case.wrapper, goal)
        return
    trainable = handover.trainable
    if isinstance(trainable, ast.Call) and last_name(trainable.func) in BY_NAME and trainable.args:
        trainable = trainable.args[0]
    keywords.update({"partial": "True"} if handover.partial else {})
    if handover.algorithm is not None:
        name = f'"{handover.algorithm}"'
    elif any(
        isinstance(each, ast.Call) and last_name(each.func) not in ("get", "upper", "lower")
        for each in ast.walk(trainable)
    ):
        name = '""'  # Evaluating it twice could do harm.
    else:
        name = module.source(trainable)
    helper = module.name_for(f"{HELPERS}.upgrade_config", handover.holder)
    tail = f", {name}, {', '.join(f'{key}={value}' for key, value in keywords.items())})"
    if handover.config is None:
        change = edits.edit_dict(handover.holder, put={handover.keyword: f"{helper}({{}}{tail}"})
    else:
        change = edits.replace(handover.config, f"{helper}(", handover.config, tail)
    yield Finding(
        handover.config or handover.holder, f"this config is upgraded at run time: {reason}", [change]
    )


def restated_goal(module: Module, call: ast.Call, goal: Goal) -> Iterator[Finding]:
    """Bring the framework that an earlier run wrote into a helper's call up to date."""
    given = {key: module.source(value) for key, value in values.items(call).items()}
    wanted = {key: value for key, value in goal_keywords(goal).items() if key != "written_for"}
    if given.get("framework", '"tf2"') != wanted["framework"] or (
        not goal.tracing and given.get("eager_tracing") != "False" and goal.framework != "tf"
    ):
        yield Finding(call, f"the program now runs with {wanted}", [edits.edit_call(call, put=wanted)])
