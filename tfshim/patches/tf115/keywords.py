"""TensorFlow 2's keywords on TensorFlow 1.15. A call that uses none of them is passed on untouched."""

import sys
from typing import Any, Callable, Dict

from tfshim.patches.registry import patch
from tfshim.patches.tools import is_tf1, wrap

Around = Callable[..., Any]


def _renaming(**old_by_new: str) -> Around:
    def around(original: Around, *args: Any, **kwargs: Any) -> Any:
        for new, old in old_by_new.items():
            if kwargs.get(new) is not None:
                kwargs[old] = kwargs[new]
            kwargs.pop(new, None)
        return original(*args, **kwargs)

    return around


def _dropping(*hints: str) -> Around:
    def around(original: Around, *args: Any, **kwargs: Any) -> Any:
        return original(*args, **{key: value for key, value in kwargs.items() if key not in hints})

    return around


def _function(original: Around, *args: Any, **kwargs: Any) -> Any:
    kwargs.pop("jit_compile", None)
    if kwargs.pop("reduce_retracing", False):
        kwargs["experimental_relax_shapes"] = True
    return original(*args, **kwargs)


def _map_fn(original: Around, *args: Any, **kwargs: Any) -> Any:
    import tensorflow as tf

    signature = kwargs.pop("fn_output_signature", None)
    if signature is not None:
        kwargs["dtype"] = tf.nest.map_structure(lambda spec: _dense(spec).dtype, signature)
    return original(*args, **kwargs)


def _from_generator(original: Around, *args: Any, **kwargs: Any) -> Any:
    import tensorflow as tf

    kwargs.pop("name", None)
    signature = kwargs.pop("output_signature", None)
    if signature is not None:
        if len(args) > 1 or kwargs.get("output_types") or kwargs.get("output_shapes"):
            raise TypeError("`output_signature` cannot be combined with `output_types` or `output_shapes`.")
        kwargs["output_types"] = tf.nest.map_structure(lambda spec: _dense(spec).dtype, signature)
        kwargs["output_shapes"] = tf.nest.map_structure(lambda spec: _dense(spec).shape, signature)
    return original(*args, **kwargs)


def _dense(spec: Any) -> Any:
    import tensorflow as tf

    if isinstance(spec, tf.TensorSpec):
        return spec
    if isinstance(spec, tf.TypeSpec):
        raise NotImplementedError(f"TensorFlow 1.15 only takes dense tensors here, not {spec}.")
    return tf.TensorSpec(None, spec)


def _return_dict(original: Around, model: Any, *args: Any, **kwargs: Any) -> Any:
    as_dict = kwargs.pop("return_dict", False)
    results = original(model, *args, **kwargs)
    if not as_dict:
        return results
    return dict(zip(model.metrics_names, results if isinstance(results, list) else [results]))


def _keep_global_clipnorm(original: Around, optimizer: Any, *args: Any, **kwargs: Any) -> None:
    norm = kwargs.pop("global_clipnorm", None)
    original(optimizer, *args, **kwargs)
    if norm is not None:
        optimizer.global_clipnorm = norm


def _clip_globally(original: Around, optimizer: Any, grads_and_vars: Any, *args: Any, **kwargs: Any) -> Any:
    import tensorflow as tf

    if vars(optimizer).get("global_clipnorm") is not None:
        gradients, variables = zip(*grads_and_vars)
        grads_and_vars = zip(tf.clip_by_global_norm(gradients, optimizer.global_clipnorm)[0], variables)
    return original(optimizer, grads_and_vars, *args, **kwargs)


def _save_global_clipnorm(original: Around, optimizer: Any) -> Any:
    norm = vars(optimizer).get("global_clipnorm")
    return original(optimizer) if norm is None else dict(original(optimizer), global_clipnorm=norm)


def _wrap_each(owners: Any, arounds: Dict[str, Around]) -> None:
    for owner in {id(owner): owner for owner in owners}.values():
        for name, around in arounds.items():
            wrap(owner, name, around)


@patch("tf115.keywords", "tensorflow")
def keywords(tf: Any) -> bool:
    """Lets TensorFlow 1.15's functions take the keywords that TensorFlow 2 gave them.

    Among them are `function(reduce_retracing=)`, `map_fn(fn_output_signature=)` and
    `Dataset.from_generator(output_signature=)`. Hints about speed, such as `jit_compile=`, are dropped.
    """
    if not is_tf1(tf):
        return False
    roots = [tf, tf.compat.v1, tf.compat.v2]
    _wrap_each(roots, {"function": _function, "map_fn": _map_fn, "numpy_function": _dropping("stateful")})
    _wrap_each([tf], dict.fromkeys(["zeros_like", "ones_like"], _renaming(input="tensor")))
    _wrap_each(
        [root.data.Dataset for root in roots],
        {
            "from_generator": _from_generator,
            "map": _dropping("deterministic", "name"),
            "interleave": _dropping("deterministic", "name"),
            "batch": _dropping("num_parallel_calls", "deterministic", "name"),
        },
    )
    _wrap_each([tf.keras.Model], dict.fromkeys(["evaluate", "train_on_batch", "test_on_batch"], _return_dict))
    optimizer = tf.keras.optimizers.Optimizer
    wrap(optimizer, "__init__", _keep_global_clipnorm)
    wrap(optimizer, "apply_gradients", _clip_globally)
    wrap(optimizer, "get_config", _save_global_clipnorm)
    for root in roots:
        regularizer_keywords(root.keras.regularizers)
    return True


@patch("tf115.keywords", "tensorflow.keras.regularizers")
def regularizer_keywords(regularizers: Any) -> bool:
    """The regularizers take `l1=` and `l2=`, also when they are imported from their module."""
    if not is_tf1(sys.modules["tensorflow"]) or hasattr(regularizers.l2, "__wrapped__"):
        return False
    _wrap_each([regularizers], {"l1": _renaming(l1="l"), "l2": _renaming(l2="l")})
    return True
