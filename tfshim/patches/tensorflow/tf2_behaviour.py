"""Eager mode for programs that import `tfshim.tf2`."""

import importlib.util
import os
import sys
from typing import Any

from tfshim.patches.registry import patch
from tfshim.patches.tools import is_tf1


@patch("tensorflow.tf2_behaviour", "tensorflow", mode="tf2")
def tf2_behaviour(tf: Any) -> bool:
    """Switches TF2 behaviour on, in programs that import `tfshim.tf2`.

    That is eager execution, resource variables, TF2's shapes, equality and control flow. It is needed on
    TensorFlow 1.15, and where RLlib was imported earlier and switched them off.
    """
    from tensorflow.python import tf2

    if tf2.enabled() and not is_tf1(tf):
        return False
    tf.compat.v1.enable_v2_behavior()
    return True


@patch("rllib.import_order", "ray.rllib", before=True, mode="tf2")
def import_order(rllib: Any) -> bool:
    """Imports TensorFlow ahead of RLlib, in programs that import `tfshim.tf2`.

    RLlib switches TF2 behaviour off if it is the first to import TensorFlow, as it usually is in a worker.
    """
    if "tensorflow" in sys.modules or importlib.util.find_spec("tensorflow") is None:
        return False
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # as RLlib would have
    importlib.import_module("tensorflow")
    return True
