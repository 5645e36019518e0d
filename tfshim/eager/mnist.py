"""MNIST from local files, in the batches of `tensorflow.examples.tutorials.mnist.input_data`."""

import gzip
import os
import struct
import zlib
from typing import Any, NamedTuple, Optional, Tuple

import numpy as np
import tensorflow as tf

from tfshim.eager.arguments import refuse

__all__ = ["read_data_sets"]

_UNSIGNED_BYTES = b"\0\0\x08"
_CLASSES = 10


class DataSet:
    """Images and labels, served in an order that NumPy's global generator shuffles for each epoch."""

    def __init__(self, images: Any, labels: Any) -> None:
        self.images = images
        self.labels = labels
        self.num_examples = len(images)
        self.epochs_completed = 0
        self._position = 0

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> Tuple[Any, Any]:
        refuse("next_batch", fake_data=fake_data)
        if shuffle and self.epochs_completed == self._position == 0:
            self._shuffle()
        left = self.num_examples - self._position
        if batch_size <= left:
            return self._take(batch_size)
        last_images, last_labels = self._take(left)
        self.epochs_completed += 1
        self._position = 0
        if shuffle:
            self._shuffle()
        images, labels = self._take(batch_size - left)
        return np.concatenate([last_images, images]), np.concatenate([last_labels, labels])

    def _take(self, count: int) -> Tuple[Any, Any]:
        rows = slice(self._position, self._position + count)
        self._position += count
        return self.images[rows], self.labels[rows]

    def _shuffle(self) -> None:
        order = np.random.permutation(self.num_examples)
        self.images, self.labels = self.images[order], self.labels[order]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = tf.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: Optional[int] = None,
    source_url: Optional[str] = None,
) -> Datasets:
    """Read the four `*-ubyte.gz` files in `train_dir`. `source_url` only says where to get a missing one."""
    refuse("read_data_sets", fake_data=fake_data)
    dtype = tf.as_dtype(dtype)
    if dtype not in (tf.uint8, tf.float32):
        raise TypeError(f"Images are uint8 or float32, not {dtype.name}.")

    def read(part: str) -> Tuple[Any, Any]:
        images = _read_idx(os.path.join(train_dir, f"{part}-images-idx3-ubyte.gz"), 3, source_url)
        labels = _read_idx(os.path.join(train_dir, f"{part}-labels-idx1-ubyte.gz"), 1, source_url)
        if len(images) != len(labels):
            raise ValueError(f"{train_dir} has {len(images)} {part} images, but {len(labels)} labels.")
        images = images.reshape(len(images), -1) if reshape else images[..., np.newaxis]
        if dtype == tf.float32:
            images = images.astype(np.float32) * np.float32(1 / 255)
        return images, np.eye(_CLASSES)[labels] if one_hot else labels

    images, labels = read("train")
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"`validation_size` must be between 0 and {len(images)}, not {validation_size}.")
    test = DataSet(*read("t10k"))
    # TF1's reader seeded NumPy again, from the graph's seed if there was one and else from the system.
    graph_seed, own_seed = tf.compat.v1.get_seed(seed)
    np.random.seed(graph_seed if seed is None else own_seed)
    return Datasets(
        train=DataSet(images[validation_size:], labels[validation_size:]),
        validation=DataSet(images[:validation_size], labels[:validation_size]),
        test=test,
    )


def _read_idx(path: str, rank: int, source_url: Optional[str]) -> Any:
    if not os.path.exists(path):
        source = source_url or "a mirror of the data set"
        raise FileNotFoundError(f"{path} is missing. tfshim downloads nothing: copy it there from {source}.")
    try:
        with gzip.open(path) as file:
            content = file.read()
    except (EOFError, OSError, zlib.error) as error:
        raise ValueError(f"{path} cannot be unpacked: {error}") from None
    header_size = 4 + 4 * rank
    if len(content) < header_size or content[:4] != _UNSIGNED_BYTES + bytes([rank]):
        raise ValueError(f"{path} is not an IDX file of bytes with {rank} axes.")
    shape = struct.unpack(f">{rank}I", content[4:header_size])
    if len(content) - header_size != np.prod(shape):
        raise ValueError(f"{path} does not hold the {shape} bytes that its header promises.")
    return np.frombuffer(content, np.uint8, offset=header_size).reshape(shape)
