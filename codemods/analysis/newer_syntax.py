"""Syntax of a newer Python than the one that runs, disguised so that `ast` reads it.

Every byte keeps its place, so positions in the tree hold for the real text, which is what edits copy.
"""

import re

_TOKEN = re.compile(
    r"""\#[^\n]*
    |(?<!\w)(?P<prefix>[a-zA-Z]{0,2})(?P<quote>'''|\"\"\"|'|")
    |(?P<glued>'''|\"\"\"|'|")
    |^[ \t]*(?P<alias>type[ \t]+)(?P<name>\w+)(?=[ \t]*[\[=])
    |(?<![\w.])(?:def|class)[ \t]+\w+(?=[ \t]*\[)""",
    re.VERBOSE | re.MULTILINE,
)
_INNER_STRING = re.compile(r"""(['"])(?:\\.|(?!\1)[^\\\n])*\1""")


def disguised(text: str) -> str:
    """Without type parameters, with `type` statements as assignments, and with f-strings of the old kind."""
    out = list(text)
    position = 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        if quote := token["quote"] or token["glued"]:
            prefix = (token["prefix"] or "").lower()
            if prefix in ("t", "rt", "tr"):
                out[token.start() + prefix.index("t")] = "f"
            is_formatted = prefix in ("f", "rf", "fr", "t", "rt", "tr")
            position = _string(text, position, quote, out if is_formatted else None)
        elif token["alias"]:
            out[token.start("alias") : position] = token["name"] + " " * len(token["alias"])
            position = _type_parameters(text, position, out)
        elif token.group()[0] != "#":
            position = _type_parameters(text, position, out)
    return "".join(out)


def _type_parameters(text: str, at: int, out: list[str]) -> int:
    """Blank the brackets that start here, if any do. Gives their end."""
    depth = 0
    while at < len(text) and (depth or text[at] in " \t["):
        depth += {"[": 1, "]": -1}.get(text[at], 0)
        if text[at] == "\n":
            out[at - 1] = out[at - 1][:-1] + "\\"
        else:
            out[at] = " " * len(text[at].encode())
        at += 1
    return at


def _string(text: str, at: int, quote: str, out: list[str] | None) -> int:
    """The end of the string whose content starts `at`. With `out` it is an f-string, to disguise there."""
    depth = 0
    while at < len(text) and (depth or not text.startswith(quote, at)):
        char = text[at]
        at += 1
        if char == "\\":
            at += out is None or text[at : at + 1] not in "{}"
        elif out is None:
            continue
        elif char == "{" and not depth and text.startswith("{", at):
            at += 1
        elif char in "{}":
            depth = max(0, depth + (1 if char == "{" else -1))
        elif depth and char in "'\"" and (inner := _INNER_STRING.match(text, at - 1)):
            end = inner.end()
            other = "'" if quote[0] == '"' else '"'
            content = re.sub(r"""[\\'"]""", "_", text[at : end - 1])
            out[at - 1 : end], at = other + content + other, end
    return at + len(quote)
