"""Rules for code that restores checkpoints, or reads and sets weights by name."""
