"""The checksum that TensorFlow stores for each tensor: a masked CRC-32C, which Python's library lacks."""

from typing import Any

import numpy as np

_BITS = np.arange(32, dtype=np.uint32)
_ALL_ONES = 0xFFFFFFFF


def _byte_table() -> np.ndarray:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * np.uint32(0x82F63B78)
    return table


_TABLE = _byte_table()


def _advance(states: Any, next_bytes: Any) -> Any:
    return _TABLE[(states ^ next_bytes) & 0xFF] ^ (states >> 8)


def masked_crc32c(data: np.ndarray) -> int:
    """The checksum of a vector of bytes.

    A loop over the bytes would take minutes. But a CRC is linear, so equal pieces are summed side by side,
    and then joined by what the length of one piece does to each bit of the state.
    """
    length = max(1, int(data.size**0.5) // 4)
    count = data.size // length
    states, moved_bits = np.zeros(count, np.uint32), np.uint32(1) << _BITS
    for column in data[: count * length].reshape(count, length).T:
        states, moved_bits = _advance(states, column), _advance(moved_bits, 0)
    state = np.array([_ALL_ONES], np.uint32)
    for piece in states:
        state = np.bitwise_xor.reduce(moved_bits * ((state >> _BITS) & 1), keepdims=True) ^ piece
    for byte in data[count * length :]:
        state = _advance(state, byte)
    crc = int(state[0]) ^ _ALL_ONES
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & _ALL_ONES
