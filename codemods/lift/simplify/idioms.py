"""Writes fetches and feeds that are put together piece by piece as the displays that they amount to.

This is a rewrite of the source that comes before slicing.
"""

import ast
from collections.abc import Mapping

from codemods.analysis.syntax import called_name, children, is_none, is_stored, method_name, walk
from codemods.edit import edits
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.nodes import defaults_of
from codemods.lift.separate.origins import is_path
from codemods.lift.separate.steps import Steps
from codemods.lift.sessions.runs import Run
from codemods.lift.values.kinds import Kind, boxes


def rewrite_idioms(steps: Steps, runs: list[Run], drafts: Mapping[Module, Draft]) -> bool:
    """Gives whether there was one."""
    for module, branch in steps.program.nodes(ast.If):
        _add_optional_fetch(steps, drafts[module], branch)
        _choose_between_fetches(steps, drafts[module], branch, runs)
    for run in runs:
        _choose_outside_the_fetch(steps, drafts[run.module], run.fetch)
        _run_all_at_once(steps, drafts[run.module], run)
    for module, loop in steps.program.nodes(ast.For):
        _feed_state_whole(steps, drafts[module], loop)
    for module, update in steps.program.nodes(ast.AugAssign):
        _spell_out_the_update(steps, drafts[module], update)
    return any(draft.is_changed for draft in drafts.values())


def _add_optional_fetch(steps: Steps, draft: Draft, branch: ast.AST) -> None:
    """`if op is not None: fetches["op"] = op` after `fetches = {...}`, where `op` is known."""
    match branch:
        case ast.If(
            ast.Compare(tested, [ast.IsNot()], [ast.Constant(None)]),
            [ast.Assign([ast.Subscript(ast.Name(name), ast.Constant(str()) as key)], value)],
            [],
        ) if ast.dump(tested) == ast.dump(value):
            block = draft.module.block_of(branch)
            earlier = block[: block.index(branch)][-1:]
        case _:
            return
    match earlier:
        case [ast.Assign([ast.Name(target)], ast.Dict() as display)] if target == name:
            is_given = _is_always_an_operation(steps, value)
            is_absent = _is_always_none(steps, draft.module, value)
            if steps.staging.is_per_step(display) and (is_given or is_absent):
                draft.deleted.add(branch)
                if is_given:
                    draft.add(edits.edit_dict(display, put={str(key.value): draft.module.source(value)}))


def _choose_between_fetches(steps: Steps, draft: Draft, branch: ast.If, runs: list[Run]) -> None:
    """`fetches = [loss]` and `if train: fetches.append(op)` become `[loss, op] if train else [loss]`."""
    module = draft.module
    block = module.block_of(branch)
    match block[: block.index(branch)][-1:]:
        case [ast.Assign([ast.Name(name) as target], ast.List() | ast.Dict() | ast.IfExp() as value)]:
            fetched = (run.fetch for run in runs if isinstance(run.fetch, ast.Name) and run.module is module)
            is_fetched = any(module.bindings(fetch) == module.bindings(target) for fetch in fetched)
        case _:
            return
    is_tested = any(getattr(node, "id", None) == name for node in walk(branch.test))
    if not is_fetched or is_tested or branch in draft.deleted or steps.staging.tensor_reads(branch.test):
        return
    arms = [_extended(value, name, arm) for arm in (branch.body, branch.orelse)]
    if arms[0] and arms[1] and not steps.has_state(value):
        draft.replace(value, ast.unparse(ast.IfExp(branch.test, arms[0], arms[1])))
        draft.deleted.add(branch)


def _extended(display: ast.expr, name: str, statements: list[ast.stmt]) -> ast.expr | None:
    """The display that `name` holds after these statements, if they do nothing but add to it."""
    if isinstance(display, ast.IfExp):
        first, second = (_extended(arm, name, statements) for arm in (display.body, display.orelse))
        return first and second and ast.IfExp(display.test, first, second)
    for statement in statements:
        match display, statement:
            case ast.List(items), ast.Expr(ast.Call(ast.Attribute(ast.Name(filled), "append"), [item])):
                display = ast.List([*items, item])
            case ast.List(items), (
                ast.Expr(ast.Call(ast.Attribute(ast.Name(filled), "extend"), [ast.List(more)]))
                | ast.AugAssign(ast.Name(filled), ast.Add(), ast.List(more))
            ):
                display = ast.List([*items, *more])
            case ast.Dict(keys, items), ast.Assign([ast.Subscript(ast.Name(filled), key)], item):
                display = ast.Dict([*keys, key], [*items, item])
            case _:
                return None
        if filled != name:
            return None
    return display


def _choose_outside_the_fetch(steps: Steps, draft: Draft, fetch: ast.expr) -> None:
    """`[loss, op if train else idle]` becomes `[loss, op] if train else [loss, idle]`."""
    pending = [fetch]
    for node in pending:
        if isinstance(node, ast.IfExp) and node is not fetch and Kind.EFFECT in steps.flow.deep(node):
            first, second = (_joined(fetch, node, arm) for arm in (node.body, node.orelse))
            draft.replace(fetch, ast.unparse(ast.IfExp(node.test, first, second)))
            return
        if isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.BinOp):
            pending += [child for child in children(node) if isinstance(child, ast.expr)]


def _joined(node: ast.expr, choice: ast.IfExp, arm: ast.expr) -> ast.expr:
    """A fetch with one arm in the place of a choice, and with lists that are added as one list."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return type(node)([_joined(item, choice, arm) for item in items])
        case ast.Dict(keys, items):
            return ast.Dict(keys, [_joined(item, choice, arm) for item in items])
        case ast.BinOp(left, operator, right):
            left, right = _joined(left, choice, arm), _joined(right, choice, arm)
            if isinstance(left, ast.List) and isinstance(right, ast.List):
                return ast.List([*left.elts, *right.elts])
            return ast.BinOp(left, operator, right)
    return arm if node is choice else node


def _run_all_at_once(steps: Steps, draft: Draft, run: Run) -> None:
    """`for op in ops: sess.run(op)`, for assignments that one loop has made: a step keeps their order."""
    statement = run.module.parent(run.call)
    match statement and run.module.parent(statement), run.fetch:
        case ast.For(ast.Name(name), ops, [ast.Expr()], []) as loop, ast.Name(fetched) if fetched == name:
            lists = boxes(steps.flow.of(ops))
        case _:
            return
    if run.feed or len(lists) != 1 or not is_path(ops) or run.fetch not in run.call.args:
        return
    makers = [getattr(lists[0].site, "elt", None), *steps.flow.changes(lists[0])]
    made = [maker.args[0] if method_name(maker) == "append" else maker for maker in makers if maker]  # type: ignore[union-attr]
    if (
        len(made) == 1
        and not getattr(lists[0].site, "elts", ())
        and called_name(made[0]).startswith("assign")
    ):
        draft.before[loop].append([draft.render(run.call, {run.fetch: run.module.source(ops)})])
        draft.deleted.add(loop)


def _is_always_none(steps: Steps, module: Module, read: ast.expr) -> bool:
    """None itself, or a parameter with that default which no call gives."""
    bindings = module.bindings(read) if isinstance(read, ast.Name) else []
    if len(bindings) != 1 or not isinstance(bindings[0].scope, ast.FunctionDef):
        return is_none(read)
    parameter, function = bindings[0].node, bindings[0].scope
    default = next((value for own, value in defaults_of(function.args).items() if own is parameter), None)
    is_given = any(parameter in taken for taken in steps.flow.parameters_given.values())
    return default is not None and is_none(default) and not is_given and function in steps.program.call_sites


def _is_always_an_operation(steps: Steps, read: ast.expr) -> bool:
    if not isinstance(read, ast.Attribute) or not is_path(read):
        return False
    values = [
        getattr(module.parent(node), "value", None)
        for module, node in steps.program.nodes(ast.Attribute, ast.Name)
        if is_stored(node) and read.attr in (getattr(node, "attr", None), getattr(node, "id", None))
    ]
    return bool(values) and all(
        isinstance(value, ast.Call) and value in steps.flow.operations for value in values
    )


def _spell_out_the_update(steps: Steps, draft: Draft, update: ast.AugAssign) -> None:
    """`h += 1`, where `h` is a placeholder: a step reads an argument there, and assigns a local."""
    if not steps.staging.is_operation(update) or steps.staging.is_in_helper(update):
        return
    unit = steps.definitions.units_of(steps.definitions.scope_of(update))[0]
    if any(
        steps.origins.is_placeholder(origin.definition) for origin in steps.origins.of(unit, update.target)
    ):
        value = ast.unparse(ast.BinOp(update.target, update.op, update.value))
        draft.replace(update, f"{ast.unparse(update.target)} = {value}")


def _feed_state_whole(steps: Steps, draft: Draft, loop: ast.AST) -> None:
    """`for i, (c, h) in enumerate(initial): feed[c] = state[i].c; feed[h] = state[i].h`."""
    match loop:
        case ast.For(
            ast.Tuple([ast.Name(index), ast.Tuple([ast.Name(c), ast.Name(h)])]),
            ast.Call(ast.Name("enumerate"), [initial], []),
            [ast.Assign([ast.Subscript(ast.Name(feed))], ast.Attribute(ast.Subscript(state))), _] as body,
            [],
        ) if is_path(initial) and is_path(state) and steps.staging.is_per_step(initial):
            whole = ast.unparse(state)
            wanted = {f"{feed}[{c}] = {whole}[{index}].c", f"{feed}[{h}] = {whole}[{index}].h"}
            if set(map(ast.unparse, body)) == wanted:
                draft.before[loop].append([f"{feed}[{ast.unparse(initial)}] = {whole}"])
                draft.deleted.add(loop)
