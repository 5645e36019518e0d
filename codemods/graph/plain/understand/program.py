"""The first stage: from a module's source to its `Program`."""

from codemods.graph.plain.model import Decline, Program
from codemods.graph.plain.source import Source
from codemods.graph.plain.understand import bodies, expressions, lifetimes, reach, statements
from codemods.graph.plain.understand.builder import Builder


def understand(source: Source) -> Program:
    builder = Builder(source, expressions.evaluate, statements.execute)
    builder.sessions.remove()
    bodies.read_module(builder)
    if not builder.program.runs and not builder.program.pinned:
        raise Decline("nothing is run here")
    lifetimes.check(builder)
    reach.check(builder)
    return builder.program
