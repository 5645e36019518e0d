"""Finds the specs that building code reads, and makes them its parameters."""

import ast
from collections.abc import Iterator, Sequence

from codemods.engine import Module
from codemods.graph.store.draft import Draft, Piece
from codemods.graph.store.heap import boxes
from codemods.graph.store.program import Program
from codemods.graph.store.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    LOOPS,
    bound_before,
    is_inside,
    owner_of,
    parameters,
    path_of,
    position,
    prefixes,
    unused_name,
    words_of,
)
from codemods.graph.store.values import INPUTS

Path = tuple[str, ...]
_CONDITIONAL = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, *LOOPS, *COMPREHENSIONS, *FUNCTIONS)


def take_inputs(
    program: Program, draft: Draft, code: Sequence[ast.AST], skipped: Sequence[ast.AST] = ()
) -> dict[Path, str]:
    """Make the code read tensors where it reads specs. Gives the parameter for each path that becomes one."""
    module = draft.module
    reads = [read for node in code for read in _spec_reads(program, draft, node, skipped)]
    touched = (
        [each for each in program.run_by(code) if not any(each in ast.walk(s) for s in skipped)]
        if reads
        else []
    )
    stored = {
        each.attr for each in touched if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)
    }
    changed = set(touched)
    taken = {each.id for node in code for each in ast.walk(node) if isinstance(each, ast.Name)}

    def is_available(read: ast.expr) -> bool:
        """Whether the spec can be fetched before the code starts."""
        path, root = path_of(read), prefixes(read)[0]
        if path is None or not isinstance(root, ast.Name) or stored & {step[1:] for step in path[1:]}:
            return False
        if any(
            program.flow.heap.mutations.get(box, set()) & changed for box in boxes(program.flow.deep(read))
        ):
            return False
        own = [
            each
            for each in module.bindings(root)
            if _is_within(each.node, code) and not _is_within(each.node, skipped)
        ]
        if len(path) == 1 and _is_bound_at(module, root, code[0], skipped):
            return all(each.scope is owner_of(module, code[0]) for each in own)
        return not own and not any(
            isinstance(each, _CONDITIONAL) for each in _ancestors_in(module, read, code)
        )

    found: dict[Path, str] = {}
    for read in filter(is_available, reads):
        path, words = path_of(read) or (), words_of(read)
        wishes = [words[-1], "_".join(words[-2:]), f"{words[-1]}_input"] if words else []
        wishes = [
            each
            for each in wishes
            if not each.startswith(("input", "output")) or len(words) < 2 or each != words[-1]
        ]
        found.setdefault(path, path[0] if len(path) == 1 else unused_name(wishes, {*taken, *found.values()}))
    for read in reads:
        if (path := path_of(read) or ()) in found and not _is_rebound(module, read, code, skipped, len(path)):
            if len(path) > 1:
                draft.replace(read, found[path])
        elif not (isinstance(read, ast.Name) and _is_assigned_earlier(module, read, code, skipped)):
            draft.replace(read, draft.store("tensor_for", read), "(", read, ")")
    return found


def traced_expression(program: Program, draft: Draft, expression: ast.expr) -> Piece:
    """`store.trace(lambda x: expression, spec)`."""
    inputs = take_inputs(program, draft, [expression])
    name_super(draft, [expression])
    draft.traced.add(expression)
    head = f"lambda {', '.join(inputs.values())}: " if inputs else "lambda: "
    arguments: list[list[Piece]] = [[head, expression]]
    arguments += [["".join(path)] for path in inputs]
    return draft.call(expression, [draft.store("trace", expression)], arguments, expression.col_offset)


def name_super(draft: Draft, code: Sequence[ast.AST]) -> None:
    """`super()` finds its object in the first parameter, which a builder does not have."""
    module = draft.module
    for call in (each for node in code for each in ast.walk(node)):
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "super" and not call.args:
            method, cls = module.enclosing(call, ast.FunctionDef), module.enclosing(call, ast.ClassDef)
            if method and cls and not _is_within(method, code):
                draft.replace(call, f"super({cls.name}, {parameters(method)[0].arg})")


def _spec_reads(
    program: Program, draft: Draft, node: ast.AST, skipped: Sequence[ast.AST]
) -> Iterator[ast.expr]:
    """The outermost expressions that give specs, or containers of them."""
    if node in skipped or node in draft.dropped or node in draft.deleted or isinstance(node, ast.FunctionDef):
        return
    flow = program.flow
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    if isinstance(node, ast.expr) and is_read and flow.deep(node) & INPUTS:
        if path_of(node) or isinstance(node, ast.Attribute):
            parent = draft.module.parent(node)
            changes = set().union(*(flow.heap.mutations.get(box, ()) for box in boxes(flow.of(node))))
            if not (
                parent in changes
                or draft.module.parent(parent or node) in changes
                and isinstance(parent, ast.Attribute)
            ):
                yield node
            return
        if isinstance(node, ast.Call) and (
            program.callees(node)
            or program.role(node) is None
            and not program.libraries(node)
            and not any(boxes(flow.of(getattr(node.func, "value", None))))
        ):
            yield node
    for child in ast.iter_child_nodes(node):
        yield from _spec_reads(program, draft, child, skipped)


def _is_within(node: ast.AST, code: Sequence[ast.AST]) -> bool:
    return any(is_inside(node, each) for each in code)


def _ancestors_in(module: Module, node: ast.AST, code: Sequence[ast.AST]) -> list[ast.AST]:
    return [each for each in module.ancestors(node) if hasattr(each, "lineno") and _is_within(each, code)]


def _is_bound_at(module: Module, name: ast.Name, start: ast.AST, skipped: Sequence[ast.AST]) -> bool:
    bindings = module.bindings(name)
    if any(
        isinstance(each.node, ast.arg) and not is_inside(each.node, start) or _is_within(each.node, skipped)
        for each in bindings
    ):
        return True
    return (
        bool(bindings)
        and bindings[0].scope is owner_of(module, start)
        and name.id in bound_before(module, module.statement_of(start))
    )


def _is_rebound(
    module: Module, read: ast.expr, code: Sequence[ast.AST], skipped: Sequence[ast.AST], length: int
) -> bool:
    """Whether a path starts from another variable here than the parameter was taken from."""
    root = prefixes(read)[0]
    assert isinstance(root, ast.Name)
    return length > 1 and any(
        _is_within(b.node, code) and not _is_within(b.node, skipped) for b in module.bindings(root)
    )


def _is_assigned_earlier(
    module: Module, name: ast.Name, code: Sequence[ast.AST], skipped: Sequence[ast.AST]
) -> bool:
    """What the code has itself assigned is a tensor already."""
    bindings = module.bindings(name)
    return (
        bool(bindings)
        and all(_is_within(b.node, code) and not _is_within(b.node, skipped) for b in bindings)
        or (
            not any(_is_within(b.node, skipped) for b in bindings)
            and name.id in bound_before(module, module.statement_of(name), since=position(code[0]))
        )
    )
