"""Importing this module says that the program is eager, and is to compute what its graphs did.

TensorFlow 1.15 then starts with TF2 behaviour, and RLlib no longer switches that behaviour off, here or in
Ray's workers. RLlib's eager policies train as its graph policies do.
A bare `import tfshim` does none of this.
"""

from tfshim.patches import registry as _registry

_registry.request("tf2")
