"""Runs a program before and after its migration, and compares the numbers.

`runs` is the outline. `sides`, `mirror` and `guards` give each run a copy that it cannot write out of, and
`probe` is what runs inside it, on Python 3.6 or newer. `training` compares the journals of an RLlib program.
"""
