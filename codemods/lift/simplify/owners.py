"""Spells each tensor of another object or module as a plain attribute of a name."""

import ast
from collections.abc import Callable, Mapping

from codemods.analysis.classes import self_name
from codemods.analysis.refs import calls_spelled
from codemods.analysis.scopes import bound_name
from codemods.analysis.syntax import argument, text_of, walk
from codemods.engine import Module
from codemods.lift.draft import Draft
from codemods.lift.nodes import blocks_of, decorated, is_load, last_word, unused_name
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import Definition
from codemods.lift.separate.origins import is_path
from codemods.lift.separate.steps import Steps
from codemods.lift.values.kinds import Instance, boxes
from codemods.lift.values.program import grouped


def name_owners(steps: Steps, drafts: Mapping[Module, Draft]) -> bool:
    """Gives whether there was such a tensor."""
    _skip_getters(steps, drafts)
    for rewrite in (_name_picked_objects, _read_from_the_module):
        if not any(draft.is_changed for draft in drafts.values()):
            for draft in drafts.values():
                rewrite(steps, draft)
    return any(draft.is_changed for draft in drafts.values())


def _skip_getters(steps: Steps, drafts: Mapping[Module, Draft]) -> None:
    """`model.cost`, a property that only returns `self._cost`, becomes `model._cost`."""
    program, staging = steps.program, steps.staging
    skipped = set()
    asked_for = {
        text_of(argument(call, 1)) for _, call in calls_spelled(program.modules, "getattr", "hasattr")
    }
    for module, read in program.nodes(ast.Attribute):
        getters = program.callees(read)
        behind = {_returned_attribute(getter) for getter in getters}
        is_plain = all(isinstance(owner, Instance) for owner in steps.flow.of(read.value))
        if len(behind) != 1 or None in behind or not is_plain or not staging.is_in_graph(read):
            continue
        if read.attr not in asked_for and not any(map(staging.is_of_a_tensor_object, getters)):
            drafts[module].replace(read, read.value, f".{behind.pop()}")
            skipped.add(read)
    for getter in {getter for read in skipped for getter in program.callees(read)}:
        is_unused = skipped.issuperset(program.call_sites[getter])
        if is_unused and isinstance(getter, ast.FunctionDef) and staging.returns_tensors(getter):
            drafts[program.module_of(getter)].deleted.add(getter)


def _returned_attribute(getter: ast.AST) -> str | None:
    if not isinstance(getter, ast.FunctionDef) or not decorated(getter, "property"):
        return None
    match getter.body[bool(ast.get_docstring(getter)) :], getter.decorator_list:
        case [ast.Return(ast.Attribute(ast.Name(owner), name))], [_] if owner == self_name(getter):
            return None if name.startswith("__") else name
    return None


def _name_picked_objects(steps: Steps, draft: Draft) -> None:
    """`agents[i].loss` becomes `agents_i.loss`, after `agents_i = agents[i]`."""
    module = draft.module
    picks = [
        read.value
        for read in module.nodes(ast.Attribute)
        if isinstance(read.value, ast.Subscript) and is_path(read.value.value) and _is_a_key(read.value.slice)
        if steps.staging.is_in_graph(read) and not steps.staging.is_in_graph(read.value)
        if steps.definitions.units_held_by(read.value) and not steps.staging.is_in_helper(read)
    ]
    names: dict[object, str] = {}
    for statement, own in grouped(picks, module.statement_of).items():
        assert isinstance(statement, ast.stmt)
        if blocks_of(statement) or any(steps.is_deferred(pick, statement) for pick in own):
            continue
        for pick in own:
            text, listing = ast.unparse(pick), _fixed_list(steps, pick)
            # A function of several objects would be traced again whenever their names are assigned.
            if not listing and len(set(map(ast.unparse, own))) > 1:
                continue
            key = text, _values_of(steps, pick)
            if key not in names:
                wish = f"{last_word(pick.value)}_{last_word(pick.slice) or getattr(pick.slice, 'value', '')}"
                names[key] = unused_name([wish, "picked"], module.index.bindings, names.values())
            lines = draft.after[listing] if listing else draft.before[statement]
            if (line := [f"{names[key]} = {text}"]) not in lines:
                lines.append(line)
            draft.replace(pick, names[key])


def _values_of(steps: Steps, pick: ast.expr) -> tuple[Definition, ...]:
    """Two picks that are spelled alike and have these in common give the same object."""
    definitions = steps.definitions
    unit = definitions.units_of(definitions.scope_of(pick))[0]
    return tuple(found for node in walk(pick) for found in definitions.reaching(unit, node)[1])


def _is_a_key(index: ast.expr) -> bool:
    return isinstance(index, ast.Constant) or is_path(index)


def _fixed_list(steps: Steps, pick: ast.Subscript) -> ast.stmt | None:
    """The assignment after which a constant key always picks the same object."""
    module, listed = steps.program.module_of(pick), pick.value
    bindings = module.bindings(listed) if isinstance(listed, ast.Name) else []
    if len(bindings) != 1 or not isinstance(pick.slice, ast.Constant):
        return None
    statement, found = module.parent(bindings[0].node), boxes(steps.flow.of(listed))
    if not isinstance(statement, ast.Assign) or [box.site for box in found] != [statement.value]:
        return None
    is_there = pick.slice.value in range(len(getattr(statement.value, "elts", ())))
    is_bound_here = bindings[0].scope is steps.definitions.scope_of(statement)
    return statement if is_there and is_bound_here and not steps.flow.changes(found[0]) else None


def _read_from_the_module(steps: Steps, draft: Draft) -> None:
    """`loss`, after `from model import loss`, becomes `model.loss`: the module gets a function for it."""
    module, staging = draft.module, steps.staging
    for statement in module.nodes(ast.ImportFrom):
        source = module.project.find(statement.module or "", module, statement.level)
        if not source or not statement.module:
            continue
        in_graph = [alias for alias in statement.names if _holds(source, alias.name, staging.is_in_graph)]
        reads = {
            name: alias
            for name in module.nodes(ast.Name)
            if is_load(name) and staging.is_in_graph(name)
            for alias in statement.names
            if _is_imported_by(module, name, alias, source)
        }
        tensors = [alias for alias in in_graph if _holds(source, alias.name, staging.is_per_step)]
        if not tensors and not any(map(staging.is_per_step, reads)):
            continue
        for alias in in_graph:
            name = bound_name(alias)
            if len(module.index.lookup(name, alias)) > 1 or module.project.is_taken_from(module, name):
                raise Refusal(
                    alias, f"`{name}` is assigned here, or imported from here: use it by its module"
                )
        owner = _import_whole(draft, statement) if reads else ""
        for read, alias in reads.items():
            draft.replace(read, f"{owner}.{read.id if alias.name == '*' else alias.name}")
        draft.drop_imports(statement, in_graph)


def _import_whole(draft: Draft, statement: ast.ImportFrom) -> str:
    """Gives the name under which the module is imported now."""
    module = draft.module
    package, _, last = (statement.module or "").rpartition(".")
    taken = {*module.index.bindings, *(name.id for name in module.nodes(ast.Name))}
    owner = unused_name([last, f"{last}_module"], taken)
    aliased = [ast.alias(last, None if owner == last else owner)]
    whole = (
        ast.ImportFrom(package, aliased, statement.level)
        if package or statement.level
        else ast.Import(aliased)
    )
    draft.before[statement].append([ast.unparse(whole)])
    return owner


def _is_imported_by(module: Module, name: ast.Name, alias: ast.alias, source: Module) -> bool:
    binders = [binding.node for binding in module.bindings(name)]
    if alias.name != "*":
        return binders == [alias]
    definition = module.definition(name)
    is_the_source = definition.module is source if definition else len(module.star_imports) == 1
    return not binders and is_the_source and name.id in source.index.bindings


def _holds(source: Module, name: str, test: Callable[[ast.AST], bool]) -> bool:
    return any(test(binding.node) for binding in source.index.bindings.get(name, {}).get(source.tree, ()))
