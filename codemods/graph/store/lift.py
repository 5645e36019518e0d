"""Lifts what the plain form could not, or says why a program has to stay in graph mode.

The stages, each in its own file: `flow` follows the values; `runs` finds the runs and `roles` the building
code; `feeds`, `homes` and `functions` turn each run into a function; `sessions` and `renames` take out the
rest of the graph API; `builders` makes the building code a function of its inputs; `draft` writes the text.
"""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.graph.graph_only import is_graph_only
from codemods.graph.store import owners, renames
from codemods.graph.store.builders import wrap_building_code
from codemods.graph.store.catalogue import Role, replacement_of
from codemods.graph.store.draft import Draft
from codemods.graph.store.feeds import read_feeds
from codemods.graph.store.flow import Flow
from codemods.graph.store.functions import Emitter
from codemods.graph.store.program import Program
from codemods.graph.store.roles import Roles
from codemods.graph.store.runs import Run, find_runs
from codemods.graph.store.sessions import remove_sessions
from codemods.graph.store.values import Refusal

_EXAMPLE = """
import tensorflow as tf

def mlp(x, sizes):
    for size in sizes:
        x = tf.layers.dense(x, size, kernel_initializer=tf.ones_initializer())
    return x

x = tf.placeholder(tf.float32, [None, 2])
with tf.variable_scope("net"):
    y = mlp(x, range(1, 4))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run(y, {x: [[1.0, 2.0]]}))
"""


@project_rule("GR201", Phase.LIFT_STORE, mode=Mode.EAGER, needles=("tf", "tensorflow", "keras"), example=_EXAMPLE)
def lift_into_a_store(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Sessions and placeholders become traced functions, over a store that keeps the variables by name.

    The building code keeps its loops, helpers and scopes, and becomes a function of its inputs. Each
    distinct run becomes a function with named arguments, made of just what its fetches need. Where that
    cannot be done with certainty, the finding says why, and the program stays in graph mode.
    """
    seeds = [module for module in project.active if not module.graph_mode and _graph_use(module)]
    for modules in _programs(project, seeds):
        first = next(module for module in modules if module in seeds)
        try:
            yield from list(_lift(modules, first))
        except Refusal as refusal:
            where = next((each for each in modules if refusal.node in each.index.parents), first)
            yield where, Finding(refusal.node, f"stays in graph mode: {refusal.reason}", level=Level.GRAPH)


def _graph_use(module: Module) -> ast.AST | None:
    if not module.mentions(("tf", "tensorflow", "keras", "import *")):
        return None
    return next((n for n, dotted in module.references if is_graph_only(dotted) or replacement_of(dotted)), None)


def _programs(project: Project, seeds: list[Module]) -> list[list[Module]]:
    """The seeds with all that shares a process with them, in groups that have no TensorFlow code in common."""
    found: list[list[Module]] = []
    for seed in seeds:
        if not any(seed in each for each in found):
            found.append(project.sharing_a_process([seed]))
    return found


def _lift(modules: list[Module], first: Module) -> Iterator[tuple[Module, Finding]]:
    program = Program(modules, Flow(modules))
    runs = find_runs(program)
    if traced := Roles(program, runs).known_to_be_traced():
        program = Program(modules, Flow(modules, traced))
        runs = find_runs(program)
    roles = Roles(program, runs)
    drafts = {module: Draft(module) for module in modules}
    is_graph = bool(runs or program.calls_with(Role.SESSION, Role.KERAS_FUNCTION))

    owners.check_sessions_take_turns(program)
    feeds = read_feeds(program, runs, drafts)
    emitter = Emitter(program, drafts, roles)
    starts = owners.first_initializations(program, roles, runs)
    for run in runs:
        emitter.emit(run, feeds[run], only_new=run in starts)
    for draft in drafts.values():
        renames.rewrite_methods(program, draft)
    remove_sessions(program, drafts)
    for draft in drafts.values():
        renames.rename_symbols(program, draft)
        if is_graph:
            renames.check_tensor_uses(program, draft)
            wrap_building_code(program, roles, draft, emitter.result.definitions)
    if not is_graph:
        _check_needs_no_graph(program, first)

    for module, draft in drafts.items():
        text = draft.text()
        if text != module.text:
            own = [run for run in runs if run.module is module]
            at = own[0].call if own else _graph_use(module) or module.tree.body[0]
            message = "lifted into traced functions over a named store"
            record = _record(own, emitter.result.names)
            yield module, Finding(at, message, [edits.rewrite_module(text)], form="store", record=record)


def _check_needs_no_graph(program: Program, first: Module) -> None:
    """Without a run in sight, only a program that is eager already can be changed safely."""
    if any(program.name(call) == "enable_eager_execution" for _, call in program.nodes(ast.Call)):
        if not program.calls_with(Role.PLACEHOLDER):
            return
    for module in program.modules:
        for node, dotted in module.references:
            new = replacement_of(dotted)
            if (new.kind not in ("pure", "host")) if new else is_graph_only(dotted) and "session" not in dotted:
                raise Refusal(node, "nothing in these paths runs this graph, so its users cannot be lifted with it")


def _record(runs: list[Run], names: dict[Run, str]) -> dict[str, object]:
    listed = [{"line": run.module.original_line(run.call.lineno), "function": names[run]} for run in runs if run in names]
    return {"runs": listed}
