"""What migrated RLlib models, policies and trainers import. Every module here needs Ray and TensorFlow."""
