"""`tfshim explain`: what a rule means, or what caused an error."""

import argparse
import contextlib
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from codemods.engine import TARGETS
from codemods.engine.catalogue import Entry, entries
from codemods.project import stages
from codemods.refused import Refused
from tfshim.cli import UsageError, logs, successors
from tfshim.cli.known_errors import KNOWN_ERRORS
from tfshim.cli.logs import Failure
from tfshim.cli.settings import suggestion
from tfshim.cli.table import printable
from tfshim.cli.terminal import paint

_MOST_FAILURES = 20
# An error that one of these raises is mostly about what the user's code gave it.
_FRAMEWORKS = {
    "tensorflow",
    "tensorflow_core",
    "keras",
    "tf_keras",
    "ray",
    "gym",
    "gymnasium",
    "numpy",
    "tree",
    "tfshim",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what",
        nargs="*",
        metavar="RULE|ERROR|LOG",
        help="a rule, an error message or a log file; - or a pipe is stdin; nothing lists the rules",
    )
    parser.add_argument(
        "--ray",
        choices=TARGETS,
        help="the Ray that failed (default: that of the last migration, or the newest)",
    )


def main(args: argparse.Namespace) -> int:
    text = _text(" ".join(args.what))
    if not text.strip():
        print("\n".join(f"{entry.code:7} {entry.summary}" for entry in entries()))
        return 0
    word = text.strip()
    rules = [entry for entry in entries() if word.upper() == entry.code or word == entry.name]
    parts = [_rule(entry) for entry in rules] or list(dict.fromkeys(_errors(text, args.ray)))
    parts = parts or [_rule(entry) for entry in entries() if re.search(rf"\b{entry.code}\b", text)]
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


def _errors(log: str, ray: str | None) -> Iterator[str]:
    """An answer for each exception in a log. Text that has no exception is taken to be the message of one."""
    failures = logs.failures(log)[:_MOST_FAILURES]
    last_run = _last_migration(failures)
    is_migrated = last_run is not None or any(map(_went_through_tfshim, failures))
    target = ray or (last_run.ray if last_run and last_run.ray in TARGETS else TARGETS[-1])
    answers = [answer for failure in failures for answer in _answers(failure, target, is_migrated)]
    yield from answers or _answers(Failure(" ".join(logs.plain(log).split())), target, is_migrated)


def _answers(failure: Failure, ray: str, is_migrated: bool) -> Iterator[str]:
    known = [error for error in KNOWN_ERRORS if re.search(error.pattern, failure.message, re.IGNORECASE)]
    if found := successors.successor(failure, ray):
        cause = "; ".join(
            f"{reason.partition(' ')[2]} ({reason.partition(' ')[0]})" for reason in found.reasons
        )
        by_hand = "Write `{1}` for `{0}`.".format(*found.rewrite) if found.rewrite else ""
        more = f"See `tfshim explain {found.reasons[0].partition(' ')[0]}`."
        cure = _cure(
            failure, "it makes this change" if found.is_automatic else "", f"{by_hand} {more}", is_migrated
        )
        yield _answer(f"{found.subject} is not there", f"{cause}.", cure)
        # One that only says that names have moved adds nothing.
        known = [error for error in known if not error.is_general]
    for error in known:
        yield _answer(error.title, error.cause, _cure(failure, error.migration, error.cure, is_migrated))


def _cure(failure: Failure, migration: str, by_hand: str, is_migrated: bool) -> str:
    by_hand, package = by_hand.strip(), failure.installed_package
    if not migration:
        return by_hand
    if package and package not in _FRAMEWORKS:
        return f"The line is in the installed package {package}, not in your code: try a newer one. {by_hand}"
    if is_migrated:
        return f"{by_hand} This code has been migrated, so the line was left or missed: see `tfshim check .`."
    return f"Run `tfshim migrate .`: {migration}. Or {by_hand[0].lower()}{by_hand[1:]}"


def _last_migration(failures: list[Failure]) -> stages.Stage | None:
    """The newest run that is kept above a file of the traceback, or else above the current folder."""
    named = dict.fromkeys(path for failure in failures for path in failure.paths if "-packages" not in path)
    for path in (*map(Path, filter(os.path.isfile, named)), Path.cwd()):
        with contextlib.suppress(Refused, OSError):
            if root := stages.root_of(path):
                return stages.stages(root)[-1]
    return None


def _went_through_tfshim(failure: Failure) -> bool:
    """Only migrated code has the helpers in its traceback, or our marks on its lines."""
    in_helpers = any(re.search(r"tfshim[/\\]eager[/\\]", path) for path in failure.paths)
    return in_helpers or any("TODO(tfshim)" in line or "upgrade_config(" in line for line in failure.code)


def _answer(title: str, cause: str, cure: str) -> str:
    return f"{paint(printable(title), 'bold')}\n\n{_labelled('Cause', cause)}\n{_labelled('Cure', cure)}"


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
