"""Rules that turn `compat.v1` into plain TF2 where that means the same."""
