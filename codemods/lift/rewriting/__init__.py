"""Swaps the rest of the graph API for its eager stand-ins, and writes the new text."""
