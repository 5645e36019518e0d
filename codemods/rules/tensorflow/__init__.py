"""One-place rules for TensorFlow, Keras and NumPy.

What they write means the same on TensorFlow 1.15 and 2, or is spelled `compat.v1`. So it does not matter
which of the two a later run takes the result for.
"""
