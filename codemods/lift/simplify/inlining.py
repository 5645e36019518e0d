"""Puts the body of a function where it is called, if its tensors cannot be sliced from outside it."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.analysis.syntax import walk
from codemods.edit import layout
from codemods.engine import Module
from codemods.lift.draft import Draft, indented
from codemods.lift.nodes import blocks_of, decorated, header_of, is_elif, position, walk_scope, words_of
from codemods.lift.refusal import Refusal, for_each
from codemods.lift.separate.definitions import Definitions
from codemods.lift.separate.origins import is_path
from codemods.lift.simplify.inlined_names import InlinedNames, paired
from codemods.lift.simplify.inlining_sites import is_called_among_its_globals


class Inliner:
    def __init__(self, definitions: Definitions, drafts: Mapping[Module, Draft]) -> None:
        self.definitions = definitions
        self.program = definitions.program
        self.drafts = drafts
        self._statements: set[ast.stmt] = set()
        self.names = InlinedNames(definitions, drafts)
        self._done: set[ast.AST] = set()
        self._picked: dict[ast.AST, ast.AST] = {}
        self._pairs: dict[ast.stmt, list[tuple[ast.expr, ast.expr]]] = {}

    def inline(self, calls: list[ast.AST], reason: str = "") -> None:
        """One call in each statement. The others wait for the next round."""
        for_each(lambda call: self._one(call, reason), calls)
        for function in {callee for call in self._done for callee in self.program.callees(call)}:
            if isinstance(function, ast.FunctionDef) and self._is_unused(function):
                self.drafts[self.program.module_of(function)].moved.add(function)

    def _one(self, call: ast.AST, reason: str) -> None:
        statement = self.program.module_of(call).statement_of(call)
        if not self.program.callees(call):
            self._substitute(call, reason)
        elif statement not in self._statements:
            self._statements.add(statement)
            try:
                self._inline(call, statement)
            except Refusal as refusal:
                raise Refusal(call, f"{reason or self._why(call)}, and {refusal.reason}") from None

    def _why(self, call: ast.AST) -> str:
        callee = min(self.program.callees(call), key=self.program.order)
        why = self.definitions.staging.why_no_helper(callee) or "builds tensors for its caller"
        where = f"{self.program.module_of(callee).path.name}:{position(callee)[0]}"
        return f"`{getattr(callee, 'name', 'lambda')}` ({where}) {why}, so it has to be written out here"

    def _substitute(self, read: ast.AST, reason: str) -> None:
        """An object without state, such as a distribution, is made again where a block needs it."""
        definitions = self.definitions
        if self._name_the_member(read):
            return
        unit = definitions.units_of(definitions.scope_of(read))[0]
        found = definitions.reaching(unit, read)[1]
        value = found[0].value if len(found) == 1 else None
        if isinstance(value, ast.Call) and definitions.scope_of(value) is definitions.scope_of(read):
            before, here = (unit.before[definitions.statement_in(unit, node)] for node in (value, read))  # type: ignore[index]
            places = set(filter(None, map(definitions.place_of, walk(value))))
            if (
                all(before.get(place) == here.get(place) for place in places)
                and not definitions.staging.is_random(value)
                and not any(map(definitions.staging.makes_variables, definitions.staging.reached_by(value)))
            ):
                self.drafts[self.program.module_of(read)].replace(read, self._text(value, {}))
                return
        raise Refusal(read, f"{reason}: make it in the statement that uses it")

    def _name_the_member(self, read: ast.AST) -> bool:
        """Takes `layer.output` out of its statement, so that a block can be given just that tensor."""
        module = self.program.module_of(read)
        member, statement = module.parent(read), module.statement_of(read)
        user = module.parent(member) if member else None
        if (
            not isinstance(member, ast.Attribute)
            or getattr(user, "func", None) is member
            or blocks_of(statement)
        ):
            return False
        if user is statement or not self.definitions.staging.is_per_step(member):
            return False
        name = self.names.fresh(read, "_".join(words_of(member)[-2:]))
        self.drafts[module].before[statement].append([f"{name} = {module.source(member)}"])
        self.drafts[module].replace(member, name)
        return True

    def _is_unused(self, function: ast.FunctionDef) -> bool:
        if not self._done.issuperset(self.program.call_sites[function]):
            return False
        callees = {getattr(call, "func", call) for call in self._done}
        for module, node in self.program.nodes(ast.Name, ast.Attribute, ast.alias):
            if node not in callees and function.name in (
                getattr(node, field, None) for field in ("id", "attr", "name")
            ):
                is_other = isinstance(node, ast.Name) and function not in [
                    b.node for b in module.bindings(node)
                ]
                if not is_other and not (isinstance(node, ast.alias) and self._drop_import(module, node)):
                    return False
        return True

    def _drop_import(self, module: Module, alias: ast.alias) -> bool:
        statement = module.statement_of(alias)
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        self.drafts[module].drop_imports(statement, [alias])
        return True

    def _inline(self, call: ast.AST, statement: ast.stmt) -> None:
        module = self.program.module_of(call)
        draft, callees = self.drafts[module], self.program.flow.callees[call]
        function = next(iter(callees)).node
        if len({callee.node for callee in callees}) > 1:
            raise Refusal(
                call,
                "which function it calls varies: have each take its inputs and return one tensor",
            )
        if (
            not isinstance(function, ast.FunctionDef)
            or function.name == "__init__"
            or self.program.libraries(call)
        ):
            raise Refusal(call, "it is no plain call of a function: build the tensors here")
        self._check(call, statement, function)
        self._note_pick(call, function)
        names = self.names.of_locals(call, statement, function)
        spelled, lines = self.names.bind(call, function, next(iter(callees)).is_bound, names)
        spelled |= self.names.of_globals(call, function, lines)
        outermost = self._picked.get(call) or call
        is_whole = isinstance(statement, ast.Assign | ast.Expr | ast.Return) and statement.value is outermost
        result = None if is_whole else self.names.fresh(call, function.name.strip("_") + "_result")
        lines += self._block(function.body, function, spelled, statement, result, is_last=True)
        indent = layout.indent_of(module, statement)
        draft.before[statement] += [
            [layout.reindent(line, "", indent)] if line else [] for line in lines or ["pass"]
        ]
        if result:
            draft.replace(call, result)
        else:
            draft.deleted.add(statement)
        self._done.add(call)

    def _note_pick(self, call: ast.AST, function: ast.FunctionDef) -> None:
        """For `f()[-2:]`, the function's `return a, b, c` counts as `return b, c`."""
        pick = self.program.module_of(call).parent(call)
        returns = [
            node for part in function.body for node in walk_scope(part) if isinstance(node, ast.Return)
        ]
        statement = self.program.module_of(call).statement_of(call)
        is_the_value = getattr(statement, "value", None) is pick
        if not isinstance(pick, ast.Subscript) or not is_the_value or len(returns) != 1:
            return
        elements = returns[0].value.elts if isinstance(returns[0].value, ast.Tuple) else []
        index = pick.slice
        parts = [index.lower, index.upper, index.step] if isinstance(index, ast.Slice) else [index]
        try:
            numbers: list[Any] = [part and ast.literal_eval(part) for part in parts]
            chosen = elements[slice(*numbers)] if len(numbers) > 1 else [elements[numbers[0]]]
        except (ValueError, IndexError, TypeError):
            return
        if (
            chosen
            and all(is_path(part) or part in chosen for part in elements)
            and isinstance(statement, ast.Assign)
        ):
            targets = (
                getattr(statement.targets[0], "elts", statement.targets)
                if len(numbers) > 1
                else statement.targets
            )
            if len(targets) == len(chosen) and (len(numbers) == 1 or targets is not statement.targets):
                self._picked[call], self._pairs[statement] = pick, list(zip(targets, chosen, strict=True))

    def _check(self, call: ast.AST, statement: ast.stmt, function: ast.FunctionDef) -> None:
        module = self.program.module_of(call)
        around = list(module.ancestors(call))
        if any(
            isinstance(outer, (*COMPREHENSIONS, ast.Lambda, ast.IfExp, ast.BoolOp))
            for outer in around[: around.index(statement)]
        ):
            raise Refusal(
                call, "it may be skipped or repeated in its statement: call it in a statement of its own"
            )
        if isinstance(statement, ast.While) or is_elif(module, statement) or function in around:
            raise Refusal(
                call, "it stands in the head of a loop or calls itself: call it in a statement of its own"
            )
        is_plain = (
            all(decorated(function, "staticmethod", "property") for _ in function.decorator_list)
            and len(function.decorator_list) < 2
        )
        special: tuple[type, ...] = (ast.Yield, ast.YieldFrom, ast.Nonlocal)
        special += () if is_called_among_its_globals(self.program, call, function) else (ast.Global,)
        nodes = [node for part in function.body for node in walk_scope(part)]
        if not is_plain or any(
            isinstance(node, special) or getattr(node, "id", "") in ("super", "locals") for node in nodes
        ):
            raise Refusal(
                call, f"`{function.name}` cannot be written in its place: have it take tensors and return one"
            )

    # The body

    def _block(
        self,
        block: list[ast.stmt],
        function: ast.FunctionDef,
        spelled: dict[ast.AST, str],
        at: ast.stmt,
        result: str | None,
        is_last: bool,
    ) -> list[str]:
        own = self.program.module_of(function)
        step = self.drafts[self.program.module_of(at)].step(at)
        lines: list[str] = []
        position = layout.above_comments(own, block[0])
        for index, statement in enumerate(block):
            start, end = own.span(statement)
            lines += layout.comments_in(own.text[position:start])
            position = end
            ends = is_last and statement is block[-1]
            has_return = any(isinstance(node, ast.Return) for node in walk_scope(statement))
            if statement is function.body[0] and (docstring := ast.get_docstring(function)):
                lines += [f"# {line}".rstrip() for line in docstring.splitlines()]
            elif isinstance(statement, ast.Global):
                continue
            elif isinstance(statement, ast.Return) and is_last:
                lines += self._returned(statement, spelled, at, result)
                break
            elif not has_return:
                text = self._text(statement, spelled)
                if isinstance(statement, ast.FunctionDef):
                    names = (spelled[node] for node in spelled if node.id == statement.name)  # type: ignore[attr-defined]
                    text = text.replace(f"def {statement.name}(", f"def {next(names, statement.name)}(", 1)
                rest = own.text[end : layout.line_end(own.text, end)].strip()
                lines.append(f"{text}  {rest}" if rest.startswith("#") else text)
                position = layout.line_end(own.text, end) if rest.startswith("#") else end
            elif isinstance(statement, ast.With) and ends:
                items = ", ".join(self._item(item, spelled) for item in statement.items)
                inner = self._block(statement.body, function, spelled, at, result, True)
                lines += [f"with {items}:", *indented(_filled(inner), step)]
            elif isinstance(statement, ast.If) and is_last and (ends or _leaves(statement.body)):
                rest_of_it = [*statement.orelse, *([] if _leaves(statement.orelse) else block[index + 1 :])]
                first = self._block(statement.body, function, spelled, at, result, True)
                second = self._block(rest_of_it, function, spelled, at, result, True) if rest_of_it else []
                lines += [f"if {self._text(statement.test, spelled)}:", *indented(_filled(first), step)]
                lines += ["else:", *indented(_filled(second), step)] if second else []
                break
            else:
                raise Refusal(
                    statement, f"`{function.name}` returns from its middle: return once, at its end"
                )
        return lines

    def _item(self, item: ast.withitem, spelled: dict[ast.AST, str]) -> str:
        target = f" as {self._text(item.optional_vars, spelled)}" if item.optional_vars else ""
        return self._text(item.context_expr, spelled) + target

    def _text(self, node: ast.AST, spelled: dict[ast.AST, str]) -> str:
        module = self.program.module_of(node)
        indent = layout.indent_of(module, module.statement_of(node))
        return layout.reindent(Draft(module).render(node, spelled), indent, "")

    def _returned(
        self, statement: ast.Return, spelled: dict[ast.AST, str], at: ast.stmt, result: str | None
    ) -> list[str]:
        value = self._text(statement.value, spelled) if statement.value else "None"
        value = (
            f"({value})" if "\n" in value and not isinstance(statement.value, ast.Call | ast.Tuple) else value
        )
        if result:
            return [f"{result} = {value}"]
        if isinstance(at, ast.Return):
            return [f"return {value}"]
        if not isinstance(at, ast.Assign):
            has_calls = any(isinstance(node, ast.Call) for node in header_of(statement))
            return [value] if has_calls else []
        pairs = self._pairs.get(at) or (
            paired(at.targets[0], statement.value) if len(at.targets) == 1 else []
        )
        texts = [(self._text(target, {}), self._text(part, spelled)) for target, part in pairs]
        texts = [(target, part) for target, part in texts if target != part]
        read = [
            {ast.unparse(node) for node in walk(ast.parse(f"({part})")) if isinstance(node, ast.expr)}
            for _, part in texts
        ]
        is_swapped = any(
            target in later for index, (target, _) in enumerate(texts) for later in read[index + 1 :]
        )
        if pairs and (not is_swapped or at in self._pairs):
            return [f"{target} = {part}" for target, part in texts if target != "_" or "(" in part]
        return ["".join(f"{self._text(target, {})} = " for target in at.targets) + value]


def _leaves(block: list[ast.stmt]) -> bool:
    """Whether a block always ends by returning or raising."""
    if not block:
        return False
    last = block[-1]
    is_compound = isinstance(last, ast.With) or (isinstance(last, ast.If) and bool(last.orelse))
    return isinstance(last, ast.Return | ast.Raise) or (is_compound and all(map(_leaves, blocks_of(last))))


def _filled(lines: list[str]) -> list[str]:
    return lines if any(line and not line.startswith("#") for line in lines) else [*lines, "pass"]
