"""Patches of NumPy, for libraries that are older than it."""
