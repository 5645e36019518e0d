"""Text that came out of other people's files, made safe to print and laid out in columns."""

import re
from typing import Sequence

_CI_COMMAND = re.compile(r"::(?=[a-z][a-z-]{3,}( [^:]*)?::)")


def printable(text: str) -> str:
    """Text that stays text: nothing in it can move the cursor, start a line or be read as a CI command."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)
    return _CI_COMMAND.sub(r":\\:", text).replace("##[", "##\\[")


def format_table(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """The rows in left-aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)
