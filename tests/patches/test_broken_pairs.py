"""Old stacks with a newer NumPy or h5py laid over them."""

from tests.support import assert_close, run
from tests.support.commands import overlay

KERAS = """
    import tfshim
    import json
    import numpy as np
    import tensorflow as tf

    def attempt(action):
        try:
            return action()
        except (AttributeError, NotImplementedError) as error:
            return str(error)

    def predict(model):
        return model.predict(np.ones((1, 2, 3))).tolist()

    def model_with(layer):
        return tf.keras.Sequential([layer(2, kernel_initializer="ones", input_shape=(2, 3), name="only")])

    def with_weights(**options):
        model = model_with(tf.keras.layers.Dense)
        model.set_weights([0 * weight for weight in model.get_weights()])
        model.load_weights("model.h5", **options)
        return model

    model_with(tf.keras.layers.Dense).save("model.h5")
    loaders = [with_weights, lambda: with_weights(by_name=True)]
    loaders.append(lambda: tf.keras.models.load_model("model.h5"))
    import h5py
    print(json.dumps({
        "lstm": attempt(lambda: np.shape(predict(model_with(tf.keras.layers.LSTM)))),
        "loaded": [attempt(lambda: predict(load())) for load in loaders],
        "own_attribute": type(h5py.File("model.h5", "r").attrs["backend"]).__name__,
    }))
"""
GYM = """
    import tfshim
    import json
    import gym
    import numpy as np
    from ray.rllib.utils.numpy import one_hot

    print(json.dumps(one_hot(np.array([True, False]), 2).tolist()))
"""


def test_tensorflow_1_with_numpy_1_21_and_h5py_3(tmp_path):
    env = overlay("tf115-ray085", tmp_path, "numpy==1.21.6", "h5py==3.8.0")
    broken = run("tf115-ray085", KERAS, env={**env, "TFSHIM_DISABLE": "all"}).json
    assert "Cannot convert a symbolic Tensor" in broken["lstm"]
    assert all("no attribute 'decode'" in error for error in broken["loaded"])
    mended = run("tf115-ray085", KERAS, env=env).json
    assert_close(mended, {"lstm": [1, 2], "loaded": [[[[3.0, 3.0]] * 2]] * 3, "own_attribute": "str"})


def test_old_ray_with_numpy_1_24(tmp_path):
    env = {**overlay("tf29-ray113", tmp_path, "numpy==1.24.4"), "RLLIB_TEST_NO_TF_IMPORT": "1"}
    broken = run("tf29-ray113", GYM, ray=True, env={**env, "TFSHIM_DISABLE": "numpy"}, check=False)
    assert "module 'numpy' has no attribute" in broken.stderr
    assert run("tf29-ray113", GYM, ray=True, env=env).json == [[0, 1], [1, 0]]
