"""Patches of RLlib."""
