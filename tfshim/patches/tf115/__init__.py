"""The names and keywords of TensorFlow 2 that TensorFlow 1.15 can honestly be given."""
