"""Small questions about syntax that several stages ask."""

import ast
import functools
import itertools
import keyword
import re
from collections.abc import Container, Iterable, Iterator

from codemods.analysis.memo import once_per_text
from codemods.analysis.scopes import COMPREHENSIONS, FUNCTIONS
from codemods.analysis.signatures import FunctionNode
from codemods.analysis.syntax import children
from codemods.engine import Module

# A name with its attributes and constant keys, each as it is written.
Path = tuple[str, ...]

LOOPS = (ast.For, ast.AsyncFor, ast.While)


def parameters(node: FunctionNode) -> list[ast.arg]:
    return [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]


def path_of(node: ast.AST) -> Path | None:
    """`("self", ".net", "['q']")` for `self.net["q"]`: a name with attributes and constant keys."""
    steps = []
    while not isinstance(node, ast.Name):
        if isinstance(node, ast.Attribute):
            steps.append(f".{node.attr}")
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            steps.append(f"[{ast.unparse(node.slice)}]")
        else:
            return None
        node = node.value
    return (node.id, *steps[::-1])


def prefixes(node: ast.expr) -> list[ast.expr]:
    """The nodes of a path, from its name to the whole."""
    found = [node]
    while isinstance(inner := found[-1], ast.Attribute | ast.Subscript):
        found.append(inner.value)
    return found[::-1]


def words_of(node: ast.AST) -> list[str]:
    """The identifiers that describe an expression, the most telling one last."""
    match node:
        case ast.Name(name):
            return [] if name == "self" else [name]
        case ast.Attribute(owner, name):
            return [*words_of(owner), name]
        case ast.Subscript(owner, ast.Constant(key)):
            word = re.sub(r"\W", "_", str(key))
            words = words_of(owner)
            return [*words, word] if word.isidentifier() else [*words[:-1], "_".join([*words[-1:], word])]
        case ast.Subscript(inner) | ast.Starred(inner) | ast.Call(inner) | ast.ListComp(inner):
            return words_of(inner)
    return []


def own_word(node: ast.AST) -> str:
    """The name that a variable, an attribute, a parameter or a definition spells itself."""
    fields = vars(node)
    return fields.get("id") or fields.get("attr") or fields.get("arg") or fields.get("name") or ""


def is_load(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)


def last_word(node: ast.AST) -> str:
    return "".join(words_of(node)[-1:])


def unused_name(wishes: list[str], *taken: Container[str]) -> str:
    """The first wish that is free, or else the first with a number."""
    wishes = [wish + "_" * keyword.iskeyword(wish) for wish in wishes if wish.isidentifier()] or ["value"]
    candidates = itertools.chain(wishes, (f"{wishes[0]}_{number}" for number in itertools.count(2)))
    return next(name for name in candidates if not any(name in used for used in taken))


def blocks_of(statement: ast.AST) -> list[list[ast.stmt]]:
    parts = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    found = [getattr(statement, "body", None), *(part.body for part in parts)]
    found += [getattr(statement, "orelse", None), getattr(statement, "finalbody", None)]
    return [block for block in found if isinstance(block, list) and block]


@functools.lru_cache(maxsize=65_536)
def walk_scope(node: ast.AST) -> tuple[ast.AST, ...]:
    """A node and all below it that runs when it does: not the bodies of functions."""
    if isinstance(node, FUNCTIONS):
        below: Iterable[ast.AST] = filter(None, [*node.args.defaults, *node.args.kw_defaults])
    else:
        below = children(node)
    found = [node]
    for child in below:
        if isinstance(child, ast.Name | ast.Constant):
            found.append(child)
        else:
            found += walk_scope(child)
    return tuple(found)


def header_of(statement: ast.stmt) -> Iterator[ast.AST]:
    """All of a statement that runs with it, less the statements in its blocks."""
    if not blocks_of(statement) or isinstance(statement, FUNCTIONS):
        yield from walk_scope(statement)
        return
    for child in children(statement):
        if isinstance(child, ast.expr | ast.withitem):
            yield from walk_scope(child)


@once_per_text
def owner_of(module: Module, node: ast.AST) -> ast.AST:
    """The function, class or module whose body runs a node. Comprehensions do not count."""
    scope = module.scope_of(node)
    while isinstance(scope, COMPREHENSIONS):
        scope = module.scope_of(scope)
    return scope


def is_elif(module: Module, statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and module.text.startswith("elif", module.span(statement)[0])


def position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end_position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def is_inside(node: ast.AST, outer: ast.AST) -> bool:
    """For two nodes of one file."""
    return position(outer) <= position(node) and end_position(node) <= end_position(outer)


def targets_of(statement: ast.stmt) -> list[ast.expr]:
    """What an assignment or a `with` stores into, tuples taken apart."""
    pending: list[ast.expr] = []
    match statement:
        case ast.Assign():
            pending = [*statement.targets]
        case ast.AnnAssign(target, _, ast.expr()) | ast.AugAssign(target):
            pending = [target]
        case ast.With():
            pending = [item.optional_vars for item in statement.items if item.optional_vars]
    found = []
    for node in pending:
        if isinstance(node, ast.Tuple | ast.List):
            pending += node.elts
        else:
            found.append(node.value if isinstance(node, ast.Starred) else node)
    return found


def statements_in(statement: ast.stmt) -> list[ast.stmt]:
    return [node for node in walk_scope(statement) if isinstance(node, ast.stmt)]


def is_self(method: ast.AST, node: ast.AST) -> bool:
    first = parameters(method)[:1] if isinstance(method, ast.FunctionDef) else []
    return isinstance(node, ast.Name) and [node.id] == [parameter.arg for parameter in first]


def zipped(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The keys and the values, if a dict or a loop does nothing but pair them."""
    match node:
        case ast.Call(ast.Name("dict"), [ast.Call(ast.Name("zip"), [keys, values])], []):
            return keys, values
        case ast.DictComp(key, value, [ast.comprehension(target, source, [])]):
            return _zipped_by(target, source, key, value)
        case ast.For(target, source, [ast.Assign([ast.Subscript(_, key)], value)], []):
            return _zipped_by(target, source, key, value)
    return None


def _zipped_by(target: ast.expr, source: ast.expr, *item: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """For `for key, value in zip(keys, values)`, where `item` is just `key, value` again."""
    match target, source:
        case ast.Tuple(names), ast.Call(ast.Name("zip"), [keys, values]):
            return (keys, values) if [*map(ast.unparse, names)] == [*map(ast.unparse, item)] else None
    return None


def decorated(node: FunctionNode, *decorators: str) -> bool:
    written = getattr(node, "decorator_list", ())
    return any(
        (getattr(decorator, "id", None) or getattr(decorator, "attr", None)) in decorators
        for decorator in written
    )


def argument_values(call: ast.Call) -> list[ast.expr]:
    """All that a call passes, by position and then by keyword."""
    return [*call.args, *(node.value for node in call.keywords)]


def user_of(module: Module, node: ast.AST) -> ast.AST | None:
    """A node's parent. For an argument that is the call, also where it is given by keyword."""
    parent = module.parent(node)
    return module.parent(parent) if isinstance(parent, ast.keyword) else parent


def defaults_of(signature: ast.arguments) -> dict[ast.arg, ast.expr]:
    positional = [*signature.posonlyargs, *signature.args]
    by_position = zip(reversed(positional), reversed(signature.defaults), strict=False)
    by_keyword = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    return {parameter: default for parameter, default in (*by_position, *by_keyword) if default}
