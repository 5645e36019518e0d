"""Rewrites of static-graph TensorFlow 1 and RLlib code: text in, text and findings out."""
