"""`register_variables`, which raises on the targets."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, Project, edits, project_rule
from codemods.rllib.models import registrations
from codemods.rllib.models.classes import Model, models
from codemods.rllib.models.syntax import RUNTIME, insert_text
from codemods.rllib.models.variable_names import names_variables

_MIXIN = f"{RUNTIME}.variables.RegisteredVariables"


def drops_registration(model: Model) -> bool:
    # In graph mode nothing but the registration leads RLlib to variables that were made by name.
    kept = _MIXIN in model.module.bases(model.node) or (model.module.graph_mode and names_variables(model))
    return not kept and registrations.can_go(model)


@project_rule(
    "RM110",
    Phase.MODELS,
    needles=("register_variables",),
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
        if not registrations.registrations(model):
            continue
        if drops_registration(model):
            gone |= {statement: module for module, statement in registrations.statements_to_drop(model)}
        elif _MIXIN not in model.module.bases(model.node) and not _inherits_registrations(model):
            first = model.node.bases[0]
            change = insert_text(model.module.span(first)[0], f"{model.module.name_for(_MIXIN, first)}, ")
            message = "RLlib would not find exactly these variables by itself, so the registration stays"
            yield model.module, Finding(model.node, message, [change])
    for statement, module in gone.items():
        yield module, Finding(statement, "RLlib finds these variables by itself", [edits.delete(statement)])


def _inherits_registrations(model: Model) -> bool:
    bases = [other for other in models(model.module.project) if other.lineage[0] in model.lineage[1:]]
    return any(registrations.registrations(base) for base in bases)
