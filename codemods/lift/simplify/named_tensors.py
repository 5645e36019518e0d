"""Rewrites of the source that come before slicing, after which a tensor is known by its name in Python."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from codemods.analysis.syntax import argument, text_of, walk
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.nodes import last_word, position, unused_name
from codemods.lift.refusal import Refusal
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import SYMBOLIC, Kind
from codemods.lift.values.program import Program, sessions_in


def name_tensors(program: Program, drafts: Mapping[Module, Draft]) -> None:
    for draft in drafts.values():
        _literal_names(program, draft)
        _computed_defaults(program, draft)
        _placeholders_in_operations(program, draft)
        _feeds_beside_tensors(program, draft)
        _averaged_tensors(program, draft)


def _literal_names(program: Program, draft: Draft) -> None:
    """`"out:0"` becomes `y`, where the same function has `y = tf.identity(..., name="out")`."""
    module = draft.module
    uses = list(_uses_of_names(program, module))
    named = _named_tensors(program) if uses else {}
    for use, text in uses:
        found = named.get(text.removesuffix(":0"), [])
        target = found[0] if len(found) == 1 else None
        if isinstance(target, ast.Name) and program.module_of(target) is module:
            bindings = module.bindings(target)
            if len(bindings) == 1 and module.index.lookup(target.id, use) == bindings:
                draft.replace(use, target.id)


def _uses_of_names(program: Program, module: Module) -> Iterator[tuple[ast.expr, str]]:
    for call in module.nodes(ast.Call):
        if not isinstance(call.func, ast.Attribute) or not call.args:
            continue
        receivers = program.flow.of(call.func.value)
        if Kind.GRAPH in receivers and call.func.attr in ("get_tensor_by_name", "get_operation_by_name"):
            yield from [(call, text)] if (text := text_of(call.args[0])) else []
        elif call.func.attr == "run" and sessions_in(receivers):
            fetches = getattr(call.args[0], "elts", call.args[:1])
            keys = getattr(argument(call, 1, "feed_dict"), "keys", [])
            yield from ((node, text) for node in (*fetches, *keys) if (text := text_of(node)))


def _named_tensors(program: Program) -> dict[str, list[ast.expr | None]]:
    """For each name that the source gives an operation, what holds its result. None if that is not sure."""
    found: dict[str, list[ast.expr | None]] = defaultdict(list)
    for module, keyword in program.nodes(ast.keyword):
        call, name = module.parent(keyword), text_of(keyword.value)
        if keyword.arg != "name" or not name or not isinstance(call, ast.Call):
            continue
        statement, prefix = module.parent(call), _scope_prefix(program, module, call)
        is_one_operation = program.role(call) in (
            Role.OPERATION,
            Role.PLACEHOLDER,
        ) and not program.makes_variables([call])
        is_step = getattr(call.func, "attr", "") in ("minimize", "apply_gradients")
        is_kept = isinstance(statement, ast.Assign) and (is_one_operation or is_step) and prefix is not None
        found[f"{prefix or ''}{name}"].append(statement.targets[0] if is_kept else None)  # type: ignore[union-attr]
    return found


def _scope_prefix(program: Program, module: Module, node: ast.AST) -> str | None:
    prefix = ""
    for outer in module.ancestors(node):
        for item in reversed(getattr(outer, "items", ())):
            if (program.name(item.context_expr) or "").endswith("_scope"):
                name = text_of(next(iter(item.context_expr.args), None))
                if name is None:
                    return None
                prefix = f"{name}/{prefix}"
    return prefix


def _computed_defaults(program: Program, draft: Draft) -> None:
    """A placeholder whose default is a tensor is an operation like any other, and those can be fed too."""
    for call in draft.module.nodes(ast.Call):
        if call in program.flow.inline_placeholders and program.name(call) == "placeholder_with_default":
            default, shape = argument(call, 0, "input"), argument(call, 1, "shape")
            root = next(node for node in walk(call.func) if isinstance(node, ast.Name))
            if default and shape and draft.module.resolve(root) == "tensorflow":
                draft.replace(
                    call, root, ".raw_ops.PlaceholderWithDefault(input=", default, ", shape=", shape, ")"
                )


def _placeholders_in_operations(program: Program, draft: Draft) -> None:
    """`x = tf.placeholder(...) / 255` becomes two statements. It is the quotient that a run can feed."""
    module, taken = draft.module, set(draft.module.index.bindings)
    for statement in module.nodes(ast.Assign):
        match statement:
            case ast.Assign([target], ast.BinOp(call) | ast.Call(ast.Attribute(), [call, *_])) if (
                call in program.flow.inline_placeholders and program.name(call) == "placeholder"
            ):
                taken.add(name := unused_name([f"{last_word(target)}_input"], taken))
                draft.before[statement].append([f"{name} = {module.source(call)}"])
                draft.replace(call, name)


def _feeds_beside_tensors(program: Program, draft: Draft) -> None:
    """`fetches, feed = [loss], {x: batch}` becomes two statements: only the first belongs to the graph."""
    module, flow = draft.module, program.flow
    for statement in module.nodes(ast.Assign):
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values) and any(
                isinstance(value, ast.Dict) and flow.keys(flow.of(value)) & SYMBOLIC for value in values
            ):
                for at, target in enumerate(targets):
                    later = (node for value in values[at + 1 :] for node in walk(value))
                    if ast.unparse(target) in map(ast.unparse, later):
                        raise Refusal(
                            statement, "this assigns a feed beside other values: give it its own line"
                        )
                    draft.before[statement].append([f"{module.source(target)} = {module.source(values[at])}"])
                draft.deleted.add(statement)


def _averaged_tensors(program: Program, draft: Draft) -> None:
    """A moving average knew a tensor by its identity, which ends with the step. So each gets a key."""
    module = draft.module
    if program.calls_with(Role.SAVER):
        return  # The averages' variables were named after operations.
    calls = [call for call in module.nodes(ast.Call) if _is_of_an_average(program, call)]
    for call in calls:
        tensors = getattr(call.args[0], "elts", []) if call.func.attr == "apply" else []  # type: ignore[attr-defined]
        if not tensors or not all(isinstance(node, ast.Name | ast.Attribute) for node in tensors):
            continue
        if not all(program.flow.of(node) & (SYMBOLIC - {Kind.VARIABLE}) for node in tensors):
            continue
        keys: dict[str, str] = {}
        for node in tensors:
            keys[ast.unparse(node)] = unused_name([re.sub(r"\W", "_", last_word(node))], keys.values())
        draft.replace(call.args[0], "{", ", ".join(f'"{key}": {text}' for text, key in keys.items()), "}")
        for other in calls:
            is_same = ast.dump(other.func.value) == ast.dump(call.func.value)  # type: ignore[attr-defined]
            key = keys.get(ast.unparse(other.args[0]))
            if is_same and key and not _is_assigned_between(module, other.args[0], call, other):
                draft.replace(other.args[0], f'"{key}"')


def _is_of_an_average(program: Program, call: ast.Call) -> bool:
    match call:
        case ast.Call(ast.Attribute(owner, "apply" | "average"), [_]):
            return Kind.BUILDER in program.flow.of(owner)
    return False


def _is_assigned_between(module: Module, name: ast.expr, first: ast.Call, second: ast.Call) -> bool:
    bindings = module.bindings(name) if isinstance(name, ast.Name) else []
    statement = module.statement_of(second)
    stores = [binding.node for binding in bindings if module.statement_of(binding.node) is not statement]
    return any(position(first) < position(store) < position(second) for store in stores)
