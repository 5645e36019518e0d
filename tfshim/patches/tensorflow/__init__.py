"""Patches of TensorFlow and Keras that decide how a program runs. The back-fills are in `tf115`."""
