"""Layers that a model makes anew on every call."""

import ast

from codemods.engine import Finding, Level, Mode, Module, Phase, Project, project_rule
from codemods.rllib.common import Found
from codemods.rllib.models.classes import RUN_EACH_BATCH, Model, models
from codemods.rllib.models.keras_objects import makes_weights
from codemods.rllib.syntax import attribute_writes, inside


@project_rule(
    "RM150",
    Phase.MODELS,
    needles=("rllib",),
    mode=Mode.EAGER,
    example="""
import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        return tf.keras.layers.Dense(self.num_outputs)(input_dict["obs"]), state
""",
)
def fresh_layers(project: Project) -> Found:
    """Keeps graph mode for a model that makes a new Keras layer or `tf.Variable` on every call.

    Scopes never shared these, so the graphs for acting and for learning each had their own weights. Eager
    mode has no way to say that. Make the layer in `__init__`, which is most likely what was meant.
    """
    for model in models(project):
        for code in model.reached_from(*RUN_EACH_BATCH):
            for call in inside(code.node, ast.Call) if not isinstance(code.node, ast.ClassDef) else ():
                if makes_weights(code.module, call) and not _is_kept(model, code.module, call):
                    message = "this makes new weights on every call of the model; make it once, in __init__"
                    yield code.module, Finding(call, message, level=Level.GRAPH)


def _is_kept(model: Model, module: Module, call: ast.Call) -> bool:
    """Whether the layer is made on a first call only, as in `if self.head is None: self.head = Dense(2)`."""
    statement = module.statement_of(call)
    guard = module.enclosing(call, ast.If)
    is_stored = guard is not None and any(attribute_writes(guard) or inside(statement, ast.Subscript))
    method = module.enclosing(call, ast.FunctionDef)
    guarded_uses = [at.enclosing(n, ast.If) for at, n in model.attributes(method.name if method else "")]
    return not model.is_old and (is_stored or (bool(guarded_uses) and all(guarded_uses)))
