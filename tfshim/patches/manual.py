"""Writes the page of patches from their docstrings: `python -m tfshim.patches.manual > docs/patches.md`."""

import inspect

from tfshim.patches import registry

_HEAD = """\
# Patches

Everything that `import tfshim` may change. A patch applies only where its probe finds the fault;
`tfshim.applied()` and `tfshim doctor` list those that did, and `TFSHIM_DISABLE` takes these names
(see [the shim](shim.md)). This page is written by `python -m tfshim.patches.manual`.
"""


def render() -> str:
    """The page, with a section for each name."""
    entries = {entry.name: inspect.getdoc(entry.function) for entry in registry.everything() if entry.summary}
    return "\n".join([_HEAD, *("## `{}`\n\n{}\n".format(*entry) for entry in sorted(entries.items()))])


if __name__ == "__main__":
    print(render(), end="")
