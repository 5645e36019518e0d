"""Tensors that a model's constructor computes. A graph computed them again on every run."""

import ast
import re
from collections.abc import Iterator

from codemods.engine import Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.rules.rllib.common import V1, Found
from codemods.rules.rllib.legacy_mode import ran_eagerly
from codemods.rules.rllib.models.classes import Model, models
from codemods.rules.rllib.models.keras_objects import (
    LAYER_VARIABLES,
    VARIABLE_LISTS,
    makes_variable,
    makes_weights,
)
from codemods.rules.rllib.models.registrations import registrations
from codemods.rules.rllib.policies.fed_tensors import inlined_nodes
from codemods.rules.rllib.syntax import (
    ASSIGNS,
    assigned,
    called_name,
    callee,
    dotted_text,
    inside,
    is_stored,
    last_name,
    own_attribute,
    value_of,
    walk,
)

_STATIC = ("shape", "dtype", "name", "get_shape", "numpy", "trainable")
# In a graph these took Keras's inputs, which were placeholders. They do not take its symbolic tensors.
_NOT_SYMBOLIC = re.compile(r"^tensorflow.*\.(distributions\.[A-Z]\w+|cond|while_loop|map_fn|scan|gradients)$")
_CONSTANT = re.compile(
    r"(tensorflow(\.compat\.v1)?|numpy)\.(a?range|constant|array|eye|ones|zeros|one_hot|fill|linspace)"
)
_NOT_COMPUTED = ("keras", ".Variable", ".get_variable", ".train.", ".summary.", "add_to_collection", ".nest.")


@project_rule(
    "RM151",
    Phase.MODELS,
    needles=("rllib",),
    mode=Mode.EAGER,
    example="""
import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

class Net(TFModelV2):
    def __init__(self, *args):
        super().__init__(*args)
        self.log_scale = tf.Variable(0.0)
        self.scale = tf.exp(self.log_scale)

    def forward(self, input_dict, state, seq_lens):
        return self.scale * input_dict["obs"], state
""",
)
def computed_in_constructor(project: Project) -> Found:
    """Makes a property of a tensor that `__init__` computes from variables.

    In a graph it followed the variables. In eager mode it would keep its first value, and they would get no
    gradient. One that cannot be a property, a random tensor, or a distribution or control flow on a Keras
    input keeps the program in graph mode.
    """
    for model in (each for each in models(project) if not ran_eagerly(each.module)):
        for module, method in model.methods:
            if method.name == "__init__" and not model.is_old:
                yield from ((module, finding) for finding in _computed(model, module, method))


def _computed(model: Model, module: Module, constructor: ast.FunctionDef) -> Iterator[Finding]:
    variables: set[str] = set()  # and the tensors that depend on one
    symbolic: set[str] = set()  # what is computed from a Keras Input

    def mentions(node: ast.AST, known: set[str]) -> bool:
        named = (
            each
            for each in inside(node, ast.Name, ast.Attribute)
            if dotted_text(each) in known or (known is variables and _is_layers_value(module, each))
        )
        return any(last_name(module.parent(each)) not in _STATIC for each in named)

    inlined = inlined_nodes(module.project)
    for call in inside(constructor, ast.Call):
        if last_name(call.func) in ASSIGNS and call not in inlined:
            yield Finding(call, "a graph made this assignment only when it was run", level=Level.GRAPH)
    for statement in sorted(inside(constructor, ast.Assign), key=lambda each: each.lineno):
        target, value = statement.targets[0], statement.value
        if statement in inlined or called_name(value) in ASSIGNS:
            continue
        name = callee(module, value)
        is_operation = _is_operation(module, value)
        is_random = ".random" in name and "initializer" not in name and name.startswith("tensorflow.")
        if name.endswith((".Model", ".Sequential")):
            continue
        if name.endswith(".Input") or mentions(value, symbolic):
            symbolic.add(ast.unparse(target))
            for call in inside(value, ast.Call):
                if _NOT_SYMBOLIC.search(callee(module, call)) and mentions(call, symbolic):
                    message = (
                        "eager Keras cannot make a layer of this: put it in a Lambda layer, or in forward"
                    )
                    yield Finding(call, message, level=Level.GRAPH)
        elif makes_variable(module, value) or name == f"{V1}.get_variable":
            variables.add(ast.unparse(target))
        elif _applies_layer(model, module, value, variables):
            variables.add(ast.unparse(target))
            yield from _layers_output(model, module, constructor, statement)
        elif is_operation and (mentions(value, variables) or (is_random and own_attribute(target))):
            variables.add(ast.unparse(target))
            yield _refusal(statement) if is_random else _following(model, module, constructor, statement)


def _following(model: Model, module: Module, constructor: ast.FunctionDef, statement: ast.Assign) -> Finding:
    if own_attribute(statement.targets[0]) and _can_be_property(model, module, statement):
        return _as_property(module, constructor, statement)
    return _refusal(statement)


def _refusal(statement: ast.Assign) -> Finding:
    message = "a graph computed this again on every run; eager mode would keep its first value"
    return Finding(statement, message, level=Level.GRAPH)


def _applies_layer(model: Model, module: Module, value: ast.expr, variables: set[str]) -> bool:
    """Whether a layer with weights is called on constants or variables, and not on a Keras input."""
    if not isinstance(value, ast.Call) or not value.args:
        return False
    stores = model.attributes(own_attribute(value.func) or "")
    layers = [(module, value_of(module, value.func)), *((at, assigned(at, each)) for at, each in stores)]
    given = value_of(module, value.args[0])
    is_concrete = _CONSTANT.fullmatch(callee(module, given)) or dotted_text(value.args[0]) in variables
    return bool(is_concrete) and any(makes_weights(*each) for each in layers)


def _layers_output(
    model: Model, module: Module, constructor: ast.FunctionDef, statement: ast.Assign
) -> Iterator[Finding]:
    """A call that only builds the layer is fine: its result is never read, or is replaced first."""
    uses = list(model.attributes(own_attribute(statement.targets[0]) or ""))
    later = [use for at, use in uses if at.enclosing(use, ast.FunctionDef) is not constructor]
    if later and not any(map(is_stored, later)):
        yield _following(model, module, constructor, statement)


def _is_layers_value(module: Module, node: ast.expr) -> bool:
    """A Keras layer's variable, or its losses."""
    owner = node.value if isinstance(node, ast.Attribute) else None
    if owner is None or last_name(owner) == "self" or module.resolve(node):
        return False
    return last_name(node) in (*LAYER_VARIABLES, *VARIABLE_LISTS, "losses")


def _is_operation(module: Module, value: ast.expr) -> bool:
    """Whether an expression computes new values, and does not just pick or join lists of variables."""
    if any(
        last_name(each) == "losses" and _is_layers_value(module, each)
        for each in inside(value, ast.Attribute)
    ):
        return True
    if isinstance(value, ast.ListComp):
        return _is_operation(module, value.elt)
    name = callee(module, value)
    if name.startswith("tensorflow."):
        return not any(part in name for part in _NOT_COMPUTED)
    own = module.definition(value.func) if isinstance(value, ast.Call) else None
    if own and isinstance(own.node, ast.FunctionDef):
        results = (value_of(own.module, each.value) for each in inside(own.node, ast.Return) if each.value)
        return any(
            not own.module.definition(getattr(each, "func", each)) and _is_operation(own.module, each)
            for each in results
        )
    if name == "builtins.sum":
        return any(_is_operation(module, each) for each in inside(value, ast.Call) if each is not value)
    parts = (*vars(value).values(), *(getattr(each, "func", None) for each in ast.iter_child_nodes(value)))
    is_list = any(
        isinstance(each, ast.List) or last_name(each) in VARIABLE_LISTS
        for each in parts
        if isinstance(each, ast.AST)
    )
    return isinstance(value, ast.BinOp | ast.UnaryOp | ast.Subscript) and not is_list


def _locals_in(module: Module, value: ast.expr) -> list[ast.Name]:
    """The constructor's own variables that an expression reads."""
    constructor = module.scope_of(value)
    names = (name for name in inside(value, ast.Name) if name.id != "self")
    return [name for name in names if any(each.scope is constructor for each in module.bindings(name))]


def _can_be_property(model: Model, module: Module, statement: ast.Assign) -> bool:
    def is_settled(node: ast.AST) -> bool:
        return (
            sum(assigned(at, use) is not None for at, use in model.attributes(own_attribute(node) or "")) <= 1
        )

    names = _locals_in(module, statement.value)
    # RLlib does not look for variables in a closure.
    is_hidden = any(makes_weights(module, value_of(module, name)) for name in names) and not registrations(
        model
    )
    return (
        isinstance(module.parent(statement), ast.FunctionDef)
        and len(statement.targets) == 1
        and all(map(is_settled, walk(statement)))
        and all(len(module.bindings(name)) == 1 for name in names)
        and not is_hidden
        and not any(makes_weights(module, each) for each in walk(statement))
        and not any(_applies_layer(model, module, value_of(module, name), set()) for name in names)
        and not any(
            "random" in callee(module, value_of(module, each)) for each in inside(statement, ast.Call)
        )
    )


def _as_property(module: Module, constructor: ast.FunctionDef, statement: ast.Assign) -> Finding:
    name, step = own_attribute(statement.targets[0]), " " * (statement.col_offset - constructor.col_offset)
    head = f"\n@property\ndef {name}(self):\n{step}return "
    changes = [edits.delete(statement), edits.insert_after(constructor, head, statement.value)]
    if _locals_in(module, statement.value):
        closure = f"self._compute_{(name or '').lstrip('_')}"
        changes = [
            edits.replace_statement(statement, f"{closure} = lambda: ", statement.value),
            edits.insert_after(constructor, f"{head}{closure}()"),
        ]
    message = f"{name} must follow the variables that it is computed from, so it becomes a property"
    return Finding(statement, message, changes)
