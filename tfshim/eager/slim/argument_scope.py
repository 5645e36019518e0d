"""`arg_scope`: default keywords for the layers called inside a `with` block."""

import contextlib
import functools
import threading
from typing import Any, Callable, Dict, Iterator

Defaults = Dict[Callable[..., Any], Dict[str, Any]]


class _Open(threading.local):
    def __init__(self) -> None:
        self.defaults: Defaults = {}


_open = _Open()


def add_arg_scope(func: Callable[..., Any]) -> Callable[..., Any]:
    """Let `arg_scope` set the keywords of `func`."""

    @functools.wraps(func)
    def with_defaults(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **{**_open.defaults.get(func, {}), **kwargs})

    with_defaults._arg_scope_key = func  # type: ignore[attr-defined]
    return with_defaults


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Defaults]:
    """Add `kwargs` to the defaults of the listed functions, or go back to what an earlier block yielded."""
    outer = _open.defaults
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("An arg_scope that is entered again takes no keywords.")
        defaults = dict(list_ops_or_scope)
    else:
        defaults = dict(outer)
        for function in list_ops_or_scope:
            if not hasattr(function, "_arg_scope_key"):
                raise ValueError(f"{function!r} is not decorated with @add_arg_scope.")
            key = function._arg_scope_key
            defaults[key] = {**defaults.get(key, {}), **kwargs}
    _open.defaults = defaults
    try:
        yield defaults
    finally:
        _open.defaults = outer
