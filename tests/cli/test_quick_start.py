"""Dataclasses behave the same when their methods are compiled late."""

import subprocess
import sys

from tests.support import ROOT

PROGRAM = """
import dataclasses
import pickle

@dataclasses.dataclass(frozen=True, order=True, slots=True)
class Point:
    x: int
    name: str = "p"
    tags: tuple = dataclasses.field(default_factory=tuple, kw_only=True)

@dataclasses.dataclass(frozen=True)
class Wide(Point):
    self: int = 3

class Plain(Wide):
    pass

for cls in (Plain, Wide, Point) * 2:
    one = cls(1, name="a")
    print(one, one == cls(1, "a"), one == cls(2), len({one, cls(1, "a")}), one < cls(2))
    print(dataclasses.replace(one, x=5), pickle.loads(pickle.dumps(one)))
    for wrong in (lambda: setattr(one, "x", 2), lambda: delattr(one, "x"), cls):
        try:
            wrong()
        except Exception as error:
            print(type(error).__name__)
"""


def output(code):
    return subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)


def test_deferred_methods_do_what_the_usual_ones_do():
    deferring = "from tfshim.cli import quick_start; quick_start.defer_dataclass_methods()"
    assert output(deferring + PROGRAM) == output(PROGRAM)
