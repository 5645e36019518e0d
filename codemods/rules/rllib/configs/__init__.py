"""RLlib configs in every spelling: dicts, builders and experiment files."""
