"""Models that make their variables by name: what they need of a graph, and running them in a store."""
