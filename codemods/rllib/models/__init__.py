"""Rules for RLlib's TensorFlow models: scopes, the old Model class, and the variables that RLlib must find."""
