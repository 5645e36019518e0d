"""Patches of Ray itself."""
