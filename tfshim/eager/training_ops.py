"""The optimizers' kernels, such as `apply_adam`, which hand-written optimizers took from a private module."""

try:
    from tensorflow.python.ops.gen_training_ops import *  # noqa: F403
except ImportError:  # TensorFlow 1.15
    from tensorflow.python.training.gen_training_ops import *  # noqa: F403
