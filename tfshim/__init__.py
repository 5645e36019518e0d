"""Patches TensorFlow, Ray and NumPy as they are imported, where they are missing something or broken.

Importing this package installs an import hook and nothing else. `applied()` lists what has been patched,
and the environment variable TFSHIM_DISABLE switches patches off.
"""

from tfshim.patches import hook as _hook
from tfshim.patches.registry import applied

__all__ = ["applied"]
__version__ = "0.1.0"

_hook.install()
