"""An example that several rules on models share."""

GLOBAL_LAYER_EXAMPLE = """
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

TRUNK = tf.keras.layers.Dense(2)

class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        return TRUNK(input_dict["obs"]), state

if __name__ == "__main__":
    ModelCatalog.register_custom_model("net", Net)
"""
