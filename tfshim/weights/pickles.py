"""Reads a pickle as data: nothing that it names is imported or called.

An unpickler with an allow-list cannot read RLlib's checkpoints, which hold classes and functions by
value. This small interpreter of the opcodes records each call instead of making it. It also leaves
byte strings in the file until they are asked for, so optimizer slots and replay buffers cost no memory.
"""

import io
import pickletools
import struct
from typing import IO, Any, Callable, Dict, List, NamedTuple, Optional

import numpy as np

from tfshim.weights.checkpoint import WeightsError

_OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
# Opcodes followed by a length and that many bytes. BYTEARRAY8 is newer than Python 3.6's table.
_LENGTHS = {ord("C"): "<B", ord("B"): "<I", 0x8E: "<Q", 0x96: "<Q"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "BINUNICODE8", "SHORT_BINUNICODE"),
}
_DAMAGE = (ValueError, IndexError, KeyError, TypeError, AttributeError, OverflowError, struct.error)
_MAPPINGS = ("collections.OrderedDict", "collections.defaultdict")


class Blob(NamedTuple):
    """A byte string that is still in its file."""

    stream: IO[bytes]
    start: int
    size: int

    def read(self) -> bytearray:
        data = bytearray(self.size)
        self.stream.seek(self.start)
        self.stream.readinto(data)  # type: ignore[attr-defined]
        return data


class Record:
    """An object that unpickling would have made: what it would have called, with what, and its state."""

    __slots__ = ("args", "name", "state")

    def __init__(self, name: str, args: Any = ()) -> None:
        self.name = name
        self.args = args
        self.state: Any = None

    @property
    def attributes(self) -> Dict[str, Any]:
        return self.state if isinstance(self.state, dict) else {}


def parse(blob: Blob) -> Any:
    """The pickle in `blob`, as dicts, lists, tuples, scalars, blobs and records."""
    try:
        return _Machine(blob).run()
    except _DAMAGE as error:
        raise WeightsError("it is cut short, or is no pickle ({})".format(error)) from None


def whole(stream: IO[bytes]) -> Blob:
    """All of an open file."""
    return Blob(stream, 0, stream.seek(0, io.SEEK_END))


def as_blob(value: Any) -> Optional[Blob]:
    """`value` if it is a byte string, in any protocol's spelling."""
    if isinstance(value, Record) and value.name == "_codecs.encode" and value.args:
        value = value.args[0]
    if isinstance(value, str):
        return whole(io.BytesIO(value.encode("latin-1", "replace")))
    return value if isinstance(value, Blob) else None


def as_array(value: Any) -> Optional[np.ndarray]:
    """The numbers in `value` if it is a NumPy array or scalar, read from the file now."""
    if not isinstance(value, Record):
        return None
    function = value.name.rpartition(".")[2]
    try:
        if function == "_reconstruct" and value.name.startswith("numpy"):
            shape, dtype, fortran, data = value.state[-4:]
            return _array(data, dtype, shape, "F" if fortran else "C")
        if function.endswith("_frombuffer"):
            data, dtype, shape, order = value.args[:4]
            if order == "K":  # The shape is the one in memory, and the axes' order follows.
                array = _array(data, dtype, shape, "C")
                return None if array is None else array.transpose(value.args[4])
            return _array(data, dtype, shape, order)
        if function == "scalar" and value.name.startswith("numpy"):
            return _array(value.args[1], value.args[0], (), "C")
    except _DAMAGE as error:
        raise WeightsError("it holds a damaged array ({})".format(error)) from None
    return None


def _array(data: Any, dtype: Record, shape: Any, order: Any) -> Optional[np.ndarray]:
    code, blob = dtype.args[0], as_blob(data)
    if blob is None or not (code[0] in "biufc" and code[1:].isdigit()):
        return None
    return np.frombuffer(blob.read(), dtype.state[1] + code).reshape(shape, order=order)


class _Machine:
    """The pickle stack machine, without the power to import or call."""

    def __init__(self, blob: Blob) -> None:
        self.stream = blob.stream
        self.end = blob.start + blob.size
        self.stream.seek(blob.start)
        self.stack: List[Any] = []
        self.marked: List[List[Any]] = []
        self.memo: Dict[int, Any] = {}

    def read(self, size: int) -> bytes:
        """Reads within the blob, so that a damaged length allocates nothing."""
        if size > self.end - self.stream.tell():
            raise ValueError("the data ends early")
        return self.stream.read(size)

    def readline(self) -> bytes:
        return self.stream.readline(self.end - self.stream.tell())

    def run(self) -> Any:
        while True:
            code = self.read(1)[0]
            if code in _LENGTHS:
                self.stack.append(self._skip_bytes(_LENGTHS[code]))
                continue
            if code not in _OPCODES:
                raise ValueError("unknown opcode {:#x}".format(code))
            opcode = _OPCODES[code]
            if opcode.name == "STOP":
                return self.stack.pop()
            self._step(opcode.name, opcode.arg.reader(self) if opcode.arg else None)  # type: ignore[arg-type]

    def _skip_bytes(self, length_format: str) -> Blob:
        (size,) = struct.unpack(length_format, self.read(struct.calcsize(length_format)))
        start = self.stream.tell()
        if start + size > self.end:
            raise ValueError("the data ends early")
        self.stream.seek(start + size)
        return Blob(self.stream, start, size)

    def _step(self, name: str, argument: Any) -> None:
        if name in _LITERALS:
            self.stack.append(argument)
        elif name in _CONSTANTS:
            self.stack.append(_CONSTANTS[name])
        elif name in ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"):
            self.memo[len(self.memo) if argument is None else argument] = self.stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            self.stack.append(self.memo[argument])
        elif name == "MARK":
            self.marked.append(self.stack)
            self.stack = []
        elif name == "GLOBAL":
            self.stack.append(Record(argument.replace(" ", ".")))
        elif name == "DUP":
            self.stack.append(self.stack[-1])
        elif name in ("POP", "POP_MARK"):
            self._take(1 if name == "POP" and self.stack else None)
        elif name in _MAKERS:
            count, make = _MAKERS[name]
            made = make(self._take(count))
            self.stack.append(made)
        elif name in _FILLERS:
            count, fill = _FILLERS[name]
            items = self._take(count)
            fill(self.stack[-1], items)
        elif name not in ("PROTO", "FRAME"):
            raise ValueError("no checkpoint uses the opcode " + name)

    def _take(self, count: Optional[int]) -> List[Any]:
        """Pops `count` items, or all since the last mark."""
        if count is None:
            items, self.stack = self.stack, self.marked.pop()
            return items
        return [self.stack.pop() for _ in range(count)][::-1]


def _call(items: List[Any]) -> Any:
    function, args = items[:2]
    if function.name not in _MAPPINGS:
        return Record(function.name, args)
    mapping: Dict[Any, Any] = {}
    if function.name == "collections.OrderedDict" and args:  # Python 2 passed the pairs.
        _set_items(mapping, [item for pair in args[0] for item in pair])
    return mapping


def _set_items(target: Any, items: List[Any]) -> Any:
    if isinstance(target, dict):
        # Other keys name no weight, and hashing a deeply nested tuple would overflow the C stack.
        target.update(pair for pair in zip(items[::2], items[1::2]) if isinstance(pair[0], (str, int)))
    return target


def _extend(target: Any, items: List[Any]) -> None:
    if isinstance(target, list):
        target.extend(items)


def _set_state(target: Any, items: List[Any]) -> None:
    if isinstance(target, Record):
        target.state = items[0]


class _Step(NamedTuple):
    operands: Optional[int]
    action: Callable[..., Any]


_MAKERS = {
    "EMPTY_LIST": _Step(0, list),
    "EMPTY_SET": _Step(0, list),
    "EMPTY_DICT": _Step(0, dict),
    "LIST": _Step(None, list),
    "FROZENSET": _Step(None, list),
    "DICT": _Step(None, lambda items: _set_items({}, items)),
    "TUPLE": _Step(None, tuple),
    "TUPLE1": _Step(1, tuple),
    "TUPLE2": _Step(2, tuple),
    "TUPLE3": _Step(3, tuple),
    "STACK_GLOBAL": _Step(2, lambda items: Record(".".join(items))),
    "REDUCE": _Step(2, _call),
    "NEWOBJ": _Step(2, _call),
    "NEWOBJ_EX": _Step(3, _call),
}
_FILLERS = {
    "APPEND": _Step(1, _extend),
    "APPENDS": _Step(None, _extend),
    "ADDITEMS": _Step(None, _extend),
    "SETITEM": _Step(2, _set_items),
    "SETITEMS": _Step(None, _set_items),
    "BUILD": _Step(1, _set_state),
}
