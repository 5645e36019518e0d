"""A list or dict of small operations, of which each run picks one, becomes a list or dict of functions.

    updates = [variables[i].assign(inputs[i]) for i in range(3)]
    sess.run(updates[i], {inputs[i]: value})

This is a rewrite of the source that comes before slicing: each member is traced where it was built.
"""

import ast
from collections.abc import Iterator, Mapping

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.analysis.syntax import walk
from codemods.edit.edits import Piece
from codemods.engine import Module
from codemods.lift.draft import RUNTIME, Draft
from codemods.lift.nodes import is_load, unused_name
from codemods.lift.refusal import Refusal
from codemods.lift.separate.origins import is_path
from codemods.lift.separate.staging import SUMMARIES
from codemods.lift.separate.steps import Steps
from codemods.lift.sessions.runs import Run
from codemods.lift.values.kinds import Box, Kind, boxes

_ONE_BY_ONE = "give each a name, or fetch them all"


def rewrite_families(steps: Steps, runs: list[Run], drafts: Mapping[Module, Draft]) -> bool:
    """Gives whether there was one."""
    picking = [(run, pick) for run in runs if (pick := _pick_of(steps, run))]
    families = {box for _, pick in picking for box in boxes(steps.flow.of(pick.value))}
    members = {box: list(_members(steps, box)) for box in families}
    if not picking or not all(
        _is_self_contained(steps, member) for found in members.values() for member in found
    ):
        return False
    _check_other_uses(steps, families, {pick.value for _, pick in picking})
    for run, pick in picking:
        found = [member for box in boxes(steps.flow.of(pick.value)) for member in members[box]]
        _call(
            steps,
            drafts[run.module],
            run,
            pick,
            [spec for member in found if (spec := _spec_in(steps, member))],
        )
    for member in (member for found in members.values() for member in found):
        _trace(steps, drafts[steps.program.module_of(member)], member)
    return True


def _pick_of(steps: Steps, run: Run) -> ast.Subscript | None:
    pick = run.fetch.elt if isinstance(run.fetch, ast.ListComp) else run.fetch
    if not isinstance(pick, ast.Subscript) or is_path(pick) or isinstance(pick.slice, ast.Slice):
        return None
    values = steps.flow.of(pick.value)
    is_container = bool(boxes(values)) and not values & {Kind.TENSOR, Kind.EFFECT}
    return pick if is_container and steps.staging.is_per_step(pick) and is_path(pick.value) else None


def _members(steps: Steps, box: Box) -> Iterator[ast.expr]:
    """The expressions that fill a container. Any other way of filling it stands for itself."""
    for node in (box.site, *steps.flow.changes(box)):
        statement = steps.program.module_of(node).statement_of(node)
        match node:
            case ast.List([]) | ast.Dict([]):
                pass
            case (
                ast.ListComp(member)
                | ast.DictComp(_, member)
                | ast.Call(ast.Attribute(_, "append"), [member])
            ):
                yield member
            case ast.Subscript() if isinstance(statement, ast.Assign):
                yield statement.value
            case ast.expr():
                yield node


def _spec_in(steps: Steps, member: ast.expr) -> ast.expr | None:
    """The expression that gives a member its placeholder."""
    reads = steps.staging.tensor_reads(member)
    parent = steps.program.module_of(member).parent(reads[0]) if reads else None
    return (
        parent if isinstance(parent, ast.Subscript) and parent.value is reads[0] else next(iter(reads), None)
    )


def _is_self_contained(steps: Steps, member: ast.expr) -> bool:
    """Whether an operation needs nothing but variables and one placeholder."""
    staging, spec = steps.staging, _spec_in(steps, member)
    calls = [node for node in staging.reached_by(member) if isinstance(node, ast.Call)]
    if not staging.is_operation(member) or len(staging.tensor_reads(member)) > 1 or steps.has_state(member):
        return False
    is_collected = any(
        staging.collection_added_to_by(call) in staging.collections_read & {SUMMARIES} for call in calls
    )
    needs_more = any(staging.makes_variables(call) or staging.differentiates(call) for call in calls)
    return (
        not is_collected
        and not needs_more
        and (spec is None or steps.flow.of(spec) - {Kind.DATA} == {Kind.SPEC})
    )


def _check_other_uses(steps: Steps, families: set[Box], picked_from: set[ast.expr]) -> None:
    for module, node in steps.program.nodes(ast.Name, ast.Attribute):
        if node not in picked_from and is_load(node) and families & set(boxes(steps.flow.of(node))):
            around = [outer for outer in module.ancestors(node) if isinstance(outer, ast.Call)]
            if any(
                call in steps.staging.run_calls
                or (call in steps.flow.operations and not steps.program.callees(call))
                for call in around
            ):
                raise Refusal(
                    node, f"runs pick single operations from this, and it is also used whole: {_ONE_BY_ONE}"
                )


def _call(steps: Steps, draft: Draft, run: Run, pick: ast.Subscript, specs: list[ast.expr]) -> None:
    given: list[Piece] = []
    if specs or run.feed:
        key, value = _only_entry(run, pick)
        sources = {box for spec in specs for box in boxes(steps.flow.of(getattr(spec, "value", None)))}
        is_partner = isinstance(key, ast.Subscript) and ast.dump(key.slice) == ast.dump(pick.slice)
        if not is_partner or not value or not set(boxes(steps.flow.of(key.value))) & sources:  # type: ignore[union-attr]
            raise Refusal(
                run.call,
                f"this run picks an operation, and not its placeholder by the same key: {_ONE_BY_ONE}",
            )
        given = [value]
    if isinstance(run.fetch, ast.ListComp):
        loops = run.feed.generators if isinstance(run.feed, ast.DictComp) else run.fetch.generators
        draft.replace(run.call, "[", pick, "(", *given, ")", "".join(map(ast.unparse, loops)), "]")
    else:
        draft.replace(run.call, pick, "(", *given, ")")


def _only_entry(run: Run, pick: ast.Subscript) -> tuple[ast.expr | None, ast.expr | None]:
    match run.fetch, run.feed:
        case ast.Subscript(), ast.Dict([key], [value]):
            return key, value
        case ast.ListComp(_, [ast.comprehension(name, keys, [])]), ast.DictComp(key, value, [loop]):
            # Both go over one dict: the fetch over its keys, and the feed over its items.
            source = ast.unparse(keys).removesuffix(".keys()")
            is_same = ast.unparse(loop.iter) == f"{source}.items()" and not loop.ifs
            if is_same and ast.unparse(getattr(loop.target, "elts", [loop.target])[0]) == ast.unparse(name):
                return key, value
    return None, None


def _trace(steps: Steps, draft: Draft, member: ast.expr) -> None:
    """The lambda keeps the values that the loop's variables have in this turn."""
    module, spec = draft.module, _spec_in(steps, member)
    names = {node.id for node in walk(member) if isinstance(node, ast.Name)}
    name = unused_name(["value"], names)
    outside = [
        node for node in walk(member) if isinstance(node, ast.Name) and (not spec or node not in walk(spec))
    ]
    changing = [
        node.id for node in outside if steps.definitions.stores_of(node) or _is_a_loop_variable(module, node)
    ]
    parameters = ([name] if spec else []) + [f"{word}={word}" for word in dict.fromkeys(changing)]
    body = draft.render(member, {spec: name} if spec else {})
    specs = f", {name}={module.source(spec)}" if spec else ""
    function = f"lambda {', '.join(parameters)}: {body}"
    if any(steps.staging.collection_added_to_by(node) == SUMMARIES for node in walk(member)):
        # A tag is made of the scopes that are open here, which only a block remembers.
        function = f"{draft.imported(f'{RUNTIME}.Block')}({function}{specs})"
    draft.replace(member, f"{draft.imported(f'{RUNTIME}.traced')}({function}{specs})")


def _is_a_loop_variable(module: Module, name: ast.Name) -> bool:
    return any(isinstance(binding.scope, COMPREHENSIONS) for binding in module.bindings(name))
