"""A model that will see `is_training` true for the first time."""

import ast
from collections.abc import Iterator

from codemods.engine import Finding, Level, Mode, Module, Phase, rule
from codemods.rules.rllib.source import source_ray

_EXAMPLE = """\
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        return self.dropout(input_dict["obs"], training=input_dict.is_training), state
"""


@rule("SH102", Phase.FINISH, on=ast.FunctionDef, needles=("is_training",), mode=Mode.EAGER, example=_EXAMPLE)
def is_training_becomes_true(module: Module, function: ast.FunctionDef) -> Iterator[Finding]:
    """Note a model for Ray 1.13 or later that reads `is_training`.

    Those versions give PPO's and IMPALA's models a flag that is always false, in graph mode too. Under the
    shim it is true while the policy learns, as its name says, so dropout and batch normalisation start to
    act. Pass `training=False` to keep the old numbers.
    """
    if function.name != "forward" or "input_dict" not in module.source(function):
        return
    if "import tfshim.tf2" in module.original or "ray.rllib" not in module.text or "torch" in module.packages:
        return
    if "is_training" in module.source(function) and source_ray(module) >= (1, 13):
        message = (
            "is_training was always false on this Ray; under the shim it is true while the policy learns"
        )
        yield Finding(function, message, level=Level.NOTE)
