"""Working something out once for a run, or once for the current text of a module or of the project."""

import functools
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def once_per_run(function: Function) -> Function:
    """For a function of a project or one of its files whose answer no edit changes."""
    return _kept_in(lambda owner: getattr(owner, "project", owner).cache, function)


def once_per_text(function: Function) -> Function:
    """For a function of a module whose answer holds until that module is edited."""
    return _kept_in(attrgetter("cache"), function)


def once_per_project_text(function: Function) -> Function:
    """For a function of a project or a module whose answer holds until any module is edited."""
    return _kept_in(lambda owner: getattr(owner, "project", owner).surveys, function)


def _kept_in(cache_of: Callable[[Any], dict[object, object]], function: Function) -> Function:
    @functools.wraps(function)
    def remembering(*arguments: Hashable) -> Any:
        cache, key = cache_of(arguments[0]), (function, arguments)
        if key not in cache:
            cache[key] = function(*arguments)
        return cache[key]

    return cast(Function, remembering)
