"""Importing this module says that the program is written for eager mode.

TensorFlow 1.15 then starts with TF2 behaviour, and RLlib no longer switches that behaviour off, here or in
Ray's workers. A bare `import tfshim` does neither, because graph code needs the opposite.
"""

from tfshim.patches import registry as _registry

_registry.request("tf2")
