"""Layers and variables that a model uses but does not hold as attributes."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Level, Mode, Module, Phase, Project, edits, project_rule, rule
from codemods.rllib.models.classes import Model, is_model, models, models_in
from codemods.rllib.models.keras_objects import is_tracked_class, makes_weights
from codemods.rllib.models.legacy_mode import ran_eagerly
from codemods.rllib.models.registrations import registrations
from codemods.rllib.models.syntax import (
    RUNTIME,
    assigned,
    callee,
    decorate,
    dotted_text,
    inside,
    is_decorated,
    is_stored,
    last_name,
    own_attribute,
    value_of,
    walk,
)
from codemods.rllib.source import source_ray

_FINDS = f"{RUNTIME}.variables.finds_variables"
_EXAMPLE = """
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

TRUNK = tf.keras.layers.Dense(2)

class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        return TRUNK(input_dict["obs"]), state

if __name__ == "__main__":
    ModelCatalog.register_custom_model("net", Net)
"""


@rule("RM160", Phase.MODELS, needles=("keras", "Variable"), mode=Mode.EAGER, example=_EXAMPLE)
def global_layer(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Keeps a layer in a script's global or class attribute one object for all the policies of a process.

    Ray pickles a model that is defined in `__main__` together with the globals that it uses, so each policy
    would get a copy of the layer.
    """
    if module.project.importers[module] and "__main__" not in module.text:
        return
    if not module.mentions(("register_custom_model", "custom_model")):
        return
    made: dict[ast.expr, str] = {}
    for model in models_in(module):
        for code in (each for each in model.code if each.module is module):
            made.update(_kept_outside(module, code.node))
    for value, key in made.items():
        shared = module.name_for(f"{RUNTIME}.variables.one_per_process", value)
        is_lazy = module.enclosing(value, ast.FunctionDef) is not None
        # A lambda does not see the names of the class body that it is in.
        names = (
            n
            for n in inside(value, ast.Name)
            if any(isinstance(b.scope, ast.ClassDef) for b in module.bindings(n))
        )
        head = " ".join(["lambda", ", ".join(sorted({f"{name.id}={name.id}" for name in names}))]).rstrip()
        change = edits.replace(value, shared, f"({head}: ", value, f", {key})" if is_lazy else ")")
        yield Finding(value, "Ray would give each policy its own copy of these weights", [change])


def _kept_outside(module: Module, code: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    """What makes weights for a global, a class attribute or a cache, each with code that names the place."""
    targets = [
        b.node for name in inside(code, ast.Name) for b in module.bindings(name) if _is_outside(b.scope)
    ]
    parts: list[ast.Attribute | ast.Subscript] = [*inside(code, ast.Attribute), *inside(code, ast.Subscript)]
    targets += [each for each in parts if is_stored(each) and _belongs_to_no_instance(module, each.value)]
    for target in dict.fromkeys(targets):
        value, key = assigned(module, target), f'"{dotted_text(target)}"'
        if isinstance(target, ast.Subscript):
            if any(inside(target.slice, ast.Call)):
                continue
            key = f'("{dotted_text(target.value)}", {module.source(target.slice)})'
        # A function that sets it on each call gives every model a layer of its own.
        is_once = not module.enclosing(target, ast.FunctionDef) or module.enclosing(target, ast.If)
        if value is not None and is_once and _holds_weights(module, value):
            yield value, key


def _is_outside(scope: ast.AST) -> bool:
    return isinstance(scope, ast.Module | ast.ClassDef)


def _belongs_to_no_instance(module: Module, owner: ast.expr) -> bool:
    if isinstance(owner, ast.Attribute):
        return owner.attr == "__class__" or _belongs_to_no_instance(module, owner.value)
    bindings = module.bindings(owner) if isinstance(owner, ast.Name) else []
    is_class = last_name(owner) == "cls" or callee(module, owner) == "builtins.type"
    return is_class or any(each.scope is module.tree for each in bindings)


def _holds_weights(module: Module, value: ast.expr) -> bool:
    """A layer or variable, a list or dict of them, or what a function of the project builds from them."""
    if isinstance(value, ast.List | ast.Tuple | ast.Dict | ast.ListComp | ast.DictComp):
        parts = (each for each in ast.iter_child_nodes(value) if isinstance(each, ast.expr))
        return any(_holds_weights(module, each) for each in parts)
    own = module.definition(value.func) if isinstance(value, ast.Call) else None
    if own and isinstance(own.node, ast.FunctionDef):
        results = [value_of(own.module, each.value) for each in inside(own.node, ast.Return) if each.value]
        return bool(results) and all(makes_weights(own.module, each) for each in results)
    return makes_weights(module, value)


@project_rule("RM161", Phase.MODELS, needles=("rllib",), mode=Mode.EAGER, example=_EXAMPLE)
def unfound_variables(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Reports weights that RLlib misses: in globals, class attributes, sets, closures or plain objects.

    Ray 2's graph policies trained them all the same, so code for Ray 2 gets `@finds_variables`, which adds
    what `forward` reads to the model's variables. Before that PPO and DQN left them untrained, and still do.
    """
    for model in models(project):
        forward = next(
            ((at, each) for at, each in model.methods if each.name in ("forward", "forward_rnn")), None
        )
        if not forward or registrations(model) or is_decorated(*forward, _FINDS):
            continue
        if not (hidden := next(_hidden_weights(model), None)):
            continue
        if source_ray(model.module) >= (2, 0) and not ran_eagerly(model.module):
            change = decorate(*forward, forward[0].name_for(_FINDS, forward[1]))
            yield (
                forward[0],
                Finding(forward[1], "graph mode trained weights that RLlib would not find", [change]),
            )
        else:
            message = (
                "RLlib does not find these weights, so it neither trains nor saves them: keep them on self"
            )
            yield hidden[0], Finding(hidden[1], message, level=Level.NOTE)


def _hidden_weights(model: Model) -> Iterator[tuple[Module, ast.AST]]:
    for module, method in model.methods:
        for node in inside(method, ast.Name, ast.Attribute, ast.Call, ast.Set, ast.SetComp):
            if method.name == "__init__":
                hides = _hides_weights(module, node)
            else:
                hides = _is_shared_holder(model, module, node)
            if hides:
                yield module, node


def _hides_weights(module: Module, node: ast.expr) -> bool:
    """A set of layers, a function that captures a local one, or a plain object that makes some."""
    if isinstance(node, ast.Set | ast.SetComp):
        return any(makes_weights(module, each) for each in walk(node))
    if isinstance(node, ast.Name) and isinstance(module.scope_of(node), ast.Lambda | ast.FunctionDef):
        value = value_of(module, node)
        return (
            makes_weights(module, value)
            and module.scope_of(value) is not module.scope_of(node)
            and (module.scope_of(value) is not module.tree)
        )
    own = module.definition(node.func) if isinstance(node, ast.Call) else None
    if not own or not isinstance(own.node, ast.ClassDef) or not isinstance(module.parent(node), ast.Assign):
        return False
    is_plain = not is_tracked_class(own.module, own.node) and not is_model(own.module, own.node)
    return is_plain and any(makes_weights(own.module, each) for each in walk(own.node))


def _is_shared_holder(model: Model, module: Module, node: ast.expr) -> bool:
    """A global or class attribute that holds weights, and that `__init__` does not take up."""
    own = module.definition(node) if isinstance(node, ast.Name | ast.Attribute) else None
    values = (
        [(own.module, own.node)] if own and own.module.enclosing(own.node, ast.FunctionDef) is None else []
    )
    for code in model.lineage if own_attribute(node) else ():
        bindings = code.module.index.bindings.get(own_attribute(node) or "", {}).get(code.node, [])
        values += [(code.module, assigned(code.module, each.node) or each.node) for each in bindings]
    constructors = (method for _, method in model.methods if method.name == "__init__")
    in_constructor = (dotted_text(each) for m in constructors for each in inside(m, ast.Name, ast.Attribute))
    made = (
        makes_weights(at, each) for at, value in values if isinstance(value, ast.expr) for each in walk(value)
    )
    return any(made) and dotted_text(node) not in in_constructor
