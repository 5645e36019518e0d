"""Which versions of TensorFlow, Keras, NumPy and Ray the code was written for.

Evidence is a pin, a resolved name or a keyword, in a file or in its program. With none that the code is old,
it is modern. All of it is read from the files as the user wrote them, before any rule has edited one.
"""
