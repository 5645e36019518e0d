import ast
import re
from collections.abc import Iterator

from codemods.analysis.syntax import text_of
from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.tensorflow.arguments import keyword, method_name
from codemods.rules.tensorflow.process import program_has

_READS_ACC = re.compile(r"""['"{]val_acc\b|(history\[|logs\[|logs\.get\(|monitor *= *)['"]acc['"]""")

EXAMPLE = """\
import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones", input_shape=(1,))])
model.compile("sgd", "binary_crossentropy", metrics=["accuracy"])
result = model.fit(np.ones((1, 1)), np.ones((1, 1)), verbose=0).history["acc"]
"""


@rule("KR206", Phase.MODERNISE, on=ast.Call, needles=("accuracy",), example=EXAMPLE)
def accuracy_key(module: Module, call: ast.Call) -> Iterator[Finding]:
    """Ask for the metric `"acc"` in a program that reads it under that name.

    Old Keras logged `"accuracy"` as `"acc"`. Newer Keras keeps the name, and a checkpoint callback that
    monitors `"val_acc"` then saves nothing.
    """
    metrics = keyword(call, "metrics") if method_name(call) == "compile" else None
    for metric in getattr(metrics, "elts", []):
        if text_of(metric) == "accuracy" and program_has(module, _READS_ACC):
            change = edits.replace(metric, module.source(metric).replace("accuracy", "acc"))
            yield Finding(metric, "Keras now logs a metric under the name that it is given", [change])
