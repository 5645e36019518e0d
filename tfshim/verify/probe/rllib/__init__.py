"""Watches an RLlib program train: in the driver, in Tune's trial and in each rollout worker.

Nothing here imports Ray or TensorFlow before the program does, since the order of those imports matters.
"""
