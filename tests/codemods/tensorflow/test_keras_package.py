"""Code for the `keras` package of TF1's time, which no stack has. Its result is run."""

import pytest

from tests.support import assert_close, migrate, run

PROGRAM = """
    import json

    import keras
    import keras.backend as K
    import numpy as np
    from keras.backend.tensorflow_backend import set_session
    from keras.engine.topology import Layer
    from keras.layers import Dense, Dropout, Flatten, Input, merge
    from keras.layers.convolutional import Convolution2D, MaxPooling2D
    from keras.models import Model
    from keras.optimizers import Adadelta, adam
    from keras.utils import np_utils

    image = Input(shape=(6, 6, 1))
    x = Convolution2D(2, 3, 3, init="ones", border_mode="same")(image)
    x = Convolution2D(nb_filter=1, nb_row=2, nb_col=2, subsample=(2, 2), init="ones", bias=False)(x)
    x = Dropout(p=0.0)(Flatten()(MaxPooling2D((3, 3), border_mode="valid")(x)))
    model = Model(input=image, output=Dense(output_dim=2, init="ones")(x))
    model.compile(adam(lr=0.0), "mse")
    model.fit(np.ones((1, 6, 6, 1)), np_utils.to_categorical([1], 2), nb_epoch=1, verbose=0)
    print(json.dumps({
        "scores": model.predict(np.ones((1, 6, 6, 1)), verbose=0).tolist(),
        "rate": float(Adadelta().get_config()["learning_rate"]),
        "is_layer": isinstance(model, Layer) and isinstance(model, keras.Model),
        "epsilon": K.epsilon(),
    }))
"""


@pytest.mark.parametrize("stack", [pytest.param("tf215-ray29", marks=pytest.mark.repeat), "latest"])
def test_keras_1_runs(stack):
    result = migrate(PROGRAM)
    assert not result.left
    # An inner pixel sums 9 ones; the second layer sums 2 by 2 of those, in 2 channels.
    expected = {"scores": [[72.0, 72.0]], "rate": 1.0, "is_layer": True, "epsilon": 1e-7}
    assert_close(run(stack, result, warm=True).json, expected)


def test_clipnorm_is_of_all_gradients_together():
    program = """
        import json

        import numpy as np
        from keras.layers import Dense
        from keras.models import Sequential
        from keras.optimizers import SGD

        model = Sequential([Dense(1, input_dim=1, kernel_initializer="zeros")])
        model.compile(SGD(lr=1.0, clipnorm=1.0), "mse")
        model.train_on_batch(np.array([[0.75]]), np.array([[9.0]]))
        print(json.dumps([weight.item() for weight in model.get_weights()]))
    """
    assert_close(run("latest", migrate(program), warm=True).json, [0.6, 0.8])


def test_an_activity_regularizer_is_reported():
    program = "from keras.layers.core import Dense\n\nDense(1, activity_regularizer='l2')\n"
    assert [finding.code for finding in migrate(program).left] == ["KR208"]


def test_advantages_as_labels_get_a_note_if_nothing_tells_the_version():
    program = "import keras\n\nnet.compile('sgd', 'categorical_crossentropy')\nnet.fit(states, advantages)\n"
    result = migrate({"legacy.py": program, "other.py": "import tensorflow as tf\n\ntf.log(2.0)\n"})
    assert "KR208" in result.codes and not result.left and "tfshim" not in result.text


def test_the_backend_alone_can_need_keras_2():
    assert "import tfshim.keras2" in migrate("import keras.backend as K\n\nK.set_learning_phase(1)\n").text


def test_one_hot_labels_keep_the_loss_of_keras():
    program = """
        from keras.utils.np_utils import to_categorical

        def train(model, x, y):
            model.compile("sgd", "categorical_crossentropy")
            model.fit(x, to_categorical(y))
    """
    assert "tfshim" not in migrate(program).text


def test_code_for_keras_3_is_left_alone():
    program = 'import keras\n\nx = keras.layers.Activation("hard_sigmoid")(keras.ops.ones((1, 2)))\n'
    assert migrate(program).text == program


@pytest.mark.parametrize(
    "habit",
    [
        "class Scale(keras.layers.Layer):\n    def build(self, shape):\n        self.w = tf.Variable(1.0)",
        "class Net(tf.Module):\n    def __init__(self):\n        self.head = keras.layers.Dense(1)",
        "x = keras.layers.Input((2,))\nfor axis in (0, 1):\n    x = tf.expand_dims(x, axis)",
        'keras.Sequential([keras.layers.Dense(1, name="a/b")]).get_layer("a/b")',
    ],
)
def test_a_habit_without_an_equal_keeps_the_whole_program_on_keras_2(habit):
    net = f"import tensorflow as tf\nfrom tensorflow import keras\n\n{habit}\n"
    result = migrate({"net.py": net, "main.py": "import tensorflow\nimport net\n"})
    assert result.files["net.py"].partition("\n")[2] == net
    assert all(text.startswith("import tfshim.keras2") for text in result.files.values())
