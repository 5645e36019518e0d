"""Names for all that the lifter adds, and how a step spells the Python values that it was built with."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping, Sequence

from codemods.analysis.syntax import walk
from codemods.edit import layout
from codemods.engine import Module
from codemods.lift.draft import RUNTIME, Draft
from codemods.lift.nodes import is_elif, last_word, targets_of, unused_name, user_of, words_of
from codemods.lift.refusal import Refusal
from codemods.lift.separate.definitions import Guard
from codemods.lift.separate.stale_reads import StaleReads
from codemods.lift.separate.steps import Step
from codemods.lift.slicing.blocks import Blocks
from codemods.lift.slicing.functions import Function
from codemods.lift.values.catalogue import Role
from codemods.lift.values.kinds import Box, Kind

LINE_LENGTH = 110
Spelled = dict[ast.AST, str]


class Names:
    """Hands out names that the program does not have yet."""

    def __init__(self, modules: Iterable[Module]) -> None:
        self._locals = {module: _identifiers(module) for module in modules}
        self._attributes = {
            node.attr for module in self._locals for node in module.nodes(ast.Attribute) if _is_own(node)
        }
        for module in self._locals:
            classes = module.nodes(ast.ClassDef)
            self._attributes |= {getattr(part, "name", "") for cls in classes for part in cls.body}
        self._attributes |= {
            "name",
            "variables",
            "trainable_variables",
            "submodules",
            "run",
            "start",
            "_target",
        }
        self._given: dict[ast.AST, set[str]] = {}

    def local(self, module: Module, wishes: Sequence[str]) -> str:
        name = unused_name(list(wishes), self._locals[module], module.wanted_imports)
        self._locals[module].add(name)
        return name

    def attribute(self, family: Iterable[ast.AST], wishes: Sequence[str]) -> str:
        """`family` are the classes whose objects may have it."""
        given = [self._given.setdefault(cls, set()) for cls in family]
        name = unused_name(list(wishes), self._attributes, *given)
        for names in given:
            names.add(name)
        return name


def _is_own(node: ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store) or getattr(node.value, "id", "") in ("self", "cls")


def _identifiers(module: Module) -> set[str]:
    return {*module.index.bindings, *(name.id for name in module.nodes(ast.Name)), "tape"}


class Speller:
    """Python ran once, when the graph was built. So a step gets the values of that moment."""

    def __init__(self, blocks: Blocks, drafts: Mapping[Module, Draft]) -> None:
        self.blocks = blocks
        self.steps = blocks.steps
        self.definitions = blocks.definitions
        self.staging = blocks.staging
        self.program = blocks.program
        self.drafts = drafts
        self.names = Names(drafts)
        self.rates: dict[ast.expr, str] = {}
        self.received: dict[ast.arg, str] = {}
        self._statics: dict[Step, Spelled] = {}
        self._kept: dict[tuple[object, str, bool], str] = {}
        self.stale_reads = StaleReads(self.steps)
        self._users: dict[ast.AST, list[Function]] = {}
        for function in blocks.functions.all:
            made = function.slice
            guards = [guard for step in made.steps for guard in made.guards_of(step)] + [*function.conditions]
            for node in (
                *(step.node for step in (*made.steps, *made.roots)),
                *(guard.branch for guard in guards),
            ):
                self._users.setdefault(node, []).append(function)

    def draft_of(self, node: ast.AST) -> Draft:
        return self.drafts[self.program.module_of(node)]

    def library(self, dotted: str, at: ast.AST) -> str:
        return self.program.module_of(at).name_for(dotted, at)

    def text(self, node: ast.AST, spelled: Mapping[ast.AST, str]) -> str:
        """The new code of a node, with its later lines as if its statement stood at the margin."""
        module = self.program.module_of(node)
        indent = layout.indent_of(module, module.statement_of(node))
        return layout.reindent(self.drafts[module].render(node, spelled), indent, "")

    def target(self, target: ast.expr, spelled: Mapping[ast.AST, str]) -> str:
        """What is assigned to. A tuple needs no parentheses there."""
        if isinstance(target, ast.Tuple) and len(target.elts) > 1:
            return ", ".join(self.text(part, spelled) for part in target.elts)
        return self.text(target, spelled)

    def put(self, lines: Sequence[str], statement: ast.stmt, is_before: bool) -> None:
        """Add code, written from the margin, beside a statement."""
        draft = self.draft_of(statement)
        indent = layout.indent_of(draft.module, statement)
        added = [[layout.reindent(line, "", indent)] if line else [] for line in lines]
        (draft.before if is_before else draft.after)[statement] += added

    # Where values are kept

    def is_out_of_reach(self, node: ast.AST) -> bool:
        """Whether a function that holds this step or test cannot see the locals around it."""
        scope = self.definitions.scope_of(node)
        for function in self._users.get(node, ()):
            around = self.program.module_of(function.anchor).ancestors(function.anchor)
            if self.definitions.is_method(scope) and (function.is_method or scope not in around):
                return True
        return False

    def holder(self, statement: ast.stmt, wishes: Sequence[str], on_self: bool) -> str:
        """A new variable beside a statement, or a new attribute of the object that the statement builds."""
        if not on_self:
            return self.names.local(self.program.module_of(statement), wishes)
        method = self.definitions.scope_of(statement)
        assert isinstance(method, ast.FunctionDef)
        return f"{method.args.args[0].arg}.{self.names.attribute(self.family_of(method), wishes)}"

    def family_of(self, method: ast.AST) -> list[ast.ClassDef]:
        return self.program.relatives[self.program.module_of(method).parent(method)]  # type: ignore[index]

    def keep(self, statement: ast.stmt, wishes: Sequence[str], value: str, on_self: bool) -> str:
        """Evaluate code once, before a statement."""
        while is_elif(module := self.program.module_of(statement), statement):
            statement = module.statement_of(module.parent(statement) or statement)
        name = self.holder(statement, wishes, on_self)
        self.put([f"{name} = {value}"], statement, is_before=True)
        return name

    # The static parts of a step

    def statics(self, step: Step) -> Spelled:
        if step not in self._statics:
            is_block = step in self.blocks.of
            on_self = self.is_out_of_reach(step.node) and not is_block
            spelled = self._statics[step] = {}
            for node in self.steps.hoisted(step):
                value = self.text(
                    node,
                    {
                        rate: self.rate(rate)
                        for rate in self.steps.optimizers.rates
                        if rate in set(walk(node))
                    },
                )
                value = f"list({value})" if self.staging.is_an_iterator(node) else value
                spelled[node] = self.keep(step.statement, self._wishes(node, step), value, on_self)
            block = self.blocks.of.get(step)
            value_of_block = self.blocks.value_of(block) if block else None
            inside = set(walk(value_of_block or step.node))
            assigned = {node for target in self.steps.static_targets(step) for node in walk(target)}
            reads = [read for read in self.steps.static_reads(step) if read not in assigned]
            for read in reads:
                if read in inside and not self._is_made_in_the_step(read, step):
                    spelled |= self._frozen(read, step.statement, on_self, step.node)
            if value_of_block:
                for read in reads:
                    if read not in inside:
                        spelled |= self._frozen(
                            read, step.statement, self.is_out_of_reach(step.node), step.node
                        )
        return self._statics[step]

    def _is_made_in_the_step(self, read: ast.expr, step: Step) -> bool:
        block = self.blocks.of.get(step)
        inside = {node for member in (block.steps if block else [step]) for node in walk(member.node)}
        if read in self.steps.reads(step):
            return True
        while isinstance(read, ast.Attribute) and not self.definitions.place_of(read):
            read = read.value
        if not self.definitions.place_of(read):
            return False
        unit = self.definitions.units_of(self.definitions.scope_of(read))[0]
        found = self.definitions.reaching(unit, read)[1]
        return any(
            made.node in inside and isinstance(getattr(made.node, "ctx", None), ast.Store) for made in found
        )

    def _frozen(self, read: ast.expr, statement: ast.stmt, on_self: bool, user: ast.AST) -> Spelled:
        """A value that may change is copied, and one that the function cannot see is kept on the object."""
        root = next(node for node in walk(read) if isinstance(node, ast.Name))
        if self.definitions.is_self(read):
            return {}
        if self.staging.is_static_member(read):
            # In the function, the object's name is that of the step's own copy.
            return {read: self.keep(statement, ["_".join(words_of(read))], self.text(read, {}), on_self)}
        if copier := self._copier(read, user):
            value = f"{copier}({self.text(read, {})})"
            return {read: self.keep(statement, self._copy_names(read), value, on_self)}
        if not self.steps.changes.is_steady(read) and not self._is_in_the_fetch(user):
            return {read: self.keep(statement, self._copy_names(read), self.text(read, {}), on_self)}
        if on_self and not self.definitions.is_self(root) and self._is_hidden(root, user):
            return {root: self._on_self(root, statement)}
        return {}

    def _copier(self, read: ast.expr, user: ast.AST) -> str | None:
        """The function that copies an iterator, or a container that is changed in place later."""
        if self.staging.is_an_iterator(read):
            return "list"
        changes = self.steps.changes
        later = [
            change for part in changes.reads(read) if part.is_of_an_item for change in changes.after(part)
        ]
        if not later or self._is_in_the_fetch(user):
            return None
        if not isinstance(user, ast.If) and self.stale_reads.changes_made_by(self.steps.step(user), read):  # type: ignore[arg-type]
            return None
        if self.program.module_of(read).resolve(read) == "os.environ":
            return "dict"
        if all(changes.identities(change.owner) & changes.identities(read) for change in later):
            return self.library("copy.copy", read)
        if any(
            value is not Kind.DATA and not isinstance(value, Box) for value in self.program.flow.deep(read)
        ):
            raise Refusal(
                read, f"a part of `{ast.unparse(read)}` changes after this has read it: give that part a name"
            )
        return self.library("copy.deepcopy", read)

    def _is_in_the_fetch(self, node: ast.AST) -> bool:
        users = self._users.get(node, ())
        return any(
            not f.is_before and node in walk(root.node)
            for f in users
            for root in f.slice.roots
            if root.is_expression
        )

    def _copy_names(self, read: ast.expr) -> list[str]:
        word = last_word(read)
        return [word, f"built_{word}"] if isinstance(read, ast.Name) else [f"built_{word}"]

    def _is_hidden(self, name: ast.Name, user: ast.AST) -> bool:
        module = self.program.module_of(name)
        bindings = module.bindings(name)
        if not bindings:
            return False
        method = self.definitions.scope_of(name)
        if bindings[0].scope is method:
            return True
        modules = {self.program.module_of(function.anchor) for function in self._users.get(user, ())}
        return (
            modules != {module}
            and not isinstance(bindings[0].node, ast.alias)
            or (modules != {module} and not self.staging.is_library(name))
        )

    def _on_self(self, name: ast.Name, statement: ast.stmt) -> str:
        """The attribute that the user has made of a local, or else a new one."""
        module = self.program.module_of(name)
        unit = self.definitions.units_of(self.definitions.scope_of(name))[0]
        reaching = tuple(self.definitions.reaching(unit, name)[1])
        for found in unit.before.get(statement, {}).values():
            value = found[0].value if len(found) == 1 else None
            target = found[0].node if found else None
            if isinstance(value, ast.Name) and value.id == name.id and isinstance(target, ast.Attribute):
                is_same = module.bindings(name) == self.program.module_of(value).bindings(value)
                if is_same and len(module.bindings(name)) == 1 and not self.definitions.stores_of(target):
                    return ast.unparse(target)
        guards = unit.guards.get(statement, ())
        for (known, text, _), kept in self._kept.items():
            if (
                isinstance(known, tuple)
                and known[0] == reaching
                and text == name.id
                and self._precedes(known[1], statement, guards)
            ):
                return kept
        kept = self.keep(statement, [name.id, f"_{name.id}"], name.id, on_self=True)
        self._kept[(reaching, statement), name.id, True] = kept
        return kept

    def _precedes(self, earlier: ast.stmt, statement: ast.stmt, guards: tuple[Guard, ...]) -> bool:
        unit = self.definitions.units_of(self.definitions.scope_of(statement))[0]
        if earlier not in unit.order or statement not in unit.order:
            return False
        return unit.order[earlier] <= unit.order[statement] and set(unit.guards[earlier]) <= set(guards)

    def _wishes(self, node: ast.expr, step: Step) -> list[str]:
        """A name for a hoisted value: what it is, or what it is for."""
        module = self.program.module_of(node)
        targets = [last_word(target) for target in targets_of(step.statement)]
        stem = re.sub(r"_?ops?$", "", targets[0]).strip("_") if targets else ""
        word = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", last_word(node)).lower().removeprefix("get_")
        parent = module.parent(node)
        if self.program.role(node) is Role.VARIABLE:
            names = [getattr(argument, "value", None) for argument in node.args[:1]]  # type: ignore[attr-defined]
            word = re.sub(r"\W", "_", names[0]) if names and isinstance(names[0], str) else word
        elif word.endswith("optimizer"):
            word = "optimizer"
        elif isinstance(parent, ast.keyword) and parent.arg:
            word = parent.arg
        elif Kind.VARIABLE in self.program.flow.deep(node):
            word = "variables"
        wishes = [word, f"{stem}_{word}"] if stem and stem != word else [word]
        return wishes[::-1] if isinstance(user_of(module, node), ast.BinOp) and not words_of(node) else wishes

    def receiver(self, owner: ast.expr, function: Function, spelled: Spelled) -> str:
        """The object whose method a function calls."""
        made = function.slice
        step = next(step for step in (*made.steps, *made.roots) if owner in self.steps.own_nodes(step))
        key = owner, "", self.is_out_of_reach(step.node)
        if key not in self._kept:
            self._kept[key] = self.text(
                owner, {**spelled, **self._frozen(owner, step.statement, key[2], step.node)}
            )
        return self._kept[key]

    def rate(self, rate: ast.expr) -> str:
        """What an optimizer is given in place of a learning rate that is a tensor."""
        if rate not in self.rates:
            statement = self.program.module_of(rate).statement_of(rate)
            value = f"{self.library(f'{RUNTIME}.steps.Rate', rate)}()"
            on_self = self.is_out_of_reach(rate)
            self.rates[rate] = self.keep(statement, ["current_rate"], value, on_self)
        return self.rates[rate]

    def test(self, guard: Guard) -> str:
        """The test of a branch around a step, as it came out when the graph was built."""
        branch = guard.branch
        key = branch, "", False
        if key not in self._kept:
            on_self = self.is_out_of_reach(branch)
            reads = self.staging.static_reads(branch.test)
            is_plain = not self.staging.tensor_reads(branch.test) and not self.steps.has_state(branch.test)
            if is_plain:
                spelled = {
                    node: text
                    for read in reads
                    for node, text in self._frozen(read, branch, on_self, branch).items()
                }
                self._kept[key] = self.text(branch.test, spelled)
            elif is_elif(self.program.module_of(branch), branch):
                raise Refusal(
                    branch, "steps depend on this test, which cannot be made again: give its result a name"
                )
            else:
                self._kept[key] = self.keep(branch, ["is_chosen"], self.text(branch.test, {}), on_self)
                self.draft_of(branch).replace(branch.test, self._kept[key])
        if guard.holds:
            return self._kept[key]
        is_simple = isinstance(branch.test, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        return f"not {self._kept[key]}" if is_simple else f"not ({self._kept[key]})"


def call_text(head: str, arguments: Sequence[str], column: int, step: str = "    ") -> str:
    """A call on one line if it fits there, and else with its arguments on lines of their own."""
    flat = ", ".join(arguments)
    if not arguments or column + len(f"{head}({flat})".partition("\n")[0]) <= LINE_LENGTH:
        return f"{head}({flat})"
    if "\n" not in flat and column + len(step + flat) <= LINE_LENGTH:
        return f"{head}(\n{step}{flat}\n)"
    lines = "".join(f"{step}{layout.reindent(argument, '', step)},\n" for argument in arguments)
    return f"{head}(\n{lines})"
