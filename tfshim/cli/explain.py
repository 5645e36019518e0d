"""`tfshim explain`: what a rule means, or what caused an error."""

import argparse
import os
import re
import sys
import textwrap
from pathlib import Path

from codemods.engine import TARGETS
from codemods.engine.catalogue import Entry, entries
from tfshim.cli import UsageError
from tfshim.cli.known_errors import KNOWN_ERRORS
from tfshim.cli.settings import suggestion
from tfshim.cli.table import printable
from tfshim.cli.terminal import paint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what",
        nargs="*",
        metavar="RULE|ERROR|LOG",
        help="a rule, an error message or a log file; - or a pipe is stdin; nothing lists the rules",
    )


def main(args: argparse.Namespace) -> int:
    text = _text(" ".join(args.what))
    if not text.strip():
        print("\n".join(f"{entry.code:7} {entry.summary}" for entry in entries()))
        return 0
    word = text.strip()
    rules = [entry for entry in entries() if word.upper() == entry.code or word == entry.name]
    # Logs wrap their lines, and colour them.
    flat = " ".join(re.sub(r"\x1b\[[\d;]*m", "", text).split())
    errors = [error for error in KNOWN_ERRORS if re.search(error.pattern, flat, re.IGNORECASE)]
    if not rules and not errors:
        rules = [entry for entry in entries() if re.search(rf"\b{entry.code}\b", flat)]
    parts = [_rule(entry) for entry in rules]
    parts += [
        f"{paint(e.title, 'bold')}\n\n{_labelled('Cause', e.cause)}\n{_labelled('Cure', e.cure)}"
        for e in errors
    ]
    if parts:
        print("\n\n".join(parts))
        return 0
    if re.fullmatch(r"[\w-]+", word):
        hint = suggestion(word.upper(), (e.code for e in entries())) or suggestion(
            word, (e.name for e in entries())
        )
        print(f"There is no rule {printable(word[:40])}{hint or '.'}", file=sys.stderr)
    else:
        print("This is no error that tfshim knows. Try `tfshim doctor` and `tfshim check`.", file=sys.stderr)
    return 1


def _text(given: str) -> str:
    try:
        if given == "-" or (not given and not sys.stdin.isatty()):
            data = sys.stdin.buffer.read()
        elif os.path.isfile(given):
            data = Path(given).read_bytes()
        else:
            return given
    except OSError as error:
        raise UsageError(f"{printable(given)} cannot be read: {error.strerror}") from error
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def _labelled(label: str, text: str) -> str:
    return textwrap.fill(
        text, 100, initial_indent=f"{label + ':':7}", subsequent_indent=" " * 7, break_on_hyphens=False
    )


def _rule(entry: Entry) -> str:
    parts = [paint(f"{entry.code} {entry.name}", "bold"), entry.explanation]
    if entry.targets != TARGETS:
        parts.append(f"Only for --ray {' and '.join(entry.targets)}.")
    if entry.example:
        parts.append("It fires on:\n\n" + textwrap.indent(entry.example, "    "))
    return "\n\n".join(parts)
