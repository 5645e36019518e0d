"""What runs inside the user's two interpreters.

The first run records each step of the original: its inputs, its outputs, and the variables around it.
The second replays each step in the migrated code from the same variables and inputs, and compares.
A program that trains with RLlib is watched by the hooks in `rllib` instead.
"""
