"""Checks that nothing which stays as it is, here or in another module, reaches into the graph."""

from __future__ import annotations

import ast

from codemods.engine import Module
from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Function
from codemods.lift.plain.source import path_of
from codemods.lift.plain.understand import helpers, instances, sites
from codemods.lift.plain.understand.builder import Builder

_REFLECTION = ("eval", "exec", "vars", "locals", "globals", "getattr", "setattr", "hasattr")


def neighbours_of(module: Module) -> list[Module]:
    """The other modules that are loaded in some process together with this one."""
    return [each for each in module.project.beside(module) if each is not module]


def check(b: Builder) -> None:
    _check_module(b)
    owners = [body.owner for body in b.program.bodies if body.owner and _graph_names(b, body.owner)]
    for owner in owners:
        _check_class(b, owner)
    attributes = {name.removeprefix("self.") for owner in owners for name in _graph_names(b, owner)}
    attributes |= {path.removeprefix("self.") for _, path in b.sessions.places if path.startswith("self.")}
    changed = {
        *b.inlined,
        *b.sessions.changed_functions,
        *(f for f in b.kept if helpers.mentions_tensorflow(b, f)),
    }
    names = _graph_names(b, b.source.tree) | {
        path for scope, path in b.sessions.places if scope is b.source.tree
    }
    for function in changed:
        parent = b.source.parent(function)
        if isinstance(parent, ast.ClassDef):
            (names if function.name == "__init__" else attributes).add(
                parent.name if function.name == "__init__" else function.name
            )
        elif parent is b.source.tree:
            names.add(function.name)
    _check_reflection(b.module, attributes | names, bool(_graph_names(b, b.source.tree)), owners)
    for other in neighbours_of(b.module):
        _check_other(b, other, attributes, owners)
    if taken := [name for name in sorted(names) if b.module.project.is_taken_from(b.module, name)]:
        raise Decline(f"another module uses {taken[0]}")


def _graph_names(b: Builder, scope: ast.AST) -> set[str]:
    frame = b.frame(scope)
    return frame.unsteady | {name for name, value in frame.values.items() if not value.is_plain}


def _check_module(b: Builder) -> None:
    consumed = b.program.consumed
    for function in b.inlined | b.kept:
        left = [node for node in b.source.references(function) if node not in consumed]
        outside = [
            node for node in left if not any(f in b.kept or f in b.inlined for f in b.source.ancestors(node))
        ]
        if function in b.inlined:
            if function in b.kept or outside:
                raise Decline("a helper that builds is also used elsewhere", function)
            b.program.replaced.add(function)
            b.program.consume(function)
        elif helpers.mentions_tensorflow(b, function) and any(b.source.is_called(n) for n in outside):
            raise Decline("a helper that builds is also called by plain code", function)
    for node, name in b.tensorflow_names.items():
        kept = any(each in b.kept for each in b.source.ancestors(node))
        if node not in consumed and not kept and (b.source.is_called(node) or not vocabulary.is_op(name)):
            raise Decline(f"{name} is not followed", node)
    for node in b.source.nodes:
        if node in consumed or not isinstance(node, ast.Name | ast.Attribute):
            continue
        if b.sessions.holds(node):
            raise Decline("a session is used for something other than running", node)
        kept = any(each in b.kept for each in b.source.ancestors(node))
        if isinstance(node, ast.Attribute) and not kept and sites.is_of_an_instance(b, node):
            raise Decline(f"another object's `{node.attr}` is used", node)
    for key in b.feed_keys:
        if key not in consumed:
            raise Decline("a feed is never run", key)
    for node in b.taken_for_plain:
        if node in consumed and sites.is_of_an_instance(b, node):
            raise Decline(f"another object's `{node.attr}` is used before its class is known", node)
    instances.check_passed(b)


def _check_class(b: Builder, owner: ast.ClassDef) -> None:
    bases = {b.module.resolve(base) for base in owner.bases} - {"builtins.object", "threading.Thread"}
    if bases or owner.keywords or owner.decorator_list:
        raise Decline("a class that builds has a base", owner)
    methods = [node for node in owner.body if isinstance(node, Function)]
    for method in methods:
        static = any(
            path_of(decorator) in ("staticmethod", "classmethod") for decorator in method.decorator_list
        )
        if not static and [parameter.arg for parameter in method.args.args[:1]] != ["self"]:
            raise Decline("a method calls its object something other than self", method)
    if "__slots__" in b.source.bound_in(owner):
        raise Decline("a class that builds has slots", owner)
    _check_no_subclass(b.module, owner)


def _check_no_subclass(module: Module, owner: ast.ClassDef) -> None:
    for cls in module.nodes(ast.ClassDef):
        if any(getattr(module.definition(base), "node", None) is owner for base in cls.bases):
            raise Decline("a class that builds has a subclass", owner)


def _check_reflection(module: Module, names: set[str], has_globals: bool, owners: list[ast.ClassDef]) -> None:
    for call in module.nodes(ast.Call):
        builtin = (module.resolve(call.func) or "").removeprefix("builtins.")
        if builtin in ("getattr", "setattr", "hasattr") and len(call.args) > 1:
            name = call.args[1]
            reaches = (
                name.value in names if isinstance(name, ast.Constant) else not module.resolve(call.args[0])
            )
        else:
            reaches = builtin in _REFLECTION and (builtin != "globals" or has_globals)
            reaches = reaches and not (
                builtin == "vars" and call.args and path_of(call.args[0]) in ("args", "FLAGS")
            )
        if reaches:
            raise Decline("names are looked up while the program runs", call)
    if owners and any(node.attr == "__dict__" for node in module.nodes(ast.Attribute)):
        raise Decline("names are looked up while the program runs")


def _check_other(b: Builder, other: Module, attributes: set[str], owners: list[ast.ClassDef]) -> None:
    for attribute in other.nodes(ast.Attribute):
        if attribute.attr in attributes and not path_of(attribute) and not other.resolve(attribute):
            raise Decline(f"{other.name} may use `{attribute.attr}`")
    for owner in owners:
        _check_no_subclass(other, owner)
    if other in b.module.project.loading(b.module):
        _check_reflection(other, attributes, False, [])
