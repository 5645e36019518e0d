"""What an expression may hold: a tensor, a variable, a session, a trainer, a policy, a config..."""

import ast
from collections.abc import Hashable, Iterable, Iterator
from typing import cast

from codemods.analysis import classes, containers, flow, library, signatures
from codemods.analysis.containers import Key
from codemods.analysis.fixpoint import Answer, Equations
from codemods.analysis.library import Kind, Maker, Many, ValueKind
from codemods.analysis.refs import Ref, dependents, neighbours
from codemods.analysis.values import key_of, put_under

_TENSORS = (ValueKind.TENSOR, ValueKind.VARIABLE)
_kinds = Equations()


def is_surely(ref: Ref, *wanted: Kind) -> bool:
    """Whether the value is one of these whichever way the program goes. A `None` on some path is ignored."""
    found = set(kinds_of(ref)) - {ValueKind.NONE}
    return bool(found) and found.issubset(wanted)


def may_be(ref: Ref, *wanted: Kind) -> bool | None:
    """True if some path gives one of these, or the code uses it as only they allow; None if nothing tells."""
    found = set(kinds_of(ref)) - {ValueKind.NONE}
    if not found.isdisjoint(wanted):
        return True
    if found and ValueKind.UNKNOWN not in found:
        return False
    return (
        any(not library.TELLTALES.get(kind, frozenset()).isdisjoint(members_used(ref)) for kind in wanted)
        or None
    )


def fits(ref: Ref, kind: Kind) -> bool:
    """`may_be`, or nothing tells but its uses, and this kind allows them all.

    One use is enough for a parameter whose callers we cannot see. Anything else needs two.
    """
    if (verdict := may_be(ref, kind)) is not None:
        return verdict
    used = {name for name in members_used(ref) if "." not in name}
    return used <= library.INTERFACES[kind] and (len(used) > 1 or is_passed_in(ref))


def is_passed_in(ref: Ref) -> bool:
    """Whether the value may come from a caller that we cannot see."""
    parameters = (origin for origin in flow.origins(ref) if isinstance(origin.node, ast.arg))
    return not all(map(classes.class_of_receiver, parameters))


def members_used(ref: Ref) -> set[str]:
    """The attributes that the program reads on this value anywhere: `a`, and `a.b` for `value.a.b`."""
    return {name for origin in flow.origins(ref) for name in _members_read(origin)}


@_kinds.equation
def _members_read(origin: Ref) -> Iterator[str]:
    for module, node in (use for alias in flow.same_attribute(origin) for use in flow.uses(alias)):
        if isinstance(first := module.parent(node), ast.Attribute):
            yield first.attr
            if isinstance(second := module.parent(first), ast.Attribute):
                yield f"{first.attr}.{second.attr}"


def is_tensor(ref: Ref) -> bool:
    """Whether it is surely a tensor or a TensorFlow variable."""
    return is_surely(ref, *_TENSORS)


def surely_holds(ref: Ref, *wanted: Kind, key: Hashable = Key.LOOP) -> bool:
    """Whether it is a container, and a loop over it yields only these. `Key.ANY` asks for a dict's values."""
    return set(kinds_of(ref)).isdisjoint(_TENSORS) and is_surely(flow.elements(ref, key), *wanted)


def holds_tensors(ref: Ref) -> bool:
    return surely_holds(ref, *_TENSORS)


def is_hashed(ref: Ref) -> bool:
    """Whether it may be a dict or a set."""
    return any(containers.is_dict(origin) or containers.is_set(origin) for origin in flow.origins(ref))


def kinds_of(ref: Ref) -> Answer[Kind]:
    return _kinds_at(flow.behind(ref))


@_kinds.equation
def _kinds_at(ref: Ref) -> Iterator[Kind]:
    for source in flow.sources(ref):
        yield from _made_at(ref) if source == ref else kinds_of(source)


def _made_at(ref: Ref) -> Iterable[Kind]:
    module, node = ref
    if own := flow.defined(ref):
        return [Maker(kind_of_class(own), True) if isinstance(own.node, ast.ClassDef) else ValueKind.OTHER]
    if dotted := module.resolve(node):
        return _named(ref, dotted)
    if element := containers.element_of(ref):
        return _items(*element)
    match node:
        case ast.Constant(value):
            return [ValueKind.NONE if value is None else ValueKind.DATA]
        case ast.JoinedStr():
            return [ValueKind.DATA]
        case ast.BinOp(left, ast.Mod()):  # It may format a string.
            return _computed([ref.to(left)], [ref.to(left)])
        case ast.arg():
            return _passed_in(ref, node)
        case ast.Attribute(owner, name):
            return _members(ref.to(owner), name)
        case ast.Call():
            return _results(ref, node)
        case ast.Subscript(whole):
            return [ValueKind.TENSOR if kind in _TENSORS else kind for kind in kinds_of(ref.to(whole))]
        case ast.UnaryOp(ast.USub(), operand):
            return _computed([ref.to(operand)], [ref.to(operand)])
        case ast.BinOp(left, _, right):
            return _computed([ref.to(left)], [ref.to(right)])
        case ast.AugAssign(value=right):
            return _computed(flow.value_before(ref), [ref.to(right)])
    return [ValueKind.UNKNOWN if containers.initial_entries(ref) is None else ValueKind.CONTAINER]


def _named(ref: Ref, dotted: str) -> Iterable[Kind]:
    if isinstance(ref.node, ast.Attribute):
        owner = library.kind_of_name(dotted.rpartition(".")[0])
        if isinstance(owner, Maker) and owner.is_class and owner.gives is not ValueKind.OTHER:
            known = library.kind_of_name(dotted)
            return [known if known is not ValueKind.UNKNOWN else _member(owner, ref.node.attr)]
    return [library.kind_of_name(dotted)]


def kind_of_class(cls: Ref) -> Kind:
    """What the instances of one of the project's classes are, by its bases."""
    bases = [kind for base in classes.foreign_bases(cls) for kind in kinds_of(base)]
    bases += _mixed_into(cls)
    known = [kind.gives for kind in bases if isinstance(kind, Maker) and kind.gives is not ValueKind.OTHER]
    return known[0] if known else ValueKind.UNKNOWN if ValueKind.UNKNOWN in bases else ValueKind.OTHER


def _mixed_into(cls: Ref) -> Iterator[Kind]:
    """The classes that RLlib builds with this one among their `mixins`."""
    if not any(put_under(module, "mixins") for module in dependents(cls.module)):
        return
    for use in flow.uses(cls):
        listed = use.module.parent(use.node)
        for module, mixins in flow.uses(use.to(listed)) if isinstance(listed, ast.List) else ():
            if key_of(module, mixins) == "mixins" and (call := module.enclosing(mixins, ast.Call)):
                yield from kinds_of(Ref(module, call))


def _computed(lefts: list[Ref], rights: list[Ref]) -> Iterator[Kind]:
    left_kinds, right_kinds = ([kind for ref in side for kind in kinds_of(ref)] for side in (lefts, rights))
    for left in left_kinds:
        for right in right_kinds:
            if left in _TENSORS or right in _TENSORS:
                yield ValueKind.TENSOR
            elif left == right and (isinstance(left, Many) or left in (ValueKind.DATA, ValueKind.OTHER)):
                yield left
            else:
                is_list = any(isinstance(kind, Many) or kind is ValueKind.CONTAINER for kind in (left, right))
                yield ValueKind.CONTAINER if is_list else ValueKind.UNKNOWN


def _items(container: Ref, key: Hashable) -> Iterator[Kind]:
    """The elements that `flow` cannot find, because a library made the container."""
    found = [kind for kind in kinds_of(container) if kind is not ValueKind.NONE]
    for kind in found:
        if isinstance(kind, Many):
            yield kind.item
        elif kind in _TENSORS:
            yield ValueKind.TENSOR
        elif kind is ValueKind.GRADIENT_PAIR and key == 1:
            yield ValueKind.VARIABLE
        elif kind is ValueKind.CONFIG and key == "model":
            yield ValueKind.MODEL_CONFIG
        elif kind is ValueKind.RESULT and key == "config":
            yield ValueKind.CONFIG
        else:
            yield library.ITEMS.get(key, ValueKind.UNKNOWN)


def _members(owner: Ref, name: str) -> Iterator[Kind]:
    for kind in kinds_of(owner):
        if kind is not ValueKind.NONE:
            found = _member(kind, name)
            # An attribute of one of the project's own objects was set somewhere that we did not see.
            is_own = found is ValueKind.OTHER and any(map(flow.instance_of, flow.origins(owner)))
            yield ValueKind.UNKNOWN if is_own else found


def _member(owner: Kind, name: str) -> Kind:
    if isinstance(owner, Maker) and name in library.SAME_CLASS:
        return owner if name == "remote" else Maker(owner)
    known = library.MEMBERS.get(owner, {}).get(name) or library.ON_ANYTHING.get(name)
    return known or (ValueKind.OTHER if owner is ValueKind.OTHER else ValueKind.UNKNOWN)


def _results(ref: Ref, call: ast.Call) -> Iterator[Kind]:
    function = ref.module.resolve(call.func)
    entries = containers.initial_entries(ref)
    if ref.module.resolve(getattr(call.func, "func", call.func)) == "ray.remote" and call.args:
        yield from kinds_of(ref.to(call.args[0]))
    elif function == "builtins.super" and (cls := ref.module.enclosing(call, ast.ClassDef)):
        yield kind_of_class(ref.to(cls))
    elif entries is not None:
        is_copy = function in containers.COPIES or getattr(call.func, "attr", "") == "copy"
        copied = entries[0][1] if is_copy and entries else None
        yield from kinds_of(ref.to(copied)) if copied else [ValueKind.CONTAINER]
        merged = (kinds_of(ref.to(value)) for key, value in entries if value and key is Key.COPY)
        yield from (kind for found in merged for kind in found if kind is ValueKind.CONFIG)
    elif (
        isinstance(call.func, ast.Attribute)
        and call.func.attr == "build"
        and _is_builder(ref.to(call.func.value))
    ):
        yield ValueKind.TRAINER
    else:
        for kind in kinds_of(ref.to(call.func)):
            if isinstance(kind, Maker):
                yield kind.gives
            elif isinstance(kind, Many) and not call.args and not call.keywords:
                yield kind  # a list in Keras, a method in RLlib
            elif kind is ValueKind.UNKNOWN and {k.arg for k in call.keywords} >= library.TRAINER_KEYWORDS:
                yield ValueKind.UNKNOWN if function else ValueKind.TRAINER
            elif kind is not ValueKind.NONE:
                is_foreign = kind is ValueKind.OTHER and not flow.callees(ref)
                yield ValueKind.OTHER if is_foreign else ValueKind.UNKNOWN


def _is_builder(ref: Ref) -> bool:
    """Whether `build()` may be that of an `AlgorithmConfig`: neither the project nor TensorFlow has it."""
    is_known = any(flow.instance_of(origin) for origin in flow.origins(ref))
    has_ray = any("ray" in module.packages for module in neighbours(ref.module))
    return has_ray and not is_known and ValueKind.KERAS_MODEL not in kinds_of(ref)


def _passed_in(ref: Ref, parameter: ast.arg) -> Iterable[Kind]:
    """What a caller that we cannot see gives a parameter."""
    if cls := classes.class_of_receiver(ref):
        kinds = [kind_of_class(heir) for heir in classes.subclasses(cls.module, cast(ast.ClassDef, cls.node))]
        return kinds if flow.instance_of(ref) else [Maker(kind, True) for kind in kinds]
    annotated = kinds_of(ref.to(parameter.annotation)) if parameter.annotation else ()
    declared = [kind.gives for kind in annotated if isinstance(kind, Maker) and kind.is_class]
    if declared and (ValueKind.OTHER not in declared or flow.instance_of(ref)):
        return declared
    function = ref.to(ref.module.scope_of(parameter))
    if getattr(function.node, "name", "").startswith("on_") and parameter.arg in library.CALLBACK_KEYWORDS:
        return [library.CALLBACK_KEYWORDS[parameter.arg]]
    parameters = signatures.positional(function.node)
    position = parameters.index(parameter) if parameter in parameters else len(parameters)
    known = [given[position] for given in _library_arguments(function) if position < len(given)]
    return known or [ValueKind.UNKNOWN]


def _library_arguments(function: Ref) -> Iterator[tuple[Kind, ...]]:
    """The positional arguments with which a library calls a function or a method."""
    owner = function.to(function.module.scope_of(function.node))
    if isinstance(owner.node, ast.ClassDef) and isinstance(function.node, ast.FunctionDef):
        is_rays = any(base.startswith("ray.") for base in owner.module.bases(owner.node))
        heirs = classes.subclasses(owner.module, owner.node)
        for kind in [*map(kind_of_class, heirs), *([None] if is_rays else [])]:
            if given := library.OVERRIDES.get(kind, {}).get(function.node.name):
                yield ValueKind.OTHER, *given
    for module, node in flow.uses(function):
        call = module.parent(node)
        is_first = isinstance(call, ast.Call) and call.args[:1] == [node]
        role = key_of(module, node)
        if isinstance(call, ast.Call) and is_first:
            role = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
            if role in library.PASS_A_FUNCTION_ON:
                role = key_of(module, call)
        if role == "loss_fn" and len(signatures.positional(function.node)) == 2:
            role = "stats_fn"  # The oldest losses get only the policy and the batch.
        if role in library.CALLED_WITH:
            yield library.CALLED_WITH[role]
