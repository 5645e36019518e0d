"""Checks that variables and sessions are made once, and in an order that the source shows.

Only then are the names that were worked out TF1's, and is a variable's life that of its session.
"""

from __future__ import annotations

import ast
import itertools
import re

from codemods.analysis.scopes import COMPREHENSIONS
from codemods.engine import Module
from codemods.lift.plain.model import Body, Decline, Function
from codemods.lift.plain.source import is_in_super, is_main_guard
from codemods.lift.plain.understand.builder import Builder
from codemods.lift.plain.understand.graph import GLOBALS
from codemods.lift.plain.vocabulary import tf_name
from codemods.lift.syntax import user_of

_REPEATING = (ast.For, ast.While, ast.Lambda, *COMPREHENSIONS)


def runs_once(module: Module, node: ast.AST, seen: tuple[ast.AST, ...] = ()) -> bool:
    """Whether no program of the project can run the body of this module or function twice."""
    if not isinstance(node, Function):
        return True
    owner = module.parent(node)
    name = owner.name if isinstance(owner, ast.ClassDef) and node.name == "__init__" else node.name
    if node in seen or node.decorator_list or (name.startswith("__") and name.endswith("__")):
        return False
    users = module.project.loading(module)
    mentions = {user: _mentions(user, name) for user in users}
    for program in users:
        loaded = module.project.loaded_with(program)
        live = [
            (user, mention)
            for user in users
            for mention in mentions[user]
            if user is program or (user in loaded and not any(map(is_main_guard, user.ancestors(mention))))
        ]
        if len(live) > 1 or not all(_is_one_call(user, mention, (*seen, node)) for user, mention in live):
            return False
    return True


def _mentions(module: Module, name: str) -> list[ast.AST]:
    return [
        *(node for node in module.nodes(ast.Name) if node.id == name and not is_in_super(module, node)),
        *(
            node
            for node in module.nodes(ast.Attribute)
            if node.attr == name and not _is_library(module, node)
        ),
        *(node for node in module.nodes(ast.alias) if node.name == name and node.asname),
    ]


def _is_library(module: Module, node: ast.Attribute) -> bool:
    return module.resolve(node) is not None and module.definition(node) is None


def _is_one_call(module: Module, mention: ast.AST, seen: tuple[ast.AST, ...]) -> bool:
    call = user_of(module, mention)
    if not isinstance(call, ast.Call) or not (
        call.func is mention or tf_name(module, call.func) == "app.run"
    ):
        return False
    for around in module.ancestors(mention):
        if isinstance(around, _REPEATING):
            return False
        if isinstance(around, Function):
            return runs_once(module, around, seen)
    return True


def check(b: Builder) -> None:
    _check_variables(b)
    _check_sessions(b)
    for symbol, time in b.averaged.items():
        points = (point.time for point in (symbol.body.points if symbol.body else ()) if point.time >= time)
        b.program.exposed[symbol] = next(points, time)


def _once(b: Builder, body: Body) -> bool:
    return runs_once(b.module, body.node)


def _is_accounted_for(b: Builder, body: Body) -> bool:
    """Whether each object of a class is made once, under a scope of its own, and was added to the graph."""
    made = b.constructions.get(body.node) if isinstance(body.node, Function) else None
    if made is None or not body.owner:
        return False
    mentions = [
        (user, each)
        for user in b.module.project.loading(b.module)
        for each in _mentions(user, body.owner.name)
    ]
    return (len(mentions) == 1 or body not in b.lives.singular) and all(
        user.parent(each) in made.adopted and _is_one_call(user, each, ()) for user, each in mentions
    )


def _keeps_to_its_scope(b: Builder, body: Body) -> bool:
    """Whether each object of a class has variables of its own, under a scope that its caller names."""
    if not body.owner or body in b.lives.singular or len(b.lives.makers) > 1:
        return False
    for _, field in b.lives.filtered_by:
        # A filter matches by prefix: "worker_1" would also find the variables of "worker_10".
        names = [
            _literal_argument(user, mention, body, field.strip("{}"))
            for user in b.module.project.loading(b.module)
            for mention in _mentions(user, body.owner.name)
        ]
        known = [name for name in names if name]
        if len(known) < len(names) or any(
            re.match(one, other) for one, other in itertools.permutations(known, 2)
        ):
            return False
    return True


def _literal_argument(module: Module, mention: ast.AST, constructor: Body, parameter: str) -> str | None:
    call = module.parent(mention)
    if (
        not isinstance(call, ast.Call)
        or not isinstance(constructor.node, Function)
        or not _is_one_call(module, mention, ())
    ):
        return None
    names = [argument.arg for argument in constructor.node.args.args[1:]]
    given = dict(zip(names, call.args, strict=False)) | {
        keyword.arg: keyword.value for keyword in call.keywords
    }
    value = getattr(given.get(parameter), "value", None)
    starred = any(isinstance(argument, ast.Starred) for argument in call.args)
    return value if isinstance(value, str) and re.fullmatch(r"\w+", value) and not starred else None


def _check_variables(b: Builder) -> None:
    if len(b.sessions.graphs) > 1:
        raise Decline("there are several graphs", b.sessions.graphs[1])
    for body, has_own_graph in b.lives.makers.items():
        is_alone = len(b.lives.makers) == 1
        graph_is_new = body in b.lives.resets or (
            has_own_graph and b.source.function_of(b.sessions.graphs[0]) is body.node
        )
        is_separate = (
            (is_alone and graph_is_new) or _keeps_to_its_scope(b, body) or _is_accounted_for(b, body)
        )
        if not (_once(b, body) or (is_separate and not b.lives.readers)):
            raise Decline("variables may be made more than once", body.node)
        if not is_alone and _has_a_named_scope(b, body) and not _is_accounted_for(b, body):
            raise Decline("a scope that a caller names may be another's", body.node)
    if len({_outermost(b, body) for body in b.lives.makers}) > 1 or (
        b.lives.readers and b.lives.makes_variables_late
    ):
        raise Decline("the order in which variables are made is not known", b.source.tree)
    if b.lives.saving and len({_outermost(b, body) for body in b.lives.stateful | b.lives.saving}) > 1:
        raise Decline("a Saver may have variables that are made elsewhere", b.source.tree)
    if any(not _is_made_around(b, body, reader) for reader in b.lives.readers for body in b.lives.makers):
        raise Decline("the order in which variables are made is not known", b.source.tree)
    importers = b.module.project.loading(b.module)[1:]
    for body in b.lives.makers if len(b.lives.makers) > 1 else ():
        if body.owner and any(_mentions(user, body.owner.name) for user in importers):
            raise Decline("the order in which variables are made is not known", body.node)


def _has_a_named_scope(b: Builder, body: Body) -> bool:
    made = b.constructions.get(body.node) if isinstance(body.node, Function) else None
    entries = (made or b.graph).collections.get(GLOBALS, [])
    return any("{" in (entry.name or "") for entry in entries if entry.body is body)


def _outermost(b: Builder, body: Body) -> Body:
    return _outermost(b, b.lives.made_by[body]) if body in b.lives.made_by else body


def _is_made_around(b: Builder, maker: Body, reader: Body) -> bool:
    return (maker.owner or maker.node) in b.source.ancestors(reader.node)


def _check_sessions(b: Builder) -> None:
    if set(b.lives.opened_in) != set(b.sessions.opened):
        raise Decline("a session is opened in a branch or a loop", b.sessions.opened[0])
    openers = list(b.lives.opened_in.values())
    initializers = b.lives.initialized_in
    stateful = b.lives.stateful | set(b.lives.makers)
    if not openers:  # Keras opens one when it is first asked
        openers = initializers[:1]
    if not stateful:
        return
    if len(openers) != len(set(openers)) or len(initializers) != len(set(initializers)):
        raise Decline("variables start again in a second session or initialization", b.source.tree)
    if all(body.owner for body in openers) and set(openers) == stateful and set(initializers) <= stateful:
        return  # each object has a session of its own
    if len(openers) > 1 or len(initializers) > 1:
        raise Decline("variables start again in a second session or initialization", b.source.tree)
    for body in (*openers, *initializers):
        if not (_once(b, body) or (stateful == {body} and openers == [body])):
            raise Decline("a session may be opened or initialized more than once", body.node)
    if (
        initializers
        and openers != initializers
        and not (initializers[0].owner and stateful == set(initializers))
    ):
        raise Decline("something may run before the variables are initialized", initializers[0].node)
