"""Follows a module's building code and finds its runs. `program.understand` is the way in."""
