"""The policies that RLlib still builds from a template."""

# The policies that Ray 2 still builds from functions.
STILL_BUILT = ("DQNTFPolicy", "SACTFPolicy", "CQLTFPolicy")
