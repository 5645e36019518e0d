"""Runs the stages on one module, and checks what they wrote."""

import ast
import builtins

from codemods.analysis.module import parse
from codemods.analysis.scopes import Index
from codemods.engine import Finding, Level, Module, edits
from codemods.lift.plain.emit import Emitter
from codemods.lift.plain.model import Decline, Function
from codemods.lift.plain.naming import Names
from codemods.lift.plain.slicing import slice_program
from codemods.lift.plain.source import Source
from codemods.lift.plain.understand.program import screen, understand


def lifted(module: Module) -> Finding:
    """The finding that rewrites `module`. Raises `Decline`, which says what stood in the way."""
    screen(module)
    source = Source(module)
    program = understand(source)
    sliced = slice_program(source, program)
    names = Names(source, program, sliced)
    text = Emitter(source, program, sliced, names).text()
    tree = parse(text)
    if unused := _unused_locals(tree) - _unused_locals(module.tree):
        raise Decline(f"{min(unused)} would be left unused")
    if undefined := _undefined_names(tree) - _undefined_names(module.tree) - set(module.wanted_imports):
        raise Decline(f"{min(undefined)} would be undefined")
    count = len(sliced.slices)
    message = f"the graph becomes {count} traced function{'' if count == 1 else 's'}"
    where = min(program.replaced, key=lambda statement: (isinstance(statement, Function), statement.lineno))
    return Finding(where, message, [edits.rewrite_module(text)], Level.FIX, form="plain")


def _undefined_names(tree: ast.Module) -> set[str]:
    index = Index(tree)
    names = (node for node in index.by_type[ast.Name] if isinstance(node, ast.Name))
    return {name.id for name in names if not index.lookup(name.id, name) and not hasattr(builtins, name.id)}


def _unused_locals(tree: ast.Module) -> set[str]:
    """As a linter counts them. Output that has new ones would fail the user's checks."""
    unused = set()
    for function in (node for node in ast.walk(tree) if isinstance(node, Function)):
        nodes = list(ast.walk(function))
        assigned = {
            t.id for n in nodes if isinstance(n, ast.Assign) for t in n.targets if isinstance(t, ast.Name)
        }
        read = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        declared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
        unused |= {name for name in assigned - read - declared if not name.startswith("_")}
    return unused
