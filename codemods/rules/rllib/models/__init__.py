"""Rules for RLlib's TensorFlow models: scopes, the old Model class, and where variables are kept."""
