"""The one error that every layer may raise about a user's file."""


class Refused(Exception):
    """A file that cannot be read or rewritten safely. It is left as it is."""
