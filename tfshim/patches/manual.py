"""Writes the page of patches from their docstrings: `python -m tfshim.patches.manual > docs/patches.md`."""

import inspect
from typing import Dict, List

from tfshim.patches import registry

_HEAD = """\
# Patches

Everything that the shim may change. A patch applies only where its probe finds the fault;
`tfshim.applied()` and `tfshim doctor` list those that did, and `TFSHIM_DISABLE` takes these names
(see [the shim](shim.md)). This page is written by `python -m tfshim.patches.manual`.
"""


def _condition(entry: registry.Patch) -> str:
    if entry.changed_in:
        return "\n\nAsked for by `behave_like()` with a Ray before {}.".format(
            ".".join(map(str, entry.changed_in))
        )
    return "\n\nAsked for by `import tfshim.{}`.".format(entry.mode) if entry.mode else ""


def descriptions() -> Dict[str, List[str]]:
    """For each name, the docstrings of the functions that are registered under it."""
    found: Dict[str, List[str]] = {}
    for entry in registry.everything():
        texts, text = found.setdefault(entry.name, []), inspect.getdoc(entry.function)
        if text and text + _condition(entry) not in texts:
            texts.append(text + _condition(entry))
    return found


def render() -> str:
    """The page, with a section for each name."""
    sections = (
        "## `{}`\n\n{}\n".format(name, "\n\n".join(texts)) for name, texts in sorted(descriptions().items())
    )
    return "\n".join([_HEAD, *sections])


if __name__ == "__main__":
    print(render(), end="")
