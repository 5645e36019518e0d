"""Lifts sessions, placeholders and variable scopes into TF2 functions."""
