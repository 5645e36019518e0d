"""Facts about RLlib and TensorFlow that the code rewriter and the runtime share."""
