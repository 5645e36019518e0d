"""TF1's `Saver` without a session: the same name-based files, which TF1 and TF2 can both read."""

import contextlib
import logging
import os
from typing import Any, Iterator, List, Optional

import tensorflow as tf

from tfshim.eager import store
from tfshim.eager.arguments import refuse
from tfshim.eager.variables import by_name

__all__ = ["Saver"]


class Saver:
    """Saves and restores a list of variables by their names, or a dict of them by its keys.

    By default these are the global variables that the current store holds at this moment.
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: Optional[int] = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: Optional[str] = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = 2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: Optional[str] = None,
    ) -> None:
        refuse("Saver", saver_def=saver_def, builder=builder, defer_build=defer_build)
        if var_list is None:
            var_list = store.global_variables()
        if not var_list and not allow_empty:
            raise ValueError("No variables to save")
        self._is_empty = not var_list
        with _eagerly():
            # One shard holds the same values as several, and is all that TensorFlow writes eagerly.
            self._saver = tf.compat.v1.train.Saver(
                dict(var_list) if isinstance(var_list, dict) else by_name(var_list),
                reshape=reshape,
                max_to_keep=max_to_keep,
                keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
                allow_empty=allow_empty,
                write_version=write_version,
                pad_step_number=pad_step_number,
                save_relative_paths=save_relative_paths,
            )

    @property
    def last_checkpoints(self) -> List[str]:
        return list(self._saver.last_checkpoints)

    def recover_last_checkpoints(self, checkpoint_paths: List[str]) -> None:
        """Count these towards `max_to_keep`, as if this saver had written them."""
        with _eagerly():
            self._saver.recover_last_checkpoints(checkpoint_paths)

    def save(
        self,
        save_path: Any,
        global_step: Any = None,
        latest_filename: Optional[str] = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
    ) -> Optional[str]:
        """Write a checkpoint and return its prefix."""
        if self._is_empty:
            return None
        with _eagerly():
            step = None if global_step is None else int(tf.convert_to_tensor(global_step))
            prefix: str = self._saver.save(
                None, os.fspath(save_path), step, latest_filename, meta_graph_suffix, False, write_state
            )
        if write_meta_graph:
            _mark(f"{prefix}.{meta_graph_suffix}")
        return prefix

    def restore(self, save_path: Any) -> None:
        if self._is_empty:
            return
        prefix = None if save_path is None else os.fspath(save_path)
        try:
            with _eagerly():
                self._saver.restore(None, prefix)
        except ValueError as error:
            if prefix is None or not tf.io.gfile.exists(prefix + ".index"):
                raise
            # A shape differs. Programs catch a session's error for that, and start afresh.
            message = f"Restoring from checkpoint failed: {error}"
            raise tf.errors.InvalidArgumentError(None, None, message) from None


def _mark(meta_path: str) -> None:
    """Programs look for the `.meta` file to see whether they can resume. There is no graph to put in it.

    So it holds one unknown operation, whose name is the error of `import_meta_graph`. A real one is kept.
    """
    if not tf.io.gfile.exists(meta_path):
        meta = tf.compat.v1.MetaGraphDef()
        meta.graph_def.node.add(name="no_graph", op="ThisCheckpointWasSavedEagerlyAndHasNoGraph")
        with tf.io.gfile.GFile(meta_path, "wb") as file:
            file.write(meta.SerializeToString())


@contextlib.contextmanager
def _eagerly() -> Iterator[None]:
    """Leave any trace. TensorFlow warns that eager names may clash, which `by_name` has ruled out."""

    def is_news(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("Saver is deprecated")

    tf.get_logger().addFilter(is_news)
    try:
        with tf.init_scope():
            yield
    finally:
        tf.get_logger().removeFilter(is_news)
