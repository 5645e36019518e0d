"""The first stage: from a module's source to its `Program`."""

from codemods.engine import Module
from codemods.lift.plain import vocabulary
from codemods.lift.plain.model import Decline, Program
from codemods.lift.plain.source import Source
from codemods.lift.plain.understand import bodies, calls, expressions, lifetimes, reach, statements
from codemods.lift.plain.understand.builder import Builder


def screen(module: Module) -> None:
    """Decline what can be declined by its names alone, which is far cheaper than following it."""
    names = vocabulary.graph_names(module)
    if not any(name in (*vocabulary.SESSIONS, vocabulary.KERAS_SESSION) for name in names.values()):
        raise Decline("no session is opened here")
    for node, name in names.items():
        if not calls.is_followed(module, node, name):
            raise Decline(f"{name} is not followed", node)
    for other in reach.neighbours_of(module):
        if "ray.rllib" in other.text or vocabulary.graph_names(other):
            raise Decline(f"{other.name} shares the graph")


def understand(source: Source) -> Program:
    builder = Builder(source, expressions.evaluate, statements.execute)
    builder.sessions.remove()
    bodies.read_module(builder)
    if not builder.program.runs and not builder.program.pinned:
        raise Decline("nothing is run here")
    lifetimes.check(builder)
    reach.check(builder)
    return builder.program
