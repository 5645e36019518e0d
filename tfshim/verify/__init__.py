"""Runs a program before and after its migration, and compares the numbers.

`sides` and `launching` start the two runs; `probe` is what runs inside them, on Python 3.6 or newer.
"""
