"""Importing this module says that the program needs Keras 2.

Where TensorFlow comes with Keras 3 and the tf-keras package is installed, `tf.keras` then is tf-keras, here
and in Ray's workers.
"""

from tfshim.patches import registry as _registry

_registry.request("keras2")
