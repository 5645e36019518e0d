"""Comparing what two programs printed."""

import math

# What float32 leaves of a zero after a few steps on numbers near one.
ROUNDING = 1e-7


def assert_close(got, want, tolerance=1e-4, where="result"):
    """Compare JSON values, numbers within a relative or absolute tolerance.

    The absolute one is at most a hundredth of the array's largest number, so that small values are
    compared too. NaN equals nothing.
    """
    _compare(got, want, tolerance, _largest(want), where)


def _largest(value):
    if isinstance(value, list):
        return max(map(_largest, value), default=0)
    return abs(value) if isinstance(value, float) and math.isfinite(value) else 0


def _compare(got, want, tolerance, scale, where):
    if isinstance(want, dict):
        assert isinstance(got, dict) and got.keys() == want.keys(), f"{where}: {got} is not {want}"
        for key in want:
            assert_close(got[key], want[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(want, list):
        assert isinstance(got, list) and len(got) == len(want), f"{where}: {got} is not {want}"
        for position, pair in enumerate(zip(got, want)):
            _compare(*pair, tolerance, scale, f"{where}[{position}]")
    elif isinstance(want, float) and isinstance(got, (int, float)):
        absolute = min(tolerance, scale / 100 or ROUNDING)
        assert math.isclose(got, want, rel_tol=tolerance, abs_tol=absolute), f"{where}: {got} is not {want}"
    else:
        assert got == want, f"{where}: {got!r} is not {want!r}"
