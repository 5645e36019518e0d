"""Keeps the gates that RLlib's built-in LSTM (`use_lstm`) was trained with.

It is a Keras LSTM with default arguments, and the default gate was a hard sigmoid in TensorFlow 1.
With TensorFlow 2's sigmoid the same weights give other logits. No line of the user's code makes this
layer, so no rewrite can keep its meaning: it has to come with the weights.
"""

import re
from typing import Any, Iterable, Optional

#: Set in a policy's config, and so in its later checkpoints, once it has TensorFlow 1's gates.
HARD_GATES_KEY = "tfshim_hard_lstm_gates"


def from_tensorflow_1(names: Iterable[str]) -> bool:
    """Whether these are the names of a Keras LSTM with no cell in them, as before TensorFlow 2.2."""
    return any(re.search(r"(^|/)lstm(_\d+)*/recurrent_kernel(:0)?$", name) for name in names)


def built_in_layer(model: Any) -> Optional[Any]:
    """The LSTM layer of RLlib's wrapper, if `model` is wrapped in it."""
    if not any(cls.__name__ == "LSTMWrapper" for cls in type(model).__mro__):
        return None
    layers = getattr(getattr(model, "_rnn_model", None), "layers", ())
    return next((layer for layer in layers if hasattr(layer, "cell")), None)


def has_soft_gates(policy: Any) -> bool:
    """Whether the policy runs the built-in LSTM with TensorFlow 2's gates."""
    layer = built_in_layer(getattr(policy, "model", None))
    return layer is not None and layer.cell.recurrent_activation.__name__ == "sigmoid"


def harden_gates(policy: Any) -> None:
    """Gives an eager policy's built-in LSTM the gates of TensorFlow 1."""
    import tensorflow as tf

    for model in (policy.model, getattr(policy, "target_model", None)):
        layer = built_in_layer(model)
        if layer is not None:
            layer.cell.recurrent_activation = tf.keras.activations.hard_sigmoid  # RLlib runs on Keras 2.
            layer._could_use_gpu_kernel = False  # The fused kernel has the sigmoid built in.
    policy.config[HARD_GATES_KEY] = True
    # A traced policy wraps each helper on first use and notes that in `_traced<helper>`.
    for flag in [name for name, value in vars(policy).items() if name.startswith("_traced_") and value]:
        setattr(policy, flag, False)
        vars(policy).pop(flag[len("_traced") :], None)
