"""Value flow and the call graph: where a value comes from, where it goes, and who calls what.

A *place* is a `Ref` to an expression, a binding, a `Join` or an `Element`. `sources` and `destinations` give
the places one step away, and include the place itself where the trail may end. `origins` and `uses` go to
the ends. Statement order counts for variables, but not for attributes and items; all instances of a class
are one, and so are all calls of a function. So an answer says what *may* happen.

Each of these needs the others: the callee of `x.f()` depends on what `x` holds, and that on calls.

A function's callers and a container's changes are found by following it forward, which is cheap, and gives
"unknown" once it is put away or handed to a library. A closed world looks at every call and change instead.
"""

import ast
import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, cast

from codemods.analysis import classes, containers, exports, implied, reaching, signatures
from codemods.analysis.containers import Element, Items, Key, Row
from codemods.analysis.control_flow import Join
from codemods.analysis.fixpoint import Answer, Equations
from codemods.analysis.graphs import closure
from codemods.analysis.module import Module
from codemods.analysis.project import Project
from codemods.analysis.refs import Ref, attributes_spelled, calls_spelled, neighbours, neighbours_with
from codemods.analysis.signatures import FunctionNode, Invocation
from codemods.analysis.syntax import callee, has_stars, is_none, is_stored, text_of

# A place with more origins than this counts as an unknown one, which keeps the cost linear.
_MOST_ORIGINS = 64
_flow = Equations()


class _Owner(NamedTuple):
    """What has attributes: a class of the project, its instances, or any other origin."""

    ref: Ref
    is_instance: bool = False


# Backward


def origins(ref: Ref) -> Answer[Ref]:
    """The places where the value may have been made, or beyond which it cannot be followed.

    That is a literal, an operation, a name of a library, class or function, a call of a class or a library,
    a parameter with callers that we cannot see, or an attribute or element of any of these.
    """
    return _origins(behind(ref))


def behind(ref: Ref) -> Ref:
    """For a read of a variable its one source, and otherwise the place itself.

    All reads of one definition then share their answers.
    """
    module, node = ref
    if type(node) is ast.Name and type(node.ctx) is not ast.Store and not module.resolve(node):
        return ref.to(reaching.definition_of(module, node) or node)
    return ref


@_flow.equation
def _origins(ref: Ref) -> Iterable[Ref]:
    found: dict[Ref, None] = {}
    for source in sources(ref):
        found.update(dict.fromkeys([ref] if source == ref else origins(source)))
        if len(found) > _MOST_ORIGINS and not ref.module.project.closed_world:
            return [ref]
    return found


@_flow.equation
def sources(ref: Ref) -> Iterable[Ref]:
    """The places that hand their value straight to this one."""
    module, node = ref
    match node:
        case Join():
            return map(ref.to, node.parts)
        case ast.Name() | ast.Attribute() | ast.alias() if module.resolve(node):
            return [ref]
        case ast.Name() | ast.Attribute() | ast.Subscript() | ast.Tuple() | ast.List() if is_stored(node):
            return [ref.to(containers.bound_value(module, node) or node), *_set_from_outside(ref)]
        case ast.Name() if definition := reaching.definition_of(module, node):
            return [ref.to(definition)]
        case ast.Name() | ast.alias():
            return exports.imported_bindings(ref) or [ref]
        case ast.arg():
            return _arguments_for(ref)
        case ast.Attribute():
            return exports.imported_bindings(ref) or _attribute_values(ref, node)
        case ast.IfExp(_, first, second):
            return [ref.to(first), ref.to(second)]
        case ast.BoolOp(_, choices):
            return map(ref.to, choices)
        case ast.NamedExpr(_, value):
            return [ref.to(value)]
        case ast.Call():
            return _call_results(ref, node)
    return _element_values(ref)


def value_before(update: Ref) -> list[Ref]:
    """The places behind what `x += ...` reads."""
    target = cast(ast.AugAssign, update.node).target
    if isinstance(target, ast.Name):
        return [update.to(reaching.definition_of(update.module, target) or Join())]
    if isinstance(target, ast.Attribute):
        return list(_attribute_values(update.to(target), target))
    return list(_element_values(update.to(target)))


def _set_from_outside(binding: Ref) -> Iterable[Ref]:
    """What other modules put in a global's place: `settings.RATE = 0.1`."""
    module, node = binding
    if not isinstance(node, ast.Name) or not module.project.importers[module]:
        return ()
    is_set = module.scope_of(node) is module.tree and neighbours_with(module, node.id, True)
    return _accesses_of(module, binding.to(module.tree), node.id, True) if is_set else ()


def _arguments_for(parameter: Ref) -> Iterator[Ref]:
    function = parameter.to(parameter.module.scope_of(parameter.node))
    if classes.class_of_receiver(parameter) or containers.is_rest(parameter):
        yield parameter
        return
    default = signatures.default_of(function.node, parameter.node)
    for invocation in _invocations(function):
        call = cast(ast.Call, invocation.call.node) if invocation else None
        if invocation and (argument := invocation.arguments.get(cast(ast.arg, parameter.node))):
            yield invocation.call.to(argument)
            continue
        if default:
            yield parameter.to(default)
        if not call or not default or has_stars(call):
            yield parameter
        if invocation and call and has_stars(call) and parameter.module.project.closed_world:
            given = (passed.value for passed in invocation.passed if passed.parameter is parameter.node)
            yield from map(invocation.call.to, given)


def _call_results(ref: Ref, call: ast.Call) -> Iterator[Ref]:
    if ref.module.project.closed_world and (passed_on := implied.values_passed_on(ref.module, call)):
        yield from map(ref.to, passed_on)
        return
    for invocation in _targets(ref):
        if invocation is None:
            yield from _element_values(ref)
        elif getattr(invocation.function.node, "name", "") == "__init__" or _called(call) is not call.func:
            yield ref
        else:
            yield from signatures.results(invocation.function) or [ref]


# Containers


def _element_values(ref: Ref) -> Iterator[Ref]:
    if (element := containers.element_of(ref)) is None:
        yield ref
        return
    container, key = element
    is_updated = isinstance(ref.module.parent(container.node), ast.AugAssign) and is_stored(container.node)
    places = value_before(ref.to(ref.module.index.parents[container.node])) if is_updated else [container]
    for origin in (origin for place in places for origin in origins(place)):
        if is_none(origin.node):
            continue
        if not _is_container(origin):
            yield ref
        elif origin == container and isinstance(ref.node, Element):
            yield from (value or ref for value in _look_up(origin, key))
        else:
            yield origin.to(Element(origin.node, key))
            yield from map(ref.to, ref.node.args[1:] if isinstance(ref.node, ast.Call) else ())


@_flow.equation
def _is_container(origin: Ref) -> list[bool]:
    return [] if _initial_entries(origin) is None else [True]


def _initial_entries(origin: Ref) -> list[containers.Entry] | None:
    module, node = origin
    if isinstance(node, ast.Call) and module.resolve(node.func) == "builtins.map":
        return [(Key.ANY, implied.call_made_by(module, node))]
    return containers.initial_entries(origin)


def is_container(origin: Ref) -> bool:
    """Whether it makes a container whose entries the source shows. `a + b` counts, though it may be a sum."""
    return bool(_is_container(origin))


def entries_under(container: Ref, key: Hashable) -> list[Ref]:
    """The places whose values are put under a key, into the container that an origin makes."""
    return list(filter(None, _look_up(container, key)))


def _look_up(container: Ref, key: Hashable) -> Iterator[Ref | None]:
    entries = _entries(container).by_key
    may_have_moved = isinstance(key, int) and None in entries.get(Key.ANY, ())
    if key is Key.LOOP and containers.is_dict(container):
        keys = [Key.KEYS]
    elif key in (Key.LOOP, Key.ANY) or may_have_moved:
        keys = [known for known in entries if known not in (Key.KEYS, Key.COPY)]
    else:
        keys = [key] if key is Key.KEYS else [key, Key.ANY]  # type: ignore[list-item]
    yield from (value for known in keys for value in entries.get(known, ()))
    for copied in entries.get(Key.COPY, ()):
        if containers.is_dict(container) and any(map(_holds_pairs, origins(copied))):
            yield copied.to(Element(Element(copied.node), int(key not in (Key.LOOP, Key.KEYS))))
        else:
            yield copied.to(Element(copied.node, key))


def _holds_pairs(origin: Ref) -> bool:
    """Whether what a dict is made from is no dict itself, nor a copy of one."""
    entries = _initial_entries(origin)
    return (
        entries is not None
        and not containers.is_dict(origin)
        and all(key is not Key.COPY for key, _ in entries)
    )


@_flow.equation
def _entries(container: Ref) -> Iterator[tuple[Hashable, Ref | None]]:
    for key, value in _initial_entries(container) or ():
        yield key, container.to(value) if value else None
    if isinstance(container.node, ast.arg):
        yield from _rest_entries(container)
    if isinstance(container.node, ast.Tuple | Row | Items):
        return
    is_closed = container.module.project.closed_world
    for use in [use for use, _ in _changes_of(container)] if is_closed else uses(container):
        for key, value in containers.entries_added(use):
            yield key, use.to(value) if value else None


def _rest_entries(rest: Ref) -> Iterator[tuple[Hashable, Ref | None]]:
    for invocation in (
        _invocations(rest.to(rest.module.scope_of(rest.node))) if containers.is_rest(rest) else ()
    ):
        if invocation is None:
            yield Key.ANY, None
            continue
        for passed in invocation.passed:
            if passed.parameter is rest.node:
                yield passed.key, invocation.call.to(passed.value)
    yield Key.KEYS, None


def changes(container: Ref) -> list[ast.AST]:
    """The statements, targets and calls that change in place what an origin makes."""
    return [change for _, change in _changes_of(container)]


def _changes_of(container: Ref) -> list[tuple[Ref, ast.AST]]:
    return _changes(container.module.project).by_key.get(container, [])


@_flow.equation
def _changes(project: Project) -> Iterator[tuple[Ref, tuple[Ref, ast.AST]]]:
    for module in project.modules:
        for changed, change in containers.changed_containers(module):
            use = Ref(module, changed)
            yield from ((origin, (use, change)) for origin in _objects(use))


@_flow.equation
def _objects(ref: Ref) -> Iterator[Ref]:
    """The origins, where `x += ...` also stands for the object that it may have changed."""
    for origin in origins(ref):
        yield origin
        for before in value_before(origin) if isinstance(origin.node, ast.AugAssign) else ():
            yield from _objects(before)


def elements(container: Ref, key: Hashable = Key.LOOP) -> Ref:
    """The place for what a loop over a container yields, or for what it holds under a key."""
    return container.to(Element(container.node, key))


# Attributes


def defined(origin: Ref) -> Ref | None:
    """The project's class, function or lambda that an origin is."""
    if isinstance(origin.node, FunctionNode | ast.ClassDef):
        return origin
    own = origin.module.definition(origin.node)
    return Ref(own.module, own.node) if own and isinstance(own.node, FunctionNode | ast.ClassDef) else None


def instance_of(origin: Ref) -> list[Ref]:
    """The project's classes of which an origin is an instance: by construction, as `self`, by annotation."""
    module, node = origin
    if isinstance(node, ast.Call):
        return [owner.ref for owner in _owners(origin.to(_called(node))) if _is_class(owner)]
    if not isinstance(node, ast.arg):
        return []
    if cls := classes.class_of_receiver(origin):
        return [] if classes.is_class_parameter(origin) else [cls]
    annotated = defined(origin.to(node.annotation)) if node.annotation else None
    return [annotated] if annotated and isinstance(annotated.node, ast.ClassDef) else []


def _called(call: ast.Call) -> ast.expr:
    """What a call runs. With Ray, `Actor.remote(...)` constructs and `actor.step.remote(...)` calls."""
    function = call.func
    if not isinstance(function, ast.Attribute) or function.attr != "remote":
        return function
    match function.value:
        case ast.Call(ast.Attribute(configured, "options")):
            return configured
    return function.value


def _call_of(mention: Ref) -> ast.Call | None:
    """The call that runs what an expression names."""
    outer = itertools.islice(mention.module.ancestors(mention.node), 4)  # as far as `x.options().remote()`
    return next(
        (call for call in outer if isinstance(call, ast.Call) and _called(call) is mention.node), None
    )


def _is_class(owner: _Owner) -> bool:
    return isinstance(owner.ref.node, ast.ClassDef) and not owner.is_instance


def _family(cls: Ref) -> list[Ref]:
    return classes.subclasses(cls.module, cast(ast.ClassDef, cls.node))


def _owners(ref: Ref) -> Answer[_Owner]:
    return _owners_at(behind(ref))


@_flow.equation
def _owners_at(ref: Ref) -> Iterator[_Owner]:
    for origin in _origins(ref):
        if isinstance(origin.node, ast.arg) and classes.class_of_receiver(origin):
            is_instance = not classes.is_class_parameter(origin)
            yield from (_Owner(cls, is_instance) for cls in receivers(origin))
        elif instances := instance_of(origin):
            is_exact = isinstance(origin.node, ast.Call)
            yield from (_Owner(cls, True) for cls in (instances if is_exact else _family(instances[0])))
        elif not is_none(origin.node):
            yield _Owner(defined(origin) or _module_named(origin) or origin)
            if callee(*origin) in containers.COPIES:
                copied = (origin.to(given) for given in cast(ast.Call, origin.node).args[:1])
                yield from (owner for given in copied for owner in _owners(given) if owner.is_instance)


@_flow.equation
def receivers(parameter: Ref) -> Iterator[Ref]:
    """The classes that a method's `self` may be of. In a closed world, only those that use the method."""
    method = parameter.to(parameter.module.scope_of(parameter.node))
    cls, name = method.to(method.module.scope_of(method.node)), getattr(method.node, "name", "")
    _, *heirs = family = _family(cls)
    if not heirs or not cls.module.project.closed_world or name.startswith("__"):
        yield from family
        return
    yield cls
    for heir in heirs:
        is_used = classes.foreign_bases(heir) or _accesses_of(heir.module, heir, name, False)
        if is_used and method in classes.member(classes.ancestry(heir), name):
            yield heir
    for read in _accesses_of(cls.module, cls, name, False):
        owner = read.to(cast(ast.Attribute, read.node).value)
        override = read.module.enclosing(read.node, ast.FunctionDef)
        if override and (_is_super(owner) or defined(owner)):
            firsts = (read.to(first) for first in override.args.args[:1])
            for first in filter(classes.class_of_receiver, firsts):
                yield from (heir for heir in receivers(first) if heir in heirs)


def _module_named(origin: Ref) -> Ref | None:
    own = origin.module.definition(origin.node)
    return Ref(own.module, own.node) if own and isinstance(own.node, ast.Module) else None


def _is_opaque(origin: Ref) -> bool:
    """Whether an origin could be anything, an instance of the project's classes too."""
    module, node = origin
    if module.project.closed_world:
        return False
    if isinstance(node, ast.Call):
        return module.resolve(node.func) in (None, "builtins.getattr", "pickle.load", *containers.COPIES)
    is_trail_end = isinstance(node, ast.arg | ast.Name | ast.Attribute | ast.Subscript | Element | Join)
    return is_trail_end and not module.resolve(node)


@_flow.equation
def _accesses(module: Module, name: str, is_store: bool) -> Iterator[tuple[Ref | None, Ref]]:
    """A module's reads or writes of an attribute, each under its owners; under None if it may be any."""
    for attribute in attributes_spelled(module, name):
        is_update = isinstance(module.parent(attribute), ast.AugAssign)
        if is_stored(attribute) == is_store or (is_update and not is_store):
            access = Ref(module, attribute)
            for owner in _owners(access.to(attribute.value)):
                for key in _searched(owner.ref) if _is_super(owner.ref) else [owner.ref]:
                    yield key, access
                if _is_opaque(owner.ref):
                    yield None, access


@_flow.equation
def _accesses_of(home: Module, owner: Ref | None, name: str, is_store: bool) -> Iterator[Ref]:
    for module in neighbours_with(home, name, is_store):
        yield from _accesses(module, name, is_store).by_key.get(owner, ())


@_flow.equation
def _set_by_name(home: Module) -> Iterator[tuple[Ref, tuple[str | None, Ref | None]]]:
    """Each owner of a `setattr` or a `__dict__`, with the name and the value if the source shows them."""
    for module, call in calls_spelled(neighbours(home), "setattr"):
        for owner in _owners(Ref(module, call.args[0])) if call.args[2:] else ():
            yield owner.ref, (text_of(call.args[1]), Ref(module, call.args[2]))
    for module in neighbours_with(home, "__dict__"):
        for table in attributes_spelled(module, "__dict__"):
            yield from ((owner.ref, (None, None)) for owner in _owners(Ref(module, table.value)))


def set_by_name(cls: Ref, name: str | None) -> list[Ref]:
    """What `setattr` may put under this name on a class's instances; without a name, under any."""
    found = _set_by_name(cls.module).by_key.get(cls, ())
    return [value for key, value in found if value and (None in (key, name) or key == name)]


def stores(cls: Ref, name: str) -> list[Ref]:
    """The targets that set this attribute on a class or its instances."""
    return list(_accesses_of(cls.module, cls, name, True))


def variants(function: Ref) -> list[Ref]:
    """A function, and those that the project's own decorators put in its place."""
    if not getattr(function.node, "decorator_list", None):
        return [function]
    made = (origins(function.to(call)) for call in implied.decorations(*function))
    wrappers = (defined(origin) for found in made for origin in found)
    own = (wrapper for wrapper in wrappers if wrapper and isinstance(wrapper.node, FunctionNode))
    return list(dict.fromkeys([function, *own]))


def members(owner: Ref, name: str) -> list[Ref]:
    """What binds a name in the body of the nearest class that has it, for a class or for `super()`."""
    return [variant for member in classes.member(_searched(owner), name) for variant in variants(member)]


def _is_super(origin: Ref) -> bool:
    return isinstance(origin.node, ast.Call) and origin.module.resolve(origin.node.func) == "builtins.super"


def _searched(owner: Ref) -> list[Ref]:
    """The classes in whose bodies an owner's attributes are looked up."""
    module, node = owner
    if _is_super(owner) and (cls := module.enclosing(node, ast.ClassDef)):
        return classes.lineage(module, cls)[1:]
    return classes.ancestry(owner) if isinstance(node, ast.ClassDef) else []


def _attribute_values(ref: Ref, attribute: ast.Attribute) -> Iterator[Ref]:
    for owner in _owners(ref.to(attribute.value)):
        yield from (value or ref for value in _values_under(owner.ref, attribute.attr))


@_flow.equation
def _values_under(owner: Ref, name: str) -> Iterator[Ref | None]:
    """What `owner.name` holds; None stands for a method, or for something unknown."""
    is_own = isinstance(owner.node, ast.ClassDef)
    stored = stores(owner, name) if neighbours_with(owner.module, name, True) else []
    declared = members(owner, name)
    yield from stored
    if containers.record_fields(*owner) is not None:
        yield from _look_up(owner, name)
    if is_own:
        yield from _accesses_of(owner.module, None, name, True)
        for key, value in _set_by_name(owner.module).by_key.get(owner, ()):
            if key in (name, None):
                yield value if key else None
    for member in declared:
        if not isinstance(member.node, FunctionNode):
            yield member
        elif signatures.PROPERTIES.intersection(classes.decorators(member)):
            results = signatures.results(member)
            yield from results
            if not results:
                yield None
        elif "setter" not in classes.decorators(member):
            yield None
    if not declared and not (stored and is_own):
        yield None


def same_attribute(ref: Ref) -> list[Ref]:
    """The place and, if it is `x.a`, every read of `a` on the same object."""
    if not isinstance(attribute := ref.node, ast.Attribute):
        return [ref]
    owners = _owners(ref.to(attribute.value))
    return [
        ref,
        *(read for owner, _ in owners for read in _accesses_of(ref.module, owner, attribute.attr, False)),
    ]


# Forward


@_flow.equation
def uses(ref: Ref) -> Iterator[Ref]:
    """The expressions, with this value, that do more than hand it on to a place that we can see."""
    return (place for place in closure([ref], destinations) if place in destinations(place))


@_flow.equation
def destinations(ref: Ref) -> Iterable[Ref]:
    """The places that get their value straight from this one."""
    module, node = ref
    parent = module.parent(node)
    if isinstance(node, ast.AugAssign):
        return _readers(ref.to(node.target))
    if isinstance(parent, ast.AugAssign):
        return [ref]
    if is_stored(node) or not isinstance(node, ast.expr):
        return _readers(ref)
    match parent:
        case ast.Assign(targets):
            return [
                ref.to(target) if isinstance(target, ast.Name | ast.Attribute) else ref for target in targets
            ]
        case ast.AnnAssign(target, _, value) | ast.withitem(value, ast.expr() as target) if value is node:
            return [ref.to(target)]
        case ast.NamedExpr(target):
            return [ref.to(target), ref.to(parent)]
        case ast.BoolOp():
            return [ref.to(parent)]
        case ast.Tuple():
            return _unpacked_to(ref, parent)
        case ast.IfExp(test) if test is not node:
            return [ref.to(parent)]
        case ast.Return() | ast.Lambda():
            return _result_takers(ref, ref.to(module.scope_of(node)))
        case ast.arguments():
            function = module.index.parents[parent]
            parameters = (*signatures.positional(function), *parent.kwonlyargs)
            return [ref.to(taker) for taker in parameters if signatures.default_of(function, taker) is node]
        case ast.keyword():
            return _parameters_given(ref, ref.to(module.index.parents[parent]))
        case ast.Call(function) if function is not node:
            return _parameters_given(ref, ref.to(parent))
    return [ref]


def _unpacked_to(item: Ref, display: ast.Tuple) -> Iterator[Ref]:
    for use in uses(item.to(display)):
        match use.module.parent(use.node):
            case ast.Assign([ast.Tuple(targets)]) if len(targets) == len(display.elts):
                target = targets[display.elts.index(cast(ast.expr, item.node))]
                is_plain = not any(isinstance(part, ast.Starred) for part in (*targets, *display.elts))
                yield use.to(target) if is_plain and isinstance(target, ast.Name | ast.Attribute) else item
            case _:
                yield item


def _readers(binding: Ref) -> Iterator[Ref]:
    module, node = binding
    if isinstance(node, ast.Attribute):
        for owner in _owners(binding.to(node.value)):
            yield from _accesses_of(owner.ref.module, owner.ref, node.attr, False)
        yield from _accesses_of(module, None, node.attr, False)
        return
    name = reaching.bound_by(node)
    if not name and not isinstance(node, Join):
        yield binding
        return
    yield from map(binding.to, reaching.readers_of(module, node))
    scope = module.index.scope_bound_in(name, node) if name else None
    if name and scope is module.tree:
        yield from exports.importing(binding, name)
    elif name and isinstance(scope, ast.ClassDef):
        for cls in _family(binding.to(scope)):
            yield from _accesses_of(cls.module, cls, name, False)
        yield from _accesses_of(module, None, name, False) if name != "__init__" else ()


def reads_reached(binding: Ref) -> list[Ref]:
    """The expressions, in any module, that read a variable while it may hold what this binding gave it."""
    found = closure(
        destinations(binding),
        lambda place: destinations(place) if isinstance(place.node, Join | ast.alias) else (),
    )
    return [place for place in found if place != binding and isinstance(place.node, ast.expr)]


def _result_takers(result: Ref, function: Ref) -> Iterator[Ref]:
    if signatures.PROPERTIES.intersection(classes.decorators(function)):
        yield from _readers(function)
    else:
        for invocation in _invocations(function):
            call = cast(ast.Call, invocation.call.node) if invocation else None
            yield invocation.call if invocation and call and _called(call) is call.func else result


def _parameters_given(argument: Ref, call: Ref) -> Iterator[Ref]:
    for invocation in _targets(call) if isinstance(call.node, ast.Call) else [None]:
        given = invocation.arguments.items() if invocation else ()
        takers = [parameter for parameter, value in given if value is argument.node]
        yield invocation.function.to(takers[0]) if invocation and takers else argument


# The call graph


@_flow.equation
def _targets(call: Ref) -> Iterator[Invocation | None]:
    """What a call runs; None stands for code that is not the project's, or is unknown."""
    for origin in origins(call.to(_called(cast(ast.Call, call.node)))):
        own = defined(origin)
        if isinstance(origin.node, ast.Attribute) and not own:
            for owner in _owners(origin.to(origin.node.value)):
                yield from _method_targets(call, owner, origin.node.attr)
        elif own and isinstance(own.node, FunctionNode):
            is_bound = "classmethod" in classes.decorators(own)
            yield from (Invocation(call, variant, is_bound) for variant in variants(own))
        elif not is_none(origin.node):
            for owner in _owners(origin):
                name = "__call__" if owner.is_instance else "__init__"
                yield from _method_targets(call, _Owner(owner.ref, True), name)


def _method_targets(call: Ref, owner: _Owner, name: str) -> Iterator[Invocation | None]:
    declared = members(owner.ref, name)
    if name == "__call__" and not declared:
        declared = members(owner.ref, "call")  # Keras's `__call__` passes its arguments on.
    for member in declared:
        decorators = classes.decorators(member)
        is_bound = "classmethod" in decorators or not (_is_class(owner) or "staticmethod" in decorators)
        yield Invocation(call, member, is_bound) if isinstance(member.node, FunctionNode) else None
    if not declared:
        yield None


@_flow.equation
def _invocations(function: Ref) -> Iterator[Invocation | None]:
    """The calls of a function; None stands for those that we cannot see."""
    module, node = function
    if module.project.closed_world:
        yield from _calls_by_target(module.project).by_key.get(function, [None])
        return
    owner = function.to(module.scope_of(node))
    is_method = isinstance(owner.node, ast.ClassDef) and not isinstance(node, ast.Lambda)
    name = getattr(node, "name", "")
    mentions = list(uses(function))
    if is_method and name in ("__init__", "__call__", "call"):
        heirs = [cls for cls in _family(owner) if function in classes.member(classes.ancestry(cls), name)]
        of_classes = [use for cls in heirs for use in uses(cls) if not _is_only_named(use)]
        mentions += of_classes if name == "__init__" else _called_instances(of_classes)
    is_hook = is_method and name != "__init__" and (name.startswith("__") or classes.foreign_bases(owner))
    if is_hook or not mentions or signatures.is_wrapped(function):
        yield None
    for mention in mentions:
        if (call := _call_of(mention)) is None:
            yield None
            continue
        for target in _targets(mention.to(call)):
            if target is None or target.function == function:
                yield target


@_flow.equation
def _calls_by_target(project: Project) -> Iterator[tuple[Ref, Invocation]]:
    for module in project.modules:
        for call in implied.all_calls(module):
            yield from ((target.function, target) for target in _targets(call) if target)


def _is_only_named(use: Ref) -> bool:
    """Whether a use of a class makes no instance: as a base, an annotation, or the owner of an attribute."""
    parent = use.module.parent(use.node)
    if isinstance(parent, ast.Call):
        return use.module.resolve(parent.func) in (
            "builtins.super",
            "builtins.isinstance",
            "builtins.issubclass",
        )
    if isinstance(parent, ast.Attribute):
        return parent.attr not in ("remote", "options")
    return isinstance(parent, ast.ClassDef | ast.arg | ast.FunctionDef)


def _called_instances(of_classes: list[Ref]) -> Iterator[Ref]:
    for mention in of_classes:
        made = _call_of(mention)
        for use in uses(mention.to(made)) if made else ():
            if getattr(use.module.parent(use.node), "func", None) is use.node:
                yield use


def callees(call: Ref) -> list[Invocation]:
    """The project's functions that a call may run. For a class that is its `__init__`."""
    return [invocation for invocation in _targets(call) if invocation]


def calls_only_the_project(call: Ref) -> bool:
    return None not in _targets(call)


def callers(function: Ref) -> list[Invocation]:
    """The calls that may run a function, a method or a lambda."""
    return [invocation for invocation in _invocations(function) if invocation]


def has_unseen_callers(function: Ref) -> bool:
    """Whether a library, or code that we cannot follow, may call it. True too if nothing calls it."""
    return None in _invocations(function) or not callers(function)


def reachable(functions: Iterable[Ref]) -> list[Ref]:
    """The functions, and all of the project's that calling them may run."""
    return closure(functions, _functions_called)


def _functions_called(code: Ref) -> Iterator[Ref]:
    for call in signatures.calls_in(code):
        yield from (invocation.function for invocation in callees(code.to(call)))


def passed_to(module: Module, parameter: ast.arg) -> list[tuple[Module, ast.expr]]:
    """What the project passes for a plain function's parameter. Nothing, unless every call shows it."""
    function = Ref(module, module.scope_of(parameter))
    is_plain = isinstance(function.node, ast.FunctionDef) and not isinstance(
        module.parent(function.node), ast.ClassDef
    )
    if not is_plain or has_unseen_callers(function):
        return []
    given = [(caller.call.module, caller.arguments.get(parameter)) for caller in callers(function)]
    shown = [(user, value) for user, value in given if value]
    return shown if len(shown) == len(given) else []
