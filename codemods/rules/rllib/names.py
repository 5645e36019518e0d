"""Which of Ray's and gymnasium's names a target has, and what an old name is called there."""

import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from codemods.analysis.names import starts_with
from codemods.rules.rllib.moves import ELSEWHERE, MOVES, RENAMES
from tfshim.tables.rllib_keys import NEWEST_TARGET, RAY_2, algorithm_named, parse_version

_LISTED = re.compile(
    r"(ray\.tune|ray\.(train|air)(?!.*\.(_internal|v2)\b)|ray\.rllib(?!\.(core|connectors)\b)|gymnasium)\b"
)
# The listings hold no members of classes.
_GONE_MEMBERS = (".ModelCatalog.register_custom_preprocessor",)
# Ray 1.13's gym is not listed either.
_GONE_FROM_GYM = ("gym.spaces.tuple_space", "gym.spaces.dict_space")
_MOST_MOVES = 6


@cache
def _exports(target: str) -> dict[str, frozenset[str]]:
    """The listing that scripts/list_ray_exports.py made of the target's stack."""
    text = files("codemods.rules.rllib").joinpath("exports", f"{target}.txt").read_text(encoding="utf-8")
    rows = (line.partition(":") for line in text.splitlines())
    return {module: frozenset(names.split()) for module, _, names in rows}


@cache
def config_keys(target: str) -> frozenset[str]:
    """Every top-level key that one of the target's algorithms reads."""
    return _exports(target)["config"] | {"multiagent", "num_workers", "num_cpus_for_driver"}


def importable_part(dotted: str, target: str) -> str:
    """The module, or the member of a module, that a name starts with: without the attributes after it."""
    parts = dotted.split(".")
    modules = _exports(target)
    depth = max((n for n in range(len(parts) + 1) if ".".join(parts[:n]) in modules), default=len(parts))
    return ".".join(parts[: depth + 1])


@cache
def resolves(dotted: str, target: str) -> bool | None:
    """Whether the target has this module or member; None for a package that is not listed."""
    if dotted.partition(".")[0] == "gym":
        return None if parse_version(target) < RAY_2 and not dotted.startswith(_GONE_FROM_GYM) else False
    if dotted.startswith("ray.") and not _LISTED.match(dotted):
        return None if dotted.split(".")[1] in _exports(target)["top"] else False
    if dotted.endswith(_GONE_MEMBERS) and parse_version(target) >= RAY_2:
        return False
    if not _LISTED.match(dotted):
        return None
    modules = _exports(target)
    name = importable_part(dotted, target)
    module, _, member = name.rpartition(".")
    return name in modules or not modules.get(module, frozenset()).isdisjoint((member, "*"))


@cache
def current_name(dotted: str, target: str, graph_mode: bool = False) -> str | None:
    """The name under which the target has `dotted`, or None if it has no successor."""
    if resolves(dotted, target) is not False:
        return dotted
    queue, seen = deque([(dotted, 0)]), {dotted}
    while queue:
        name, moves = queue.popleft()
        for new in _one_move(name, graph_mode):
            since = next((v for prefix, v in ELSEWHERE.items() if starts_with(new, prefix)), None)
            if resolves(new, target) or (since and parse_version(target) >= parse_version(since)):
                return new
            if new not in seen and moves < _MOST_MOVES:
                seen.add(new)
                queue.append((new, moves + 1))
    return None


@cache
def _moves_by_prefix() -> dict[str, list[tuple[int, str, str]]]:
    table: dict[str, list[tuple[int, str, str]]] = {}
    for position, (old, new) in enumerate(MOVES):
        table.setdefault(old, []).append((position, old, new))
    return table


def _one_move(dotted: str, graph_mode: bool) -> Iterator[str]:
    parts = dotted.split(".")
    prefixes = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
    for _, old, new in sorted(row for prefix in prefixes for row in _moves_by_prefix().get(prefix, ())):
        yield new + dotted[len(old) :]
    for index, part in enumerate(parts):
        if part in RENAMES and parts[0] == "ray":
            renamed = RENAMES[part].format(mode="TF1" if graph_mode else "TF2")
            yield ".".join([*parts[:index], renamed, *parts[index + 1 :]])


@cache
def algorithm_in(dotted: str) -> str | None:
    """The algorithm that a name of RLlib belongs to, by its innermost part that names one."""
    parts = dotted.split(".")
    if parts[:2] != ["ray", "rllib"] or not {"agents", "algorithms", "contrib"} & set(parts[2:3]):
        return None
    stems = (re.sub(r"_?DEFAULT_CONFIG$", "", part) for part in reversed(parts[3:]))
    return next(filter(None, map(algorithm_named, stems)), None)


def is_gone(algorithm: str | None, target: str) -> bool:
    newest = NEWEST_TARGET.get(algorithm or "")
    return newest is not None and parse_version(newest) < parse_version(target)
