"""An eager variable has its initial value from the start. Initializers stay only where they reset one."""

import ast
from collections.abc import Collection, Mapping

from codemods.analysis.syntax import argument, walk
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.nodes import LOOPS, is_load, own_word, position
from codemods.lift.refusal import Refusal
from codemods.lift.separate.steps import Steps
from codemods.lift.sessions.frequency import is_called_often
from codemods.lift.sessions.runs import FETCHABLE, Run, initializes_a_list
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import Kind

_KERAS_WRITES = ("set_weights", "load_weights", "fit", "train_on_batch")


def only_initializes(steps: Steps, run: Run) -> bool:
    return steps.flow.deep(run.fetch) & FETCHABLE == {Kind.INITIALIZER}


def rewrite_initializers(
    steps: Steps, starts: list[Run], of_new_sessions: Collection[Run], drafts: Mapping[Module, Draft]
) -> bool:
    """Gives whether any stays. `of_new_sessions` start an object's own session, and so reset nothing."""
    for run in starts:
        if run.feed and not _is_fed_in_vain(steps, run.feed):
            raise Refusal(
                run.call, "these variables start from a value that is fed: assign it in a run instead"
            )
    shared = [run for run in starts if run not in of_new_sessions]
    staying = shared if _may_reset(steps, shared) else []
    for run in starts:
        draft, statement = drafts[run.module], run.module.parent(run.call)
        draft.dropped.update(filter(None, [run.session, run.feed]))
        if run in staying:
            _reset(steps, run, draft)
        elif isinstance(statement, ast.Expr):
            draft.deleted.add(statement)
        else:
            draft.dropped.add(run.fetch)
            draft.replace(run.call, "None")
    for module, statement in () if staying else steps.program.nodes(ast.Assign):
        is_initializer = steps.flow.deep(statement.value) & FETCHABLE == {Kind.INITIALIZER}
        if is_initializer and _only_reaches_runs(steps, statement, starts):
            drafts[module].deleted.add(statement)
    return bool(staying)


def _is_fed_in_vain(steps: Steps, feed: ast.expr) -> bool:
    """Whether no variable starts from a tensor that has a name, and making the feed does nothing."""
    makers = (call for _, call in steps.program.calls_with(Role.VARIABLE))
    reads = (read for call in makers for read in steps.staging.tensor_reads(call))
    return isinstance(feed, ast.Dict) and not steps.has_state(feed) and all(map(steps.is_described, reads))


def _only_reaches_runs(steps: Steps, statement: ast.Assign, starts: list[Run]) -> bool:
    fetched = {node for run in starts for node in walk(run.fetch)}
    words = {getattr(target, "id", None) or getattr(target, "attr", None) for target in statement.targets}
    reads = [
        node
        for _, node in steps.program.nodes(ast.Name, ast.Attribute)
        if is_load(node) and Kind.INITIALIZER in steps.flow.deep(node)
        if own_word(node) in words
    ]
    return (
        None not in words
        and fetched.issuperset(reads)
        and not any(map(steps.program.callees, walk(statement)))
    )


def _may_reset(steps: Steps, starts: list[Run]) -> bool:
    """Whether some variable may have changed by the time that it is initialized."""
    program, staging = steps.program, steps.staging
    for run in starts:
        owner = program.owner(run.call)
        makes_them = program.makes_variables(staging.reached_by(owner)) and not isinstance(owner, ast.Module)
        if run.module.enclosing(run.call, *LOOPS) or (is_called_often(program, owner) and not makes_them):
            return True
        for call in program.calls_leading_to(run.call):
            scope = program.owner(call)
            body = getattr(scope, "body", [])
            earlier = [
                node for node in walk(scope) if isinstance(node, ast.Call) and position(node) < position(call)
            ]
            earlier = [node for node in earlier if program.owner(node) is scope and isinstance(body, list)]
            if any(
                _changes_variables(steps, inner, starts)
                for node in earlier
                for inner in staging.reached_by(node)
            ):
                return True
    return False


def _changes_variables(steps: Steps, node: ast.AST, starts: list[Run]) -> bool:
    staging = steps.staging
    if node in staging.run_calls:
        return all(node is not run.call for run in starts) and bool(
            steps.flow.given(walk(node)) & {Kind.EFFECT, Kind.OUTPUT}
        )
    is_keras_write = staging.method_of(node, Kind.KERAS) in _KERAS_WRITES
    is_restore = (
        staging.method_of(node, Kind.SAVER) == "restore" or staging.method_of(node, Kind.VARIABLE) == "load"
    )
    return is_keras_write or is_restore or steps.program.name(node) == "K.set_value"


def _reset(steps: Steps, run: Run, draft: Draft) -> None:
    fetch = run.fetch
    if steps.program.role(fetch) is Role.INITIALIZER and not initializes_a_list(run):
        draft.dropped.add(fetch)
        draft.replace(run.call, draft.store("initialize", fetch), "()")
    elif steps.flow.of(fetch) - {Kind.DATA} == {Kind.INITIALIZER}:
        draft.replace(run.call, fetch, "()")
    else:
        draft.replace(run.call, draft.store("initialize", fetch), "(", fetch, ")")


def rewrite_variable(steps: Steps, draft: Draft, call: ast.Call, is_redrawn: bool) -> None:
    """`tf.Variable` took its name from the open scopes and joined the collections."""
    draft.replace(call.func, draft.store("variable", call))
    value = argument(call, 0, "initial_value")
    if not is_redrawn or value is None or not steps.staging.is_per_step(value):
        return
    staging = steps.staging
    reads = staging.static_reads(value)
    varies = staging.is_random(value) or any(Kind.VARIABLE in steps.flow.deep(read) for read in reads)
    loop = draft.module.enclosing(call, *LOOPS, ast.ListComp, ast.DictComp, ast.FunctionDef)
    is_in_a_loop = (
        loop is not None
        and not isinstance(loop, ast.FunctionDef)
        and bool([r for r in reads if not staging.is_library(r)])
    )
    can_wait = not is_in_a_loop and all(map(steps.changes.is_steady, reads)) and not steps.has_state(value)
    if (
        staging.tensor_reads(value)
        and not all(map(steps.is_described, staging.tensor_reads(value)))
        or (varies and not can_wait)
    ):
        raise Refusal(
            value,
            "this variable is initialized again, from a tensor: use `tf.get_variable` with an initializer",
        )
    if varies:
        draft.replace(value, "lambda: ", value)
        draft.settled.update(walk(value))  # A function of the initial value starts its own seeded streams.
