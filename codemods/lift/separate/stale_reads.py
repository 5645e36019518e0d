"""Refuses the code that would read, at every step, a Python value that has changed since it was built.

A step's own reads are copied where it stood. A helper stays as it is, so nothing can be copied for it.
"""

import ast
from collections.abc import Iterator
from functools import cached_property

from codemods.analysis.syntax import last_name, text_of, walk
from codemods.lift.nodes import is_load, own_word, position, user_of
from codemods.lift.refusal import Refusal
from codemods.lift.separate.changes import Access
from codemods.lift.separate.steps import Step, Steps

# What they are given ran at every step in a graph too.
_CALL_PYTHON = ("py_func", "py_function", "numpy_function")


class StaleReads:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.changes = steps.changes
        self.staging = steps.staging
        self.program = steps.program

    def refusals(self, step: Step) -> Iterator[Refusal]:
        own = set(self.steps.own_nodes(step))
        within = set(walk(step.node))
        helpers = [node for node in self.steps.helper_nodes(step) if node not in within]
        for name in (node for node in (*self.steps.own_nodes(step), *helpers) if isinstance(node, ast.Name)):
            if refusal := self._refusal(name, step, is_copied=name in own):
                yield refusal
        for call in self.steps.once_only(step):
            if call in self.changes.in_place and self.steps.is_fresh(self.changes.in_place[call]):
                yield Refusal(
                    call, "this would shuffle anew at every step: shuffle beforehand, and pass the result in"
                )

    def changes_made_by(self, step: Step, path: ast.expr) -> bool:
        """Whether a step or its helpers fill the container that it reads, so that a copy will not do."""
        code = {*self.steps.own_nodes(step), *self.steps.helper_nodes(step)}
        reads = [read for read in self.changes.reads(path) if read.is_of_an_item]
        return any(change.node in code for read in reads for change in self.changes.to(read))

    def _refusal(self, name: ast.Name, step: Step, is_copied: bool) -> Refusal | None:
        module = self.program.module_of(name)
        if not is_load(name) and not isinstance(module.parent(name), ast.AugAssign):
            return None
        if name in self._run_as_before or self.staging.is_in_graph(name):
            return None
        reads = self._reads(name)
        if is_copied:
            is_filled = self.changes_made_by(step, name) and not self._is_handed_to_a_helper(reads)
            reads = [read for read in reads if read.is_of_an_item and is_filled]
        elif self._is_local(name) and all(read.is_of_an_item for read in reads[1:]):
            # Its container comes from a read that is checked itself, or from the step, which copies it.
            reads = reads if self.changes_made_by(step, name) else []
        for read in reads:
            if read.node is read.owner and self.staging.is_an_iterator(read.node) and self._is_used_up(read):
                return Refusal(
                    read.node, f"`{ast.unparse(read.node)}` can be gone through only once: make it a list"
                )
            for change in self.changes.after(read, step.statement):
                if not self._is_harmless(change):
                    return self._stale(read, change)
        return None

    def _reads(self, name: ast.Name) -> list[Access]:
        """Those of a path that can give what other code has put there."""
        module = self.program.module_of(name)
        reads = self.changes.reads(name)
        end = reads[-1].node
        parent = module.parent(end)
        if self.staging.is_in_graph(end) or self._only_asks_for_reuse(end):
            return []
        if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is end:
            if isinstance(module.parent(parent), ast.AugAssign) and not is_load(parent):
                reads = [*reads[:-1], *self.changes.reads(parent)[-2:]]
            elif not is_load(parent) or self._is_only_filled(parent):
                reads = reads[:-1]
        stored = [index for index, read in enumerate(reads[:-1]) if self._was_just_stored(read.node)]
        return reads[max(stored, default=-1) + 1 :]

    def _is_only_filled(self, method: ast.AST) -> bool:
        """As by `weights.append(w)`, which happens once."""
        module = self.program.module_of(method)
        return module.parent(method) in self.changes.in_place and isinstance(
            module.statement_of(method), ast.Expr
        )

    def _was_just_stored(self, read: ast.AST) -> bool:
        """Whether its own function has assigned an attribute or item on the way to this read."""
        if not isinstance(read, ast.Attribute | ast.Subscript) or ast.unparse(read) not in self._stored:
            return False
        module, text = self.program.module_of(read), ast.unparse(read)
        scope = self.program.owner(read)
        around = [outer for outer in module.ancestors(read) if isinstance(outer, ast.stmt)]
        blocks = [module.block_of(outer) for outer in around if self.program.owner(outer) is scope]
        earlier = (
            inner
            for block in blocks
            for statement in block
            if statement not in around and position(statement) < position(read)
            for inner in (statement.body if isinstance(statement, ast.With) else [statement])
        )
        return any(
            isinstance(statement, ast.Assign)
            and statement in self.steps.repeated
            and text in map(ast.unparse, statement.targets)
            for statement in earlier
        )

    def _only_asks_for_reuse(self, read: ast.AST) -> bool:
        """A block finds its variables again whether or not a flag says `reuse` by then."""
        match self.program.module_of(read).parent(read):
            case (
                ast.keyword("reuse")
                | ast.If(body=[ast.Expr(ast.Call(ast.Attribute(attr="reuse_variables")))])
            ):
                return True
        return False

    def _is_local(self, name: ast.Name) -> bool:
        bindings = self.program.module_of(name).bindings(name)
        return bool(bindings) and bindings[0].scope in self.steps.repeated

    def _is_handed_to_a_helper(self, reads: list[Access]) -> bool:
        user = user_of(self.program.module_of(reads[-1].node), reads[-1].node) if reads else None
        return user is not None and bool(self.program.callees(user))

    def _is_used_up(self, read: Access) -> bool:
        user = user_of(self.program.module_of(read.node), read.node)
        takes_one = user is not None and "builtins.next" in self.program.libraries(user)
        return not takes_one and not self.steps.is_fresh(read)

    def _is_harmless(self, change: Access) -> bool:
        is_repeated = change.node in self.steps.repeated
        return is_repeated and (self.steps.is_fresh(change) or change.node in self._memoizing)

    def _stale(self, read: Access, change: Access) -> Refusal:
        module = self.program.module_of(change.node)
        where = "" if module is self.program.module_of(read.node) else f" of {module.path.name}"
        return Refusal(
            read.node,
            f"`{ast.unparse(read.node)}` changes on line {position(change.node)[0]}{where}, "
            "after this has read it, and would be read again at every step: pass the value as an argument",
        )

    @cached_property
    def _stored(self) -> set[str]:
        statements = (node for _, node in self.program.nodes(ast.Assign) if node in self.steps.repeated)
        return {ast.unparse(target) for statement in statements for target in statement.targets}

    @cached_property
    def _run_as_before(self) -> set[ast.AST]:
        calls = [call for _, call in self.program.nodes(ast.Call) if self.program.name(call) in _CALL_PYTHON]
        return set(self.program.run_by(function for call in calls for function in call.args[:1]))

    @cached_property
    def _memoizing(self) -> set[ast.AST]:
        """What `if self.w is None: self.w = ...` runs. It makes once what later calls only find."""
        found: set[ast.AST] = set()
        for _, branch in self.program.nodes(ast.If):
            if branch in self.steps.repeated and not branch.orelse:
                inside = self.program.run_by(branch.body)
                tested = {own_word(node) or text_of(node) for node in walk(branch.test)}
                targets = (
                    target for node in inside if isinstance(node, ast.Assign) for target in node.targets
                )
                stored = {last_name(t.value if isinstance(t, ast.Subscript) else t) for t in targets}
                if stored & tested and not any(map(self.staging.is_operation, inside)):
                    found.update(inside)
        return found
