"""Objects of `tf.layers` classes, in programs that were eager already."""

from tests.codemods.tensorflow.batch import run_all
from tests.support import assert_close, migrate

EAGER = """import tensorflow as tf

tf.enable_eager_execution()
x, ones = tf.ones([2, 2]), tf.ones_initializer()
"""
PROGRAMS = {
    "alone": "result = tf.layers.Dense(1, kernel_initializer=ones)(x)",
    "batch_norm": """
norm = tf.layers.BatchNormalization(momentum=0.5)
norm(x, training=True)
result = norm.moving_mean
""",
    "in_subclass": """
class Net(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = tf.layers.Dense(1, kernel_initializer=ones, kernel_regularizer=tf.reduce_sum)

    def call(self, x):
        return self.dense(x)

net = Net()
result = [net(x), net.losses, len(net.trainable_variables)]
""",
}


def test_they_keep_their_numbers_and_their_place_in_keras_models():
    programs = {name: f"{EAGER}{code}\n" for name, code in PROGRAMS.items()}
    migrated = {name: migrate(code) for name, code in programs.items()}
    before = run_all("tf115-ray113", programs)
    after = run_all("latest", {name: each.text for name, each in migrated.items()})
    for name in programs:
        assert after[name].get("eager"), after[name]
        assert_close(after[name]["result"], before[name]["result"])
    assert [name for name, each in migrated.items() if not each.left] == ["alone"]
