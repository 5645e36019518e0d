"""`python confine.py SPEC COMMAND...`: becomes COMMAND, after asking Linux to keep it out of some folders.

The kernel does the guarding, so it holds for C++, for child processes and for root. This file runs by itself,
in the process that will be the program, and so imports nothing of tfshim.
"""

import ctypes
import fcntl
import json
import os
import re
import socket
import stat
import struct
import sys
from pathlib import Path
from typing import Any, List, Optional

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
_SET_INTERFACE_FLAGS, _UP_AND_RUNNING = 0x8914, 0x41
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _NO_NEW_PRIVILEGES = 444, 445, 446, 38
# Landlock's rights to write or truncate a file, and to make, remove or move anything in a folder.
_FILE_RIGHTS = 1 << 1 | 1 << 14
_FOLDER_RIGHTS = _FILE_RIGHTS | sum(1 << bit for bit in range(4, 14))
_FIRST_LANDLOCK_WITH_TRUNCATE = 3


def _call(function: str, *arguments: Any) -> int:
    result = int(getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), "{}: {}".format(function, os.strerror(ctypes.get_errno())))
    return result


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: Optional[str] = None) -> None:
    data = options and options.encode()
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), data)


def _pinned(path: str) -> str:
    """A name for what is at `path` now, which later mounts do not hide, and which needs no escaping."""
    return "/proc/self/fd/{}".format(os.open(path, os.O_PATH))


def _unshare(kinds: int) -> bool:
    """Enters new namespaces. True if that needed a user namespace, in which the user is still themselves."""
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", kinds)
        return False
    except PermissionError:
        _call("unshare", kinds | _NEW_USER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text("{0} {0} 1".format(user))
    Path("/proc/self/gid_map").write_text("{0} {0} 1".format(group))
    return True


def _mount_points_under(folders: List[str]) -> List[str]:
    fields = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    points = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code.group(1), 8)]), x) for x in fields)
    prefixes = tuple(os.path.join(folder, "") for folder in folders)
    return [point for point in map(os.fsdecode, points) if point.startswith(prefixes)]


def overlay(folders: List[str], scratch: str, offline: bool) -> None:
    """Lays a layer in memory over each folder. It takes every write, and ends with the program."""
    if os.sep in folders:
        raise OSError("the root folder cannot be overlaid")
    is_unprivileged = _unshare(_NEW_MOUNTS | (_NEW_NETWORK if offline else 0))
    _mount("none", "/", flags=_RECURSIVE | _PRIVATE)
    if offline:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
    # An overlay hides what is mounted below its folder, so each of those gets its own.
    real = {path: _pinned(path) for path in sorted({*folders, *_mount_points_under(folders)})}
    real_scratch, layers = _pinned(scratch), os.path.join(scratch, "layers")
    os.makedirs(layers, exist_ok=True)
    _mount("tmpfs", layers, "tmpfs")
    layers = _pinned(layers)
    for number, (path, lower) in enumerate(real.items()):
        if not os.path.isdir(lower):
            _mount(lower, path, flags=_BIND)
            _mount("none", path, flags=_REMOUNT | _BIND | _READ_ONLY)
            continue
        upper, work = ("{}/{}{}".format(layers, name, number) for name in ("upper", "work"))
        os.mkdir(upper)
        os.mkdir(work)
        options = "lowerdir={},upperdir={},workdir={}".format(lower, upper, work)
        _mount("overlay", path, "overlay", options=options + (",userxattr" if is_unprivileged else ""))
    _mount(real_scratch, scratch, flags=_BIND | _RECURSIVE)  # It may lie in one of the folders.


def landlock(folders: List[str], scratch: str, offline: bool) -> None:
    """Refuses writes to the folders. Landlock only grants, so everything beside their parents is granted."""
    if _call("syscall", _CREATE_RULESET, None, ctypes.c_size_t(0), 1) < _FIRST_LANDLOCK_WITH_TRUNCATE:
        raise OSError("this kernel's Landlock does not guard against truncation")
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", _FOLDER_RIGHTS), ctypes.c_size_t(8), 0)
    guarded = set(map(Path, folders))
    parents = {parent for folder in guarded for parent in folder.parents}
    beside = {path for parent in parents if os.access(str(parent), os.R_OK) for path in parent.iterdir()}
    for path in (beside - parents - guarded) | {Path(scratch)}:
        try:
            handle = os.open(str(path), os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # It is gone, or out of this user's reach.
            continue
        rights = _FOLDER_RIGHTS if stat.S_ISDIR(os.fstat(handle).st_mode) else _FILE_RIGHTS
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)
    _call("prctl", _NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


if __name__ == "__main__":
    spec = json.loads(Path(sys.argv[1]).read_text("utf-8"))
    {"overlay": overlay, "landlock": landlock}[spec["kind"]](
        spec["folders"], spec["scratch"], spec["offline"]
    )
    os.execv(sys.argv[2], sys.argv[2:])
