"""Tune: its options, the functions and classes that it trains, its loggers and its analyses."""
