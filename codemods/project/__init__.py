"""A project on disk: its files, notebooks, requirement lists and undo stages."""
