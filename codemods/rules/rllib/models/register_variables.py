"""`register_variables`, which raises on the targets."""

import ast

from codemods.engine import Finding, Level, Module, Phase, Project, edits, project_rule
from codemods.rules.rllib.common import Found
from codemods.rules.rllib.models import registrations
from codemods.rules.rllib.models.classes import Model, models, relatives
from codemods.rules.rllib.models.variable_registration import (
    MIXIN,
    drops_registration,
    leaves_named_untrained,
    with_mixin,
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
def register_variables(project: Project) -> Found:
    """Drops `register_variables` where RLlib finds the same variables among the model's attributes.

    Where it would miss some (a global, a closure, a plain object) or find some twice and update them twice,
    the calls stay and the class gets the mixin `RegisteredVariables`.
    """
    gone: dict[ast.stmt, Module] = {}
    for model in models(project):
        if leaves_named_untrained(model) and MIXIN not in model.module.bases(model.node):
            message = "the variables that it makes by name were not registered, so they are still not trained"
            yield model.module, Finding(model.node, message, [with_mixin(model)], Level.NOTE)
        if not registrations.registrations(model):
            continue
        if drops_registration(model):
            gone |= {statement: module for module, statement in registrations.statements_to_drop(model)}
        elif MIXIN not in model.module.bases(model.node) and not _inherits_registrations(model):
            message = "RLlib would not find exactly these variables by itself, so the registration stays"
            yield model.module, Finding(model.node, message, [with_mixin(model)])
    for statement, module in gone.items():
        yield module, Finding(statement, "RLlib finds these variables by itself", [edits.delete(statement)])


def _inherits_registrations(model: Model) -> bool:
    bases = [other for other in relatives(model) if other.lineage[0] in model.lineage[1:]]
    return any(registrations.registrations(base) for base in bases)
