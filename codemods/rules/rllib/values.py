"""Following a value back to the expressions that it can come from."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from codemods.analysis.memo import once_per_project_text, once_per_run, once_per_text
from codemods.analysis.scopes import Binding
from codemods.analysis.syntax import has_stars, text_of
from codemods.engine import Module, Project
from codemods.rules.rllib.syntax import argument, assigned, items, last_name
from tfshim.tables.rllib_plan import UNKNOWN

_DEEPEST = 12


class Ref(NamedTuple):
    """A node, with the module that it is in."""

    module: Module
    node: ast.AST

    def to(self, node: ast.AST) -> "Ref":
        return Ref(self.module, node)


def key_of(module: Module, value: ast.AST) -> str | None:
    """The key, keyword or attribute under which an expression is put, in whichever spelling."""
    parent = module.parent(value)
    if isinstance(parent, ast.keyword):
        return parent.arg
    if isinstance(parent, ast.Dict) and value in parent.values:
        return text_of(parent.keys[parent.values.index(value)])
    if isinstance(parent, ast.Assign) and parent.value is value:
        target = parent.targets[0]
        return text_of(target.slice) if isinstance(target, ast.Subscript) else getattr(target, "attr", None)
    return None


@once_per_text
def put_under(module: Module, key: str) -> list[ast.expr]:
    """The expressions for which `key_of` is `key`."""
    found = [each.value for each in module.nodes(ast.keyword) if each.arg == key]
    found += filter(None, (items(each).get(key) for each in module.nodes(ast.Dict)))
    return found + [each.value for each in module.nodes(ast.Assign) if key_of(module, each.value) == key]


def looked_up(module: Module, key: ast.AST) -> ast.expr | None:
    """The `d` of `d[key]`, `d.get(key)` and the like, or of `key in d`."""
    parent = module.parent(key)
    if isinstance(parent, ast.Subscript) and parent.slice is key:
        return parent.value
    if isinstance(parent, ast.Call) and parent.args[:1] == [key] and isinstance(parent.func, ast.Attribute):
        return parent.func.value if parent.func.attr in ("get", "pop", "setdefault") else None
    if (
        isinstance(parent, ast.Compare)
        and parent.left is key
        and isinstance(parent.ops[0], ast.In | ast.NotIn)
    ):
        return parent.comparators[0]
    return None


def reaching(module: Module, name: ast.Name) -> list[Binding]:
    """The bindings whose value a name can hold here: an assignment hides those that it surely follows."""
    bindings = module.bindings(name)
    if len(bindings) < 2 or bindings[0].scope is not module.scope_of(name):
        return bindings
    around = {id(each) for each in module.ancestors(name)}
    found: list[Binding] = []
    for binding in bindings:
        statement = module.statement_of(binding.node)
        if isinstance(statement, ast.Assign) and (statement.end_lineno or 0) >= name.lineno:
            loop = module.enclosing(statement, ast.For, ast.While)
            found += [binding] * (id(loop) in around and id(statement) not in around)
        elif isinstance(statement, ast.Assign) and any(id(s) in around for s in module.block_of(statement)):
            found = [binding]
        else:
            found.append(binding)
    return found


@once_per_text
def named(module: Module, name: str) -> list[ast.Name | ast.Attribute]:
    """Every variable and attribute of that name."""
    if name not in module.text:
        return []
    variables: list[ast.Name | ast.Attribute] = [each for each in module.nodes(ast.Name) if each.id == name]
    return variables + [each for each in module.nodes(ast.Attribute) if each.attr == name]


@once_per_run
def _possible_users(module: Module, name: str) -> list[Module]:
    """The modules that can get a name from this one. A chain of them must each spell it, or import `*`."""
    found = [module]
    for each in found:
        passes_it_on = each is module or name in each.original or "import *" in each.original
        if passes_it_on or each.path.stem == "__init__":
            found += [user for user in module.project.importers[each] if user not in found]
    return found


def mentions_of(module: Module, definition: ast.AST, name: str) -> Iterator[Ref]:
    """Where the project names a function, a class or a module-level value of `module`."""
    for user in _possible_users(module, name):
        for node in named(user, name):
            if (found := user.definition(node)) and found.node is definition:
                yield Ref(user, node)


@once_per_project_text
def keys_read(project: Project) -> set[str]:
    """The strings that the project's own code, as it now stands, looks up in anything."""
    read = re.compile(r"""(?:\[|\.get\(|\.pop\()\s*["']([\w-]+)["']\s*(?!\]\s*=[^=])[],)]""")
    return {key for module in project.modules for key in read.findall(module.text)}


def passed_for(module: Module, parameter: ast.arg) -> list[Ref] | None:
    """What the calls of a plain function pass for a parameter; None if there may be other calls."""
    function = module.enclosing(parameter, ast.FunctionDef, ast.Lambda)
    if not isinstance(function, ast.FunctionDef) or isinstance(module.parent(function), ast.ClassDef):
        return None
    positional = [*function.args.posonlyargs, *function.args.args]
    defaults = dict(zip(reversed(positional), reversed(function.args.defaults), strict=False))
    found = []
    for user, name in mentions_of(module, function, function.name):
        call = user.parent(name)
        if not isinstance(call, ast.Call) or call.func is not name or function.decorator_list:
            return None
        value = argument(
            call, positional.index(parameter) if parameter in positional else None, parameter.arg
        )
        if value is None and (has_stars(call) or parameter not in defaults):
            return None
        found.append(Ref(user, value) if value else Ref(module, defaults[parameter]))
    return found or None


@once_per_text
def _returns_by_function(module: Module) -> dict[ast.AST, list[ast.Return]]:
    table: dict[ast.AST, list[ast.Return]] = {}
    for each in module.nodes(ast.Return):
        table.setdefault(module.scope_of(each), []).append(each)
    return table


def returns(module: Module, function: ast.AST) -> list[ast.Return]:
    return _returns_by_function(module).get(function, [])


def returned_by(module: Module, call: ast.Call) -> list[Ref] | None:
    """What a call of one of the project's plain functions can give."""
    found = module.definition(call.func)
    if found is None or not isinstance(found.node, ast.FunctionDef) or found.node.decorator_list:
        return None
    return [Ref(found.module, each.value) for each in returns(found.module, found.node) if each.value] or None


def one_step_back(ref: Ref) -> list[Ref] | None:
    """The expressions that a variable, a choice or a call stands for; None where the trail ends."""
    module, node = ref
    if isinstance(node, ast.IfExp):
        return [ref.to(node.body), ref.to(node.orelse)]
    if isinstance(node, ast.Call):
        return returned_by(module, node)
    bindings = reaching(module, node) if isinstance(node, ast.Name) else []
    if bindings and not any(isinstance(each.node, ast.alias) for each in bindings):
        found: list[Ref] = []
        for binding in bindings:
            if value := assigned(module, binding.node):
                found.append(ref.to(value))
            elif isinstance(binding.node, ast.arg) and (passed := passed_for(module, binding.node)):
                found += passed
            else:
                return None
        return found
    if isinstance(node, ast.Attribute) and last_name(node.value) == "self":
        return _own_attribute_values(module, node) or None
    definition = module.definition(node)
    if definition and isinstance(definition.node, ast.expr):
        return [Ref(definition.module, definition.node)]
    return None


def _own_attribute_values(module: Module, attribute: ast.Attribute) -> list[Ref]:
    """What the enclosing class assigns to `self.<attribute>`."""
    owner = module.enclosing(attribute, ast.ClassDef)
    return [
        Ref(module, assigned(module, each) or each)
        for each in named(module, attribute.attr)
        if isinstance(each.ctx, ast.Store) and last_name(getattr(each, "value", None)) == "self"
        if module.enclosing(each, ast.ClassDef) is owner
    ]


def origins(ref: Ref) -> list[Ref]:
    """The expressions at the ends of every trail."""
    found, seen = [], {ref}
    pending = [(ref, 0)]
    for current, depth in pending:
        earlier = one_step_back(current) if depth < _DEEPEST else None
        if earlier is None:
            found.append(current)
        for each in earlier or ():
            if each not in seen:
                seen.add(each)
                pending.append((each, depth + 1))
    return found or [ref]


def constants(ref: Ref) -> list[Any]:
    """The values that an expression can have; UNKNOWN stands for any that is no literal."""
    return [_literal(each.node) for each in origins(ref)]


def constant(ref: Ref) -> Any:
    first, *others = constants(ref)
    return first if all(each == first for each in others) else UNKNOWN


def _literal(node: ast.AST) -> Any:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return UNKNOWN
    return UNKNOWN if isinstance(value, dict) and "grid_search" in value else value


def option_declarations(ref: Ref) -> list[Ref]:
    """The `add_argument` calls behind `args.some_option`."""
    module, node = ref
    if not isinstance(node, ast.Attribute):
        return []
    return [
        Ref(each, call)
        for each in module.project.loaded_with(module)
        if "add_argument" in each.text
        for call in each.nodes(ast.Call)
        if last_name(call.func) == "add_argument"
        and any((text_of(flag) or "").lstrip("-").replace("-", "_") == node.attr for flag in call.args)
    ]
