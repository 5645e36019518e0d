"""Reads the checkpoints of TensorFlow's `Saver` without TensorFlow.

PREFIX.index is a LevelDB table from names to BundleEntryProto messages, which say where in
PREFIX.data-* each tensor lies (tensorflow/core/protobuf/tensor_bundle.proto).
"""

import functools
import io
import operator
import os
import re
import struct
from pathlib import Path
from typing import IO, Any, Dict, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np

from tfshim.weights.checkpoint import NO_POLICY, Arrays, Checkpoint, SavedPolicy, WeightsError
from tfshim.weights.checksum import masked_crc32c

TABLE_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
# TensorFlow's DataType numbers.
_DTYPES = {1: "<f4", 2: "<f8", 3: "<i4", 4: "u1", 5: "<i2", 6: "i1", 8: "<c8", 9: "<i8", 10: "?"}
_DTYPES.update({17: "<u2", 18: "<c16", 19: "<f2", 22: "<u4", 23: "<u8"})
# Field numbers of BundleEntryProto.
_DTYPE, _SHAPE, _SHARD, _OFFSET, _SIZE, _CHECKSUM, _SLICES = 1, 2, 3, 4, 5, 6, 7

Message = Dict[int, List[Any]]


class _DataFiles(NamedTuple):
    prefix: str
    shards: int

    def path(self, shard: int) -> Path:
        return Path("{}.data-{:05d}-of-{:05d}".format(self.prefix, shard, self.shards))


def latest_prefix(folder: Path) -> Optional[str]:
    """The checkpoint that the folder's `checkpoint` file names, if it is in the folder."""
    state = folder / "checkpoint"
    if not state.is_file():
        return None
    with state.open("rb") as stream:
        match = re.match(rb'model_checkpoint_path: "(.*)"', stream.readline(4096))
    if match is None:
        return None
    # Only the file name counts: the path is often absolute, and from another machine.
    escaped = re.split(rb"/|\\\\", match.group(1))[-1]
    name = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code.group(1), 8)]), escaped)
    prefix = os.path.join(str(folder), os.fsdecode(name))
    return prefix if is_prefix(prefix) else None


def is_prefix(prefix: str) -> bool:
    """Prefixes are text, not paths: `saver.save(session, "runs/")` writes `runs/.index`."""
    return os.path.isfile(prefix + ".index")


def read(prefix: str) -> Checkpoint:
    """Every numeric tensor of the checkpoint, with partitioned variables put together."""
    try:
        entries = {key: _message(value) for key, value in _table(Path(prefix + ".index").read_bytes())}
        header = entries.pop(b"")
        if _number(header, 2):
            raise WeightsError("it was written on a big-endian machine")
        data = _DataFiles(prefix, _number(header, 1))
        weights: Arrays = {}
        unread = []
        for key, entry in entries.items():
            if key.startswith(b"\0"):  # A slice, read with its variable.
                continue
            if _number(entry, _DTYPE) not in _DTYPES:
                unread.append("{} (its dtype is not NumPy's)".format(key.decode()))
            elif _SLICES in entry:
                weights[key.decode()] = _joined(key, entries, data)
            else:
                weights[key.decode()] = _tensor(entry, data)
    except WeightsError:
        raise
    except (ValueError, IndexError, KeyError, TypeError, struct.error) as error:
        raise WeightsError("its index is damaged ({})".format(error)) from None
    return Checkpoint(prefix, "TensorFlow Saver", {NO_POLICY: SavedPolicy(weights, unread=unread)})


def _tensor(entry: Message, data: _DataFiles) -> np.ndarray:
    path = data.path(_number(entry, _SHARD))
    offset, size = _number(entry, _OFFSET), _number(entry, _SIZE)
    if offset + size > path.stat().st_size:
        raise WeightsError("{} is cut short".format(path.name))
    with path.open("rb") as stream:
        stream.seek(offset)
        content = np.fromfile(stream, np.uint8, size)
    if not _has_checksum(content, entry.get(_CHECKSUM, [bytes(4)])[0]):
        raise WeightsError("{} is damaged, or belongs to another checkpoint".format(path.name))
    return content.view(_DTYPES[_number(entry, _DTYPE)]).reshape(_shape(entry))


def _has_checksum(content: np.ndarray, checksum: bytes) -> bool:
    return struct.pack("<I", masked_crc32c(content)) == checksum


def _joined(key: bytes, entries: Dict[bytes, Message], data: _DataFiles) -> np.ndarray:
    entry = entries[key]
    starts = sorted([_number(_message(axis), 1) for axis in _message(s).get(1, [])] for s in entry[_SLICES])
    # A slice's key is the name and its extents in an order-preserving code, so both lists sort alike.
    parts = [entries[other] for other in sorted(entries) if other.startswith(b"\0" + key + b"\0\1")]
    if len(parts) != len(starts):
        raise WeightsError("it lacks a slice of " + key.decode())
    pieces = [_tensor(part, data) for part in parts]
    if sum(piece.size for piece in pieces) != functools.reduce(operator.mul, _shape(entry), 1):
        raise WeightsError("the slices of {} do not fill its shape".format(key.decode()))
    whole = np.zeros(_shape(entry), _DTYPES[_number(entry, _DTYPE)])
    for start, values in zip(starts, pieces):
        whole[tuple(slice(first, first + size) for first, size in zip(start, values.shape))] = values
    return whole


def _shape(entry: Message) -> List[int]:
    return [_number(_message(axis), 1) for axis in _message(entry.get(_SHAPE, [b""])[0]).get(2, [])]


def _table(table: bytes) -> Iterator[Tuple[bytes, bytes]]:
    if not table.endswith(TABLE_MAGIC):
        raise WeightsError("its index is cut short, or is no Saver's")
    footer = io.BytesIO(table[-_FOOTER_SIZE:])
    _varint(footer), _varint(footer)  # The meta index, which is empty.
    for _, handle in _block(table, footer):
        yield from _block(table, io.BytesIO(handle))


def _block(table: bytes, handle: IO[bytes]) -> Iterator[Tuple[bytes, bytes]]:
    start = _varint(handle)
    end = start + _varint(handle)
    # After the block come a byte that names its compression, and the checksum of both.
    if not _has_checksum(np.frombuffer(table[start : end + 1], np.uint8), table[end + 1 : end + 5]):
        raise ValueError("wrong checksum")
    if table[end]:
        raise WeightsError("its index is compressed")
    (restarts,) = struct.unpack("<I", table[end - 4 : end])
    body = table[start : end - 4 - 4 * restarts]
    stream, key = io.BytesIO(body), b""
    while stream.tell() < len(body):
        shared, fresh, size = _varint(stream), _varint(stream), _varint(stream)
        key = key[:shared] + stream.read(fresh)
        yield key, stream.read(size)


def _message(data: bytes) -> Message:
    """The fields of a protocol buffer by number: integers, or bytes."""
    stream = io.BytesIO(data)
    fields: Message = {}
    while stream.tell() < len(data):
        number, wire_type = divmod(_varint(stream), 8)
        if wire_type == 0:
            value: Any = _varint(stream)
        else:
            value = stream.read(_varint(stream) if wire_type == 2 else {1: 8, 5: 4}[wire_type])
        fields.setdefault(number, []).append(value)
    return fields


def _number(message: Message, field: int) -> int:
    return int(message.get(field, [0])[0])


def _varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 63, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number is too long")
