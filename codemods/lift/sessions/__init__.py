"""Finds the sessions and their runs, checks that one set of variables serves them all, and takes them out."""
