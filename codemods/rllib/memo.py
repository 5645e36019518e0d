"""Working something out once for a run, or once for a module's current text."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from codemods.engine import Module, Project

Function = TypeVar("Function", bound=Callable[..., Any])


def _kept_in(cache_of: Callable[[Any], dict[object, object]], function: Function) -> Function:
    @functools.wraps(function)
    def remembering(owner: Module | Project, *arguments: Hashable) -> Any:
        cache, key = cache_of(owner), (function, owner, *arguments)
        if key not in cache:
            cache[key] = function(owner, *arguments)
        return cache[key]

    return cast(Function, remembering)


def once_per_run(function: Function) -> Function:
    """For a function of a project or a module whose answer no edit changes."""
    return _kept_in(lambda owner: getattr(owner, "project", owner).cache, function)


def once_per_text(function: Function) -> Function:
    """For a function of a module whose answer holds until that module is edited."""
    return _kept_in(lambda module: module.cache, function)
