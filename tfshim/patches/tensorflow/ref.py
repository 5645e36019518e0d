"""`ref()` on TensorFlow 1.15."""

from typing import Any

from tfshim.patches.registry import patch


def _ref(self: Any) -> Any:
    """A hashable reference to this object; its `deref()` gives the object back."""
    return self.experimental_ref()


@patch("tf115.ref", "tensorflow")
def ref(tf: Any) -> bool:
    """Adds `ref()` to tensors and to both kinds of variable on TensorFlow 1.15.

    RLlib 1.13 calls it on each variable of a custom model. TensorFlow 1.15 has it as `experimental_ref()`.
    """
    # tf.Variable is VariableV1 there; TF2's class is the base of every kind.
    lacking = [
        cls
        for cls in (tf.Tensor, *tf.Variable.__mro__)
        if "experimental_ref" in vars(cls) and not hasattr(cls, "ref")
    ]
    for cls in lacking:
        cls.ref = _ref
    return bool(lacking)
