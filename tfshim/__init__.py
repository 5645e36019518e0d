"""Patches TensorFlow, Ray and NumPy as they are imported, where they are missing something or broken.

Importing this package installs an import hook and nothing else. It changes no number of a program that ran
without it: a migrated program asks for its old ones with `tfshim.tf2` and `behave_like()`. `applied()` lists
what has been patched, and the environment variable TFSHIM_DISABLE switches patches off.
"""

from tfshim.patches import hook as _hook
from tfshim.patches.registry import applied, behave_like

__all__ = ["applied", "behave_like"]
__version__ = "0.1.0"

_hook.install()
