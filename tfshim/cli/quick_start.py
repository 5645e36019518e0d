"""Starting in half the time, by compiling the methods of a dataclass only when they are first called.

Before Python 3.13, `dataclasses` compiles up to six methods for each class, one at a time. libcst and the
rules define some 300 such classes, and a run calls few of those methods. This is for our own process alone.
"""

import dataclasses
import functools
import sys
from typing import Any, Callable


def defer_dataclass_methods() -> None:
    if sys.version_info < (3, 13):
        vars(dataclasses)["_create_fn"] = functools.partial(_deferred, vars(dataclasses)["_create_fn"])


def _deferred(create: Callable[..., Any], name: str, *args: Any, **keywords: Any) -> Callable[..., Any]:
    compiled = functools.cache(lambda: create(name, *args, **keywords))

    def method(self: object, /, *given: Any, **named: Any) -> Any:
        for cls in type(self).__mro__:
            if vars(cls).get(name) is method:
                setattr(cls, name, compiled())
        return compiled()(self, *given, **named)

    method.__name__ = name
    return method
