"""Lifts what the plain form could not, or says why a program has to stay in graph mode.

The stages, each in its own file: `screening` refuses by names alone; `flow` follows the values; `runs` finds
the runs and `roles` the building code; `turns` and `owners` check that one set of variables serves all
sessions; `feeds`, `homes` and `functions` turn each run into a function; `members`, `sessions` and `renames`
take out the rest of the graph API; `builders` makes the building code a function of its inputs. They collect
their changes in a `draft`, from which `writer` makes the text.
"""

import ast
import re
from collections.abc import Iterator

from codemods.analysis.programs import sharing_a_process
from codemods.engine import Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.lift import stages
from codemods.lift.graph_only import is_graph_only
from codemods.lift.store import (
    hazards,
    identity,
    keras_objects,
    members,
    optimizers,
    owners,
    renames,
    restarts,
    screening,
    turns,
)
from codemods.lift.store.builders import wrap_building_code
from codemods.lift.store.catalogue import Role, role_of
from codemods.lift.store.draft import Draft
from codemods.lift.store.feeds import read_feeds
from codemods.lift.store.flow import Flow
from codemods.lift.store.functions import Emitter
from codemods.lift.store.openings import find_openings
from codemods.lift.store.program import Program, grouped
from codemods.lift.store.roles import Roles
from codemods.lift.store.runs import Run, find_runs
from codemods.lift.store.sessions import remove_sessions
from codemods.lift.store.values import Refusal
from codemods.lift.store.writer import write

_SESSION_RUN = re.compile(r"(?i)sess(ion)?(\(\))?\.run\(|\.eval\((\{|feed_dict|session)")
_EXAMPLE = """
import os

import tensorflow as tf

def mlp(x, sizes):
    for size in sizes:
        x = tf.layers.dense(x, size, kernel_initializer=tf.ones_initializer())
    return x

x = tf.placeholder(tf.float32, [None, 2])
with tf.variable_scope("net"):
    y = mlp(x, range(1, int(os.environ.get("DEPTH", 4))))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(y, {x: [[1.0, 2.0]]}))
"""


@project_rule(
    "GR201", Phase.LIFT_STORE, mode=Mode.EAGER, needles=("tf", "tensorflow", "keras"), example=_EXAMPLE
)
def lift_into_a_store(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Sessions and placeholders become traced functions, over a store that keeps the variables by name.

    The building code keeps its loops, helpers and scopes, and becomes a function of its inputs. Each
    distinct run becomes a function with named arguments, made of just what its fetches need. Where that
    cannot be done with certainty, the finding says why, and the program stays in graph mode.
    """
    seeds = [module for module in project.active if not module.graph_mode and _graph_use(module)]
    for modules in _programs(project, seeds):
        if sliced := _sliced(modules):
            yield from sliced
            continue
        try:
            yield from list(_lift(modules))
        except Refusal as refusal:
            where = next((each for each in modules if refusal.node in each.index.parents), modules[0])
            yield where, Finding(refusal.node, f"stays in graph mode: {refusal.reason}", level=Level.GRAPH)


def _sliced(modules: list[Module]) -> list[tuple[Module, Finding]]:
    if not any(map(_runs_a_graph, modules)) or any("ray" in module.packages for module in modules):
        return []
    try:
        lifted = stages.lift(modules)
    except stages.Blocked:
        return []
    message = "the graph becomes traced functions"
    return [
        (module, Finding(_graph_use(module) or module.tree.body[0], message, [edits.rewrite_module(text)], form="plain"))
        for module, text in lifted.texts.items()
    ]


def _graph_use(module: Module) -> ast.AST | None:
    if not module.mentions(("tf", "tensorflow", "keras", "import *")):
        return None
    return next(
        (node for node, dotted in module.references if screening.needs_a_runner(module, dotted)), None
    )


def _runs_a_graph(module: Module) -> bool:
    roles = {role_of(dotted) for _, dotted in module.references}
    return bool(roles & {Role.SESSION, Role.KERAS_FUNCTION} or _SESSION_RUN.search(module.text))


def _programs(project: Project, seeds: list[Module]) -> list[list[Module]]:
    """The seeds in groups, each with the modules that imports connect it to within a process."""
    found: list[list[Module]] = []
    placed: set[Module] = set()
    for seed in seeds:
        if seed in placed:
            continue
        # A module that RLlib loads by name shares the trainers' process, but no value with them.
        process = set(sharing_a_process(project, [seed]))
        group = [seed]
        for module in group:
            neighbours = dict.fromkeys([*project.importers[module], *project.imports.get(module, ())])
            process.discard(module)
            group += [each for each in neighbours if each in process]
            process.difference_update(neighbours)
        placed.update(group)
        found.append(group)
    return found


def _lift(modules: list[Module]) -> Iterator[tuple[Module, Finding]]:
    has_runs = any(map(_runs_a_graph, modules))
    # A program that only loads MNIST, say, is no more in need of a graph than one that does not.
    if has_runs or any(is_graph_only(dotted) for module in modules for _, dotted in module.references):
        screening.check_symbols(modules)
    drafts = {module: Draft(module) for module in modules}
    if not has_runs:
        renames.rename_without_a_graph(drafts)
        yield from _findings(drafts, [])
        return
    program = Program(modules, Flow(modules))
    for _, call in program.calls_with(Role.PLACEHOLDER):
        if "sparse" in (program.name(call) or ""):
            raise Refusal(call, "a recorded graph takes no sparse placeholder")
    runs = find_runs(program)
    if traced := Roles(program, runs).known_to_be_traced():
        program = Program(modules, Flow(modules, traced))
        runs = find_runs(program)
    roles = Roles(program, runs)

    openings = find_openings(program)
    turns.check_sessions_take_turns(program, roles, openings)
    starts = owners.first_initializations(program, roles, openings, runs)
    turns.check_starts_disturb_no_one(program, runs, harmless=starts)
    feeds = read_feeds(program, runs, drafts)
    emitter = Emitter(program, drafts, roles)
    for run in runs:
        emitter.emit(run, feeds[run], only_new=run in starts)
    for draft in drafts.values():
        members.rewrite_members(program, draft)
        keras_objects.rewrite_fed_phases(program, draft)
        optimizers.adapt_optimizers(draft)
    remove_sessions(program, drafts)
    restarts.mark_restarts(program, roles, openings, drafts)
    definitions = grouped(emitter.definitions, lambda each: each.home.module)
    for draft in drafts.values():
        renames.rename_symbols(program, draft)
        identity.check_tensor_uses(program, draft)
        wrap_building_code(program, roles, draft, definitions[draft.module])
    keras_objects.collect_keras_variables(program, drafts)
    hazards.check_hazards(program)
    yield from _findings(drafts, emitter.lifted)


def _findings(drafts: dict[Module, Draft], runs: list[Run]) -> Iterator[tuple[Module, Finding]]:
    first_runs = {run.module: run.call for run in reversed(runs)}
    for module, draft in drafts.items():
        if draft.is_changed:
            at = first_runs.get(module) or _graph_use(module) or module.tree.body[0]
            message = "lifted into traced functions over a named store"
            yield module, Finding(at, message, [edits.rewrite_module(write(draft))], form="store")
