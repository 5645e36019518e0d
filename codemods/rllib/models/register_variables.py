"""`register_variables`, which raises on the targets."""

import ast
from collections.abc import Iterator

from codemods.engine import Edit, Finding, Level, Mode, Module, Phase, Project, edits, project_rule
from codemods.rllib.models import registrations
from codemods.rllib.models.classes import Model, builds_model, has_heirs, models, relatives
from codemods.rllib.models.keras_objects import makes_weights
from codemods.rllib.models.legacy_mode import ran_eagerly
from codemods.rllib.models.syntax import (
    RUNTIME,
    assigned,
    attribute_writes,
    dotted_text,
    insert_text,
    inside,
    is_stored,
    last_name,
    own_attribute,
    receiver,
    value_of,
    walk,
)
from codemods.rllib.models.variable_names import names_variables, names_variables_late
from codemods.rllib.source import source_ray

_MIXIN = f"{RUNTIME}.variables.RegisteredVariables"


def drops_registration(model: Model) -> bool:
    # In graph mode nothing but the registration leads RLlib to variables that were made by name.
    kept = _MIXIN in model.module.bases(model.node) or (model.module.graph_mode and names_variables(model))
    return not (kept or _leaves_named_untrained(model)) and registrations.can_go(model)


def _leaves_named_untrained(model: Model) -> bool:
    """Before Ray 2 a model that registered nothing trained its attributes, and not what it made by name."""
    if registrations.registrations(model) or model.module.graph_mode or ran_eagerly(model.module):
        return False
    lists_itself = any(method.name == "variables" for _, method in model.methods)
    calls = [(at, call) for at, m in model.methods if m.name == "__init__" for call in inside(m, ast.Call)]
    has_others = any(makes_weights(*each) or builds_model(*each) for each in calls)
    return (
        has_others and not lists_itself and names_variables_late(model) and source_ray(model.module) < (2, 0)
    )


@project_rule(
    "RM110",
    Phase.MODELS,
    needles=("rllib", "register_variables"),
    example="""
import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

class Net(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.net = tf.keras.Sequential([tf.keras.layers.Dense(num_outputs, input_shape=obs_space.shape)])
        self.register_variables(self.net.variables)
""",
)
def register_variables(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Drops `register_variables` where RLlib finds the same variables among the model's attributes.

    Where it would miss some (a global, a closure, a plain object) or find some twice and update them twice,
    the calls stay and the class gets the mixin `RegisteredVariables`.
    """
    gone: dict[ast.stmt, Module] = {}
    for model in models(project):
        if _leaves_named_untrained(model) and _MIXIN not in model.module.bases(model.node):
            message = "the variables that it makes by name were not registered, so they are still not trained"
            yield model.module, Finding(model.node, message, [_with_mixin(model)], Level.NOTE)
        if not registrations.registrations(model):
            continue
        if drops_registration(model):
            gone |= {statement: module for module, statement in registrations.statements_to_drop(model)}
        elif _MIXIN not in model.module.bases(model.node) and not _inherits_registrations(model):
            message = "RLlib would not find exactly these variables by itself, so the registration stays"
            yield model.module, Finding(model.node, message, [_with_mixin(model)])
    for statement, module in gone.items():
        yield module, Finding(statement, "RLlib finds these variables by itself", [edits.delete(statement)])


@project_rule(
    "RM111",
    Phase.MODELS,
    needles=("keras",),
    mode=Mode.EAGER,
    example="""
import tensorflow as tf
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

class Net(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        obs = tf.keras.Input(obs_space.shape)
        self.head = tf.keras.layers.Dense(num_outputs)
        self.net = tf.keras.Model(obs, self.head(obs))

CONFIG = PPOConfig().framework("tf").training(model={"custom_model": Net})
""",
)
def held_twice(project: Project) -> Iterator[tuple[Module, Finding]]:
    """Makes RLlib list a variable once that a model holds twice, as a layer and inside a Keras model.

    Ray 2's graph PPO trained it once. An eager policy would take two optimizer steps on it for each batch.
    """
    for model in (each for each in models(project) if not ran_eagerly(each.module)):
        is_plain = not registrations.registrations(model) and _MIXIN not in model.module.bases(model.node)
        if is_plain and not has_heirs(model) and source_ray(model.module) >= (2, 0) and _holds_twice(model):
            message = "RLlib would find some of these variables twice, and update them twice"
            yield model.module, Finding(model.node, message, [_with_mixin(model)])


def _holds_twice(model: Model) -> bool:
    """Whether a Keras model that it keeps may share layers with another of its attributes."""
    kept = [
        (code.module, target, value_of(code.module, value))
        for code in model.lineage
        for target in attribute_writes(code.node)
        if own_attribute(target) and (value := assigned(code.module, target))
    ]
    kinds = [
        last_name(getattr(value, "func", None)) for module, _, value in kept if makes_weights(module, value)
    ]
    if kinds.count("Model") > 1 or not {"Model", "Sequential"} & set(kinds):
        return kinds.count("Model") > 1
    for module, target, value in kept:
        if receiver(value, "get_layer") or last_name(getattr(value, "value", None)) == "layers":
            return True
        builder = module.scope_of(target)
        aliases = {dotted_text(target), dotted_text(assigned(module, target))} - {""}
        reads = (n for n in inside(builder, ast.Name, ast.Attribute) if not is_stored(n))
        users = [module.parent(n) for n in reads if dotted_text(n) in aliases]
        has_weights = any(makes_weights(module, each) for each in walk(value))
        if has_weights and any(not isinstance(user, ast.Attribute | ast.Assign) for user in users):
            return True
    return False


def _with_mixin(model: Model) -> Edit:
    first = model.node.bases[0]
    return insert_text(model.module.span(first)[0], f"{model.module.name_for(_MIXIN, first)}, ")


def _inherits_registrations(model: Model) -> bool:
    bases = [other for other in relatives(model) if other.lineage[0] in model.lineage[1:]]
    return any(registrations.registrations(base) for base in bases)
