"""Writes the page of patches from their docstrings: `python -m tfshim.patches.manual > docs/patches.md`."""

import inspect
from typing import Dict, List

from tfshim.patches import registry

_HEAD = """\
# Patches

Everything that `import tfshim` may change. A patch applies only where its probe finds the fault;
`tfshim.applied()` and `tfshim doctor` list those that did, and `TFSHIM_DISABLE` takes these names
(see [the shim](shim.md)). This page is written by `python -m tfshim.patches.manual`.
"""


def descriptions() -> Dict[str, List[str]]:
    """For each name, the docstrings of the functions that are registered under it."""
    found: Dict[str, List[str]] = {}
    for entry in registry.everything():
        texts, text = found.setdefault(entry.name, []), inspect.getdoc(entry.function)
        if text and text not in texts:
            texts.append(text)
    return found


def render() -> str:
    """The page, with a section for each name."""
    sections = (
        "## `{}`\n\n{}\n".format(name, "\n\n".join(texts)) for name, texts in sorted(descriptions().items())
    )
    return "\n".join([_HEAD, *sections])


if __name__ == "__main__":
    print(render(), end="")
