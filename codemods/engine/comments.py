"""Our two kinds of comment: `# tfshim: ignore[RULE]` by the user, `# TODO(tfshim): RULE reason` by us."""

import re
from collections.abc import Iterable

from codemods.analysis.module import Module
from codemods.analysis.source import Source
from codemods.edit import edits, layout
from codemods.edit.splice import splice
from codemods.engine.findings import Reported

TODO = "# TODO(tfshim):"
_IGNORE = re.compile(r"#\s*tfshim:\s*ignore(?:\[([^\]]*)\]|(?![\w\[-]))")


def suppresses(line: str, code: str) -> bool:
    """Whether a line carries a comment that switches the rule off. Without brackets it is every rule."""
    for comment in layout.comments_in(line) if "tfshim" in line else []:
        for match in _IGNORE.finditer(comment):
            if match[1] is None or code in re.split(r"[\s,]+", match[1]):
                return True
    return False


def with_todos(source: Source, findings: Iterable[Reported]) -> tuple[str, list[int]]:
    """The text and its origins, with the lines that stood in the way marked. No rule marks a file twice."""
    left = [each for each in findings if each.level.leaves_work]
    marked = {code for code in {each.code for each in left} if f"{TODO} {code}" in source.original}
    wanted = [each for each in left if each.code not in marked]
    python = isinstance(source, Module)
    if not wanted or not (python or source.path.suffix.lower() in (".yaml", ".yml")):
        return source.text, source.origins
    current: dict[int, int] = {}
    for number, origin in enumerate(source.origins[:-1], 1):
        current.setdefault(origin, number)
    still_open = layout.line_ends_open(source.text) if python else set()
    by_line: dict[int, dict[str, str]] = {}
    for finding in wanted:
        nearest = (current.get(sign * line) for line in range(finding.line, 0, -1) for sign in (1, -1))
        line = next(filter(None, nearest), 1)
        while line - 1 in still_open:
            line -= 1
        reason = " ".join(finding.message.encode("ascii", "backslashreplace").decode().split())
        by_line.setdefault(line, {}).setdefault(finding.code, f"{TODO} {finding.code} {reason}")
    changes = []
    for line, todos in by_line.items():
        text, start = source.lines[line - 1], source.line_starts[line - 1]
        above = list(todos.values())
        if python and line not in still_open and "#" not in text and text.strip():
            changes.append(edits.replace_span(start + len(text), start + len(text), f"  {above.pop()}"))
        elif text.startswith("#") and (line <= 2 or "tfshim:cell" in text):
            start = source.line_starts[line]  # not above a shebang, a coding line or a cell's start
        indent = text[: len(text) - len(text.lstrip())]
        changes.append(edits.replace_span(start, start, "".join(f"{indent}{todo}\n" for todo in above)))
    done = splice(source, [changes])
    return done.text, done.origins
