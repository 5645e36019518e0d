"""Lets a model's methods go on making variables by name, each once, where RLlib finds them."""

import contextlib
import functools
import threading
import weakref
from typing import Any, Callable, Dict, Iterator, Optional, Sequence

import tensorflow as tf
from ray.rllib.evaluation.rollout_worker import get_global_worker
from ray.rllib.policy.policy import Policy

from tfshim.eager import store
from tfshim.eager.rllib.variables import held_variables
from tfshim.eager.store.state import Run
from tfshim.eager.thread_flags import learning

__all__ = ["example_input", "root_scope", "scope_vars", "scoped", "while_learning"]

Variables = Dict[str, Any]

# RLlib builds each policy inside a variable scope of its own, so that object stands for the policy.
_of_policy: "weakref.WeakKeyDictionary[Any, Variables]" = weakref.WeakKeyDictionary()
_of_worker: "weakref.WeakKeyDictionary[Any, Variables]" = weakref.WeakKeyDictionary()
_of_process: Variables = {}


class _Thread(threading.local):
    running: Optional["_ModelScope"] = None


_thread = _Thread()


class _ModelScope:
    """The way of one model, or of a policy's loss, into the variables of the policy."""

    def __init__(self, is_policy: bool) -> None:
        self.is_policy = is_policy
        policy_scope = tf.compat.v1.get_variable_scope()
        worker = get_global_worker()
        self.name: str = policy_scope.name
        self.store = store.Store()
        if self.name:
            self.store.by_name = _of_policy.setdefault(policy_scope, {})
        self.named: Variables = {}
        self._latest = threading.local()
        self.shared = _of_process if worker is None else _of_worker.setdefault(worker, {})

    def hand_over(self, model: Any) -> None:
        """Give the model this pass's variables, but for shared ones and those that it holds already."""
        named = {variable.name.rpartition(":")[0]: variable for variable in store.global_variables()}
        if self.is_policy or named.keys() <= self.named.keys():
            return
        self.named.update(named)
        # RLlib would update a variable that it finds twice two times in each step.
        taken = {id(variable) for variable in [*held_variables(model), *self.shared.values()]}
        model.scoped_variables = {name: v for name, v in self.named.items() if id(v) not in taken}

    @contextlib.contextmanager
    def entered(self, restart: bool) -> Iterator[Run]:
        """As in a block, each forward pass starts from what the constructor collected, and leaves no trace.

        The methods that follow it, such as ``value_function``, go on with its names and tensors.
        """
        if restart:
            self._latest.start = self.store.this_pass.without_names(), Run(True, None, None)
        this_pass, run = getattr(self._latest, "start", None) or (self.store.this_pass, Run(True, None, None))
        outer, _thread.running = _thread.running, self
        try:
            # A graph was built once and this code runs on every trace, so what exists is always reused.
            with self.store.running(this_pass, run, is_entered=True):
                with store.variable_scope(self.name, reuse=store.AUTO_REUSE, auxiliary_name_scope=False):
                    yield run
        finally:
            _thread.running = outer


def scoped(method: Callable[..., Any]) -> Callable[..., Any]:
    """Run a model's method in its policy's variable scope, on ``tfshim.eager.store``.

    The variables that it names are kept in ``model.scoped_variables``. Batch-norm updates are carried out
    when the policy takes a gradient step, as RLlib did with the ``UPDATE_OPS`` collection. It also serves
    for a loss function, whose first argument is the policy.
    """

    # Ray pickles this wrapper by value, with each global that it names: so it names only a function.
    @functools.wraps(method)
    def run(model: Any, *args: Any, **kwargs: Any) -> Any:
        return _run_scoped(model, lambda: method(model, *args, **kwargs), method.__name__)

    return run


def _run_scoped(model: Any, call: Callable[[], Any], method_name: str) -> Any:
    is_inner = _thread.running is not None and not _thread.running.is_policy
    if is_inner or not tf.compat.v1.executing_eagerly_outside_functions():
        return call()
    if "_model_scope" not in vars(model):
        model._model_scope, model.scoped_variables = _ModelScope(isinstance(model, Policy)), {}
    scope = model._model_scope
    with scope.entered(restart=scope.is_policy or method_name in ("forward", "forward_rnn")) as run:
        result = call()
        scope.hand_over(model)
        if learning:
            store.apply_updates()
        run.collections.pop(tf.compat.v1.GraphKeys.UPDATE_OPS, None)
    return result


def while_learning(assign: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    """An update op: ``assign(*args)`` happens when the ``@scoped`` method ends, in a gradient step only."""
    store.add_update(functools.partial(assign, *args, **kwargs))


def example_input(dtype: Any, shape: Sequence[Any], name: Optional[str] = None) -> Any:
    """Zeros to build layers on, where a constructor used a placeholder. An unknown size is 1."""
    return tf.zeros([1 if size is None else size for size in tf.TensorShape(shape).as_list()], dtype, name)


def root_scope(reuse: Any, name: str = "", across_policies: bool = False) -> Any:
    """``tf.VariableScope(reuse, name)``: a scope outside the policy's own.

    Before Ray 1.5 the policies of a worker had one graph, so they shared what was made in such a scope:
    that is ``across_policies``. RLlib trains and saves a shared variable only if a model registers it.
    """
    scope = store.VariableScope(name)
    scope.reuse = reuse or store.AUTO_REUSE
    if across_policies:
        scope.set_custom_getter(_from_worker)
    return scope


def scope_vars(scope: Any, trainable_only: bool = False) -> Any:
    """RLlib's ``scope_vars``: the variables under a scope, or under its name."""
    listed = store.trainable_variables if trainable_only else store.global_variables
    return listed(getattr(scope, "name", scope))


def _from_worker(getter: Callable[..., Any], name: str, **options: Any) -> Any:
    if _thread.running is None:
        raise RuntimeError("A scope that policies share can only be used inside a @scoped method of a model")
    shared = _thread.running.shared
    if name in shared:
        store.current().by_name[name] = shared[name]
    shared[name] = getter(name=name, **options)
    return shared[name]
