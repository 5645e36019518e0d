"""Runs many small programs in one process, and gives the value that each leaves in `result`."""

from tests.support import run

# Each program runs in a fork, since the mode of TensorFlow can be set only once.
RUNNER = """
import json, os, traceback

for line in {prelude!r}:
    exec(line)
import numpy as np
import tensorflow as tf

# Load what is loaded lazily once, not in each fork.
tf.keras.layers.Layer, tf.compat.v1.Session
if any("contrib" in open(name + ".py").read() for name in {names!r}):
    hasattr(getattr(tf, "contrib", None), "layers")


def plain(value, evaluate):
    if isinstance(value, dict):
        return {{key: plain(each, evaluate) for key, each in value.items()}}
    if isinstance(value, (list, tuple)):
        return [plain(each, evaluate) for each in value]
    return np.asarray(evaluate(value) if tf.is_tensor(value) else value).tolist()


def outcome(name):
    names = vars(__import__(name))
    if tf.executing_eagerly():
        return {{"eager": True, "result": plain(names["result"], lambda tensor: tensor.numpy())}}
    session = tf.compat.v1.Session()
    session.run(tf.compat.v1.global_variables_initializer())
    return {{"eager": False, "result": plain(names["result"], session.run)}}


outcomes = {{}}
for name in {names!r}:
    if os.fork() == 0:
        try:
            found = json.dumps(outcome(name))
        except BaseException:
            found = json.dumps({{"error": traceback.format_exc()[-1500:]}})
        with open(name + ".json", "w") as file:
            file.write(found)
        os._exit(0)
    os.wait()
    outcomes[name] = json.load(open(name + ".json"))
print(json.dumps(outcomes))
"""


def run_all(stack, programs, shim=False, env=None):
    """The outcome of each program by name: whether it ran eagerly and its result, or its error."""
    files = {f"{name}.py": text for name, text in programs.items()}
    outcomes = {}
    for keras2 in (False, True):
        # The choice of Keras has to be made before TensorFlow is imported, and only matters on Keras 3.
        names = [
            name for name, text in programs.items() if keras2 == (stack == "latest" and "keras2" in text)
        ]
        prelude = ["import tfshim"] * shim + ["import tfshim.keras2"] * keras2
        if names:
            runner = RUNNER.format(prelude=prelude, names=names)
            outcomes.update(run(stack, {**files, "legacy.py": runner}, env=env).json)
    return outcomes
