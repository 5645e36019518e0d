"""A session's options, carried over to `tf.config`."""

import warnings
from typing import Any, Callable, Dict

import tensorflow as tf
from tensorflow.python.eager import context

_config = tf.config.experimental


def configure(config: Any = None, **fields: Any) -> None:
    """Apply the device and thread options of a `ConfigProto`, or of a dict of its fields.

    They can also be given as keywords, those of `gpu_options` among them: `configure(allow_growth=True)`.

    TensorFlow fixes these when it makes its first tensor. A later call warns of any that would differ.
    """
    if config is None:
        of_gpus = tf.compat.v1.GPUOptions.DESCRIPTOR.fields_by_name
        config = {name: value for name, value in fields.items() if name not in of_gpus}
        config["gpu_options"] = {name: value for name, value in fields.items() if name in of_gpus}
    proto = tf.compat.v1.ConfigProto(**config) if isinstance(config, dict) else config
    for name, apply in _OPTIONS.items():
        try:
            apply(proto)
        except RuntimeError:
            warnings.warn(
                f"The session option {name} has no effect, because TensorFlow has started already. "
                "Call configure() before the first tensor or variable is made.",
                RuntimeWarning,
                stacklevel=2,
            )


def _intra_op_threads(proto: Any) -> None:
    if proto.intra_op_parallelism_threads not in (0, tf.config.threading.get_intra_op_parallelism_threads()):
        tf.config.threading.set_intra_op_parallelism_threads(proto.intra_op_parallelism_threads)


def _inter_op_threads(proto: Any) -> None:
    if proto.inter_op_parallelism_threads not in (0, tf.config.threading.get_inter_op_parallelism_threads()):
        tf.config.threading.set_inter_op_parallelism_threads(proto.inter_op_parallelism_threads)


def _visible_gpus(proto: Any) -> None:
    listed = proto.gpu_options.visible_device_list
    if not listed and "GPU" not in proto.device_count:
        return
    gpus = _config.list_physical_devices("GPU")
    if gpus and listed:
        gpus = [gpus[int(number)] for number in listed.split(",")]
    gpus = gpus[: proto.device_count.get("GPU", len(gpus))]
    if gpus != _config.get_visible_devices("GPU"):
        _config.set_visible_devices(gpus, "GPU")


def _cpu_count(proto: Any) -> None:
    count, cpu = proto.device_count.get("CPU", 1), _config.list_physical_devices("CPU")[0]
    if count > len(_config.get_virtual_device_configuration(cpu) or [cpu]):
        _config.set_virtual_device_configuration(cpu, [_config.VirtualDeviceConfiguration()] * count)


def _memory_growth(proto: Any) -> None:
    for gpu in _config.get_visible_devices("GPU") if proto.gpu_options.allow_growth else []:
        if not _config.get_memory_growth(gpu):
            _config.set_memory_growth(gpu, True)


def _memory_fraction(proto: Any) -> None:
    """`tf.config` only takes megabytes, and cannot tell how many a GPU has. The runtime takes a fraction."""
    fraction, runtime = proto.gpu_options.per_process_gpu_memory_fraction, context.context()
    if fraction in (0, runtime.config.gpu_options.per_process_gpu_memory_fraction):
        return
    if runtime._context_handle is None:
        runtime._config = runtime._config or tf.compat.v1.ConfigProto()
        runtime._config.gpu_options.per_process_gpu_memory_fraction = fraction
    elif _config.get_visible_devices("GPU"):
        raise RuntimeError("GPU options are fixed")


def _placement(proto: Any) -> None:
    if proto.allow_soft_placement:
        tf.config.set_soft_device_placement(True)
    if proto.log_device_placement:
        tf.debugging.set_log_device_placement(True)


_OPTIONS: Dict[str, Callable[[Any], None]] = {
    "intra_op_parallelism_threads": _intra_op_threads,
    "inter_op_parallelism_threads": _inter_op_threads,
    "visible_device_list or device_count['GPU']": _visible_gpus,
    "device_count['CPU']": _cpu_count,
    "allow_growth": _memory_growth,
    "per_process_gpu_memory_fraction": _memory_fraction,
    "log_device_placement": _placement,
}
