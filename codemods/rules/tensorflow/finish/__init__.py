"""Rules that settle a program's mode, and report what no other rule could fix."""
