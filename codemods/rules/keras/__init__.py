"""Rules that make Keras code run under Keras 2 and 3."""
