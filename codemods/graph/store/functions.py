"""Stage 5, functions: each distinct run becomes a named function, and the run a call of it."""

import ast
import copy
import itertools
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from codemods.engine import Module
from codemods.graph.store.catalogue import Role
from codemods.graph.store.draft import Draft, Piece, operand
from codemods.graph.store.feeds import Feed, Path
from codemods.graph.store.homes import Home, find_home
from codemods.graph.store.inputs import traced_expression
from codemods.graph.store.program import Program
from codemods.graph.store.roles import Roles
from codemods.graph.store.runs import Run
from codemods.graph.store.syntax import (
    COMPREHENSIONS,
    is_elif,
    path_of,
    unused_name,
    words_of,
)
from codemods.graph.store.values import Kind

_CONDITIONALS = (*COMPREHENSIONS, ast.Lambda, ast.IfExp, ast.BoolOp, ast.While)


@dataclass(eq=False)
class Definition:
    """`name = store.function(...)` in the building code."""

    home: Home
    name: str
    paths: list[Path]
    # Where it lands in a builder, the parameter that stands for each spec there.
    parameters: dict[Path, str] = field(default_factory=dict)


@dataclass
class Functions:
    definitions: list[Definition] = field(default_factory=list)
    # What each run now calls.
    names: dict[Run, str] = field(default_factory=dict)


class Emitter:
    def __init__(self, program: Program, drafts: dict[Module, Draft], roles: Roles) -> None:
        self.program = program
        self.drafts = drafts
        self.builds = roles.holds_operation
        self.result = Functions()
        self._options: list[list[Piece]] = [["jit_compile=True"]] * program.modules[0].project.options.jit
        self._known: dict[object, Definition] = {}
        self._given_names: dict[ast.AST, set[str]] = defaultdict(set)

    def emit(self, run: Run, feed: Feed, only_new: bool) -> None:
        draft, values = self.drafts[run.module], self.program.flow.of(run.fetch)
        if run.session:
            draft.dropped.add(run.session)
        if values - {Kind.DATA} == {Kind.INITIALIZER}:
            self._initialize(run, only_new)
        elif values - {Kind.DATA} == {Kind.VARIABLE} and not self.builds(run.fetch):
            draft.replace(run.call, *operand(run.fetch), ".numpy()")
        else:
            callee = self._at_home(run, feed) or self._on_the_spot(run, feed)
            arguments = feed.arguments
            if run.module.enclosing(run.call, ast.JoinedStr):
                flat = [
                    piece for index, each in enumerate(arguments) for piece in (", " * bool(index), *each)
                ]
                draft.replace(run.call, *callee, "(", *flat, ")")
            else:
                draft.replace(run.call, draft.call(run.call, callee, arguments, run.call.col_offset))

    def _initialize(self, run: Run, only_new: bool) -> None:
        draft, fetch = self.drafts[run.module], run.fetch
        option = ["only_new=True"] * only_new
        if isinstance(fetch, ast.Call) and re.search("global|all", self.program.name(fetch) or ""):
            draft.dropped.add(fetch)
            draft.replace(run.call, draft.store("initialize", fetch), "(", *option, ")")
        elif isinstance(fetch, ast.Call) and self.program.role(fetch) is Role.INITIALIZER and fetch.args:
            draft.dropped.add(fetch.func)
            draft.replace(run.call, draft.store("initialize", fetch), "(", fetch.args[0], ")")
        else:
            draft.replace(run.call, *operand(fetch), "(", *option, ")")

    def _at_home(self, run: Run, feed: Feed) -> list[Piece] | None:
        """Make the function once, beside the code that builds its tensors."""
        leaves = _leaves(run.fetch)
        paths = [*map(path_of, leaves), *(each.path for each in feed.inputs)]
        known = [path for path in paths if path]
        if len(known) < len(paths) or self.builds(run.fetch):
            return None
        home = find_home(self.program, run, known)
        if home is None:
            return None
        inputs = {each.name: home.spelled(each.path) for each in feed.inputs if each.path}
        fetch = _respelled(run.fetch, leaves, lambda path: "".join(home.spelled(path)))
        key = home.anchor, fetch, frozenset(inputs.items())
        if key not in self._known:
            name = self._name(run, feed, home.namespace, is_attribute=bool(home.owner))
            definition = self._known[key] = Definition(home, name, [home.spelled(path) for path in known])
            self.result.definitions.append(definition)
            self._define(definition, fetch, inputs)
        name = self.result.names[run] = self._known[key].name
        self.drafts[run.module].dropped.update([run.fetch, *feed.keys])
        return ["".join(home.owner) + "." * bool(home.owner) + name]

    def _define(self, definition: Definition, fetch: str, inputs: dict[str, Path]) -> None:
        home, draft = definition.home, self.drafts[definition.home.module]

        def given(path: Path) -> Piece:
            return lambda: definition.parameters.get(path) or "".join(path)

        draft.mentions += [(path[0], home.anchor) for path in definition.paths]
        target = f"{home.self_name}{'.' * bool(home.owner)}{definition.name} = "
        arguments: list[list[Piece]] = [
            [fetch],
            *([f"{name}=", given(path)] for name, path in inputs.items()),
        ]
        arguments += self._options
        head = [target, draft.store("function", home.anchor)]
        draft.after[home.anchor].append(
            [draft.call(home.anchor, head, arguments, home.anchor.col_offset + 4)]
        )

    def _on_the_spot(self, run: Run, feed: Feed) -> list[Piece]:
        """What is fetched or fed is only known here. The store traces each distinct function once."""
        draft, statement = self.drafts[run.module], run.module.statement_of(run.call)
        arguments: list[list[Piece]] = [[run.fetch], *([f"{each.name}=", *each.code] for each in feed.inputs)]
        arguments += self._options
        if self.builds(run.fetch):
            arguments[0] = [traced_expression(self.program, draft, run.fetch)]
        around = [
            *itertools.takewhile(lambda each: each is not statement, run.module.ancestors(run.call)),
            statement,
        ]
        is_conditional = any(isinstance(each, _CONDITIONALS) for each in around) or is_elif(
            run.module, statement
        )
        head = [draft.store("function", run.call)]
        draft.mentions += [(each.path[0], statement) for each in feed.inputs if each.path]
        if is_conditional:
            self.result.names[run] = "function"
            return [draft.call(run.call, head, arguments, run.call.col_offset)]
        name = self.result.names[run] = self._name(run, feed, run.module.tree, is_attribute=False)
        draft.before[statement].append([draft.call(run.call, [f"{name} = ", *head], arguments)])
        return [name]

    def _name(self, run: Run, feed: Feed, namespace: ast.AST, is_attribute: bool) -> str:
        """`train_step` for a fetch of `train_op`, `compute_loss` for one of `loss`; longer where taken."""
        effects, values = [], []
        for leaf in _leaves(run.fetch):
            word = re.sub(r"(?<=.)_ops?$", "", "".join(words_of(leaf)[-1:]).strip("_"))
            (effects if Kind.EFFECT in self.program.flow.deep(leaf) else values).extend(
                [word] if word else []
            )
        stem = "_and_".join(list(dict.fromkeys(effects or values))[:2]) or "result"
        stem = f"compute_{stem}" if not effects else f"run_{stem}" if "step" in stem else f"{stem}_step"
        wishes = [stem]
        wishes += [f"{stem}_with_{values[0]}"] if effects and values else []
        wishes += [f"{stem}_from_{each.name}" for each in feed.inputs[::-1][:1]]
        modules = self.program.modules if is_attribute else [run.module]
        taken = set().union(self._given_names[namespace], *(_identifiers(each) for each in modules))
        name = unused_name(wishes, taken)
        self._given_names[namespace].add(name)
        return name


def _identifiers(module: Module) -> set[str]:
    return {
        *module.index.bindings,
        *(n.id for n in module.nodes(ast.Name)),
        *(n.attr for n in module.nodes(ast.Attribute)),
    }


def _leaves(fetch: ast.expr) -> list[ast.expr]:
    match fetch:
        case ast.List(parts) | ast.Tuple(parts):
            return [leaf for part in parts for leaf in _leaves(part)]
        case ast.Dict(keys, parts) if all(isinstance(key, ast.Constant) for key in keys):
            return [leaf for part in parts for leaf in _leaves(part)]
        case ast.BinOp(left, ast.Add(), right) if isinstance(left, ast.List) or isinstance(right, ast.List):
            return [*_leaves(left), *_leaves(right)]
    return [fetch]


def _respelled(fetch: ast.expr, leaves: list[ast.expr], spell: Callable[[Path], str]) -> str:
    names = {id(leaf): ast.Name(spell(path)) for leaf in leaves if (path := path_of(leaf))}
    return ast.unparse(copy.deepcopy(fetch, names))
