"""Patches that undo changes of RLlib, for a program that has called `tfshim.behave_like`."""
