"""Takes out the `with` and `if` statements that have nothing left in them."""

from __future__ import annotations

import ast

from codemods.analysis.syntax import walk
from codemods.edit import layout
from codemods.lift.emit.bodies import commented
from codemods.lift.emit.spelling import Speller
from codemods.lift.nodes import blocks_of, is_elif, statements_in
from codemods.lift.simplify.graph_names import numbers_a_tag


def remove_what_is_empty(speller: Speller) -> None:
    """Takes out `control_dependencies`, whose order the steps now have, and blocks around nothing."""
    program, steps = speller.program, speller.steps
    moving = {node for step in steps.moving for node in walk(step.node)}
    for module, statement in reversed(list(program.nodes(ast.With, ast.If))):
        draft = speller.drafts[module]
        if (
            statement not in moving
            and not speller.staging.is_in_helper(statement)
            and isinstance(statement, ast.With)
        ):
            contexts = [item.context_expr for item in statement.items]
            draft.drop_contexts(statement, list(filter(steps.is_wait, contexts)))
    for module in program.modules:
        draft = speller.drafts[module]
        compound: list[ast.With | ast.If] = [*module.nodes(ast.With), *module.nodes(ast.If)]
        for statement in sorted(compound, key=lambda node: -node.lineno):
            if statement not in moving and _is_emptied(speller, statement) and _is_idle(speller, statement):
                own = module.text[slice(*module.span(statement))]
                kept = [inner for inner in statements_in(statement) if inner in draft.moved]
                moved = [
                    line
                    for inner in kept
                    for line in layout.comments_in(
                        "\n".join(commented(speller, inner, [module.source(inner)]))
                    )
                ]
                speller.put(
                    [line for line in layout.comments_in(own) if line not in moved], statement, is_before=True
                )
                above = commented(speller, statement, [])
                draft.before[statement][:0] = [
                    [line] for line in above if line not in layout.comments_in(own) and line not in moved
                ]
                draft.moved.add(statement)


def _is_emptied(speller: Speller, statement: ast.stmt) -> bool:
    draft = speller.draft_of(statement)

    def vanishes(inner: ast.stmt) -> bool:
        if any(
            line and not str(line[0]).startswith("#")
            for line in (*draft.before.get(inner, ()), *draft.after.get(inner, ()))
        ):
            return False
        if inner in draft.unwrapped or is_elif(draft.module, inner):
            return _is_emptied(speller, inner)
        return inner in draft.moved or inner in draft.deleted

    return all(vanishes(inner) for block in blocks_of(statement) for inner in block)


def _is_idle(speller: Speller, statement: ast.With | ast.If) -> bool:
    """Whether the head of a block does nothing that later code could notice."""
    module = speller.program.module_of(statement)
    if isinstance(statement, ast.If):
        tests = [inner.test for inner in walk(statement) if isinstance(inner, ast.If)]
        return not is_elif(module, statement) and not any(map(speller.steps.has_state, tests))
    heads = [
        ast.dump(item.context_expr)
        for other in module.nodes(ast.With)
        for item in other.items
        if other.lineno > statement.lineno
    ]
    return all(
        not item.optional_vars
        and (speller.program.name(item.context_expr) or "").endswith(("_scope", "device"))
        and not speller.steps.has_state(item.context_expr)
        and ast.dump(item.context_expr) not in heads
        and not numbers_a_tag(speller.program, item.context_expr)
        for item in statement.items
    )
