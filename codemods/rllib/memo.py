"""Working something out once for a run, or once for the current text of a module or of the project."""

import functools
import weakref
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


class _Witness:
    """Lives in one file's cache, which is thrown away when the file changes."""


def _surveys(project: Project) -> dict[object, object]:
    """What is known about the project's present text. To look at each file each time would be quadratic."""
    witnesses, count, results = cast(
        tuple[weakref.WeakSet[_Witness], int, dict[object, object]],
        project.cache.get(_Witness) or ((), -1, {}),
    )
    if not len(witnesses) == count == len(project.modules):
        witnesses, results = weakref.WeakSet(), {}
        for module in project.modules:
            witnesses.add(witness := _Witness())
            module.cache[_Witness] = witness
        project.cache[_Witness] = witnesses, len(project.modules), results
    return results


def once_per_project_text(function: Function) -> Function:
    """For a function of a project or a module whose answer holds until any file is edited."""
    return _kept_in(lambda owner: _surveys(getattr(owner, "project", owner)), function)
