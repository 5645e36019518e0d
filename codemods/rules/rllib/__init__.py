"""Rules for code that uses RLlib, Tune and gym."""
