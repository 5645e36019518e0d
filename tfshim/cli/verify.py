"""Run the original and the migrated code side by side, and compare their numbers."""

import argparse
import functools
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Dict, Optional

from tfshim.cli import UsageError, verify_text
from tfshim.verify import report
from tfshim.verify.job import SAME
from tfshim.verify.runs import Request, Verification
from tfshim.verify.sides import CannotVerify

_MODEL_CLASS = re.compile(r"[\w./\\-]+:\w+")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s (SCRIPT | --model MODULE:CLASS) [OPTION ...] [-- ARG ...]"
    # With "?" and "*", argparse would take no `-- ARG` once an option has followed the script.
    add("script", type=Path, metavar="SCRIPT", help="the migrated script").required = False
    add("arguments", nargs="+", default=[], metavar="ARG", help="arguments for the script").required = False
    add(
        "--before",
        metavar="PATH|REV",
        help="the original: a file, a folder or a git revision (default: as kept)",
    )
    add("--old-python", default=sys.executable, metavar="PYTHON", help="the interpreter for the original")
    add(
        "--new-python", default=sys.executable, metavar="PYTHON", help="the interpreter for the migrated code"
    )
    add(
        "--steps",
        type=_positive(int),
        default=5,
        metavar="N",
        help="steps to compare of each run (default: 5)",
    )
    add(
        "--iterations",
        type=_positive(int),
        default=2,
        metavar="N",
        help="iterations to compare of each RLlib algorithm (default: 2)",
    )
    add("--smoke", action="store_true", help="run only the migrated code, and report each failure")
    add("--network", action="store_true", help="leave a program that uses Ray on this machine's network")
    add("--rtol", type=_positive(float), default=1e-4, help="relative tolerance (default: 1e-4)")
    add("--atol", type=_positive(float), default=1e-5, help="absolute tolerance (default: 1e-5)")
    add(
        "--timeout",
        type=_positive(float),
        default=300,
        metavar="SECONDS",
        help="for each side (default: 300)",
    )
    add(
        "--patience",
        type=_positive(float),
        default=15,
        metavar="SECONDS",
        help="how long to wait for a run that has not come yet, as after a warm-up (default: 15)",
    )
    add("--unguarded", action="store_true", help="run even where the system cannot guard the project's files")
    add("--json", action="store_true", help="print JSON")
    add("--verbose", action="store_true", help="show what the two programs print, on stderr")
    add = parser.add_argument_group("an RLlib model, instead of a script").add_argument
    add("--model", metavar="MODULE:CLASS", help="the model's class")
    add("--env", help="a Gym id or MODULE:CLASS, for its spaces")
    add("--obs-space", metavar="SPACE", help='as in Gym: "Box(-1, 1, (4,))"')
    add("--action-space", metavar="SPACE", help='as in Gym: "Discrete(2)"')
    add("--model-config", default="{}", metavar="JSON", help="the `model` part of the config")


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise argparse.ArgumentTypeError("must be a positive number")
        return kind(text)

    return number


def main(args: argparse.Namespace) -> int:
    show_log = functools.partial(print, file=sys.stderr) if args.verbose else len
    try:
        with tempfile.TemporaryDirectory(prefix="v") as scratch:
            verification = Verification(_request(args), Path(scratch).resolve(), show_log)
            result = verification.smoke() if args.smoke else verification.compare(verification.first_run())
    except (CannotVerify, OSError) as error:
        raise UsageError(str(error)) from None
    result.notes.extend(verify_text.explanations(result))
    print(json.dumps(result.as_json(), indent=2) if args.json else verify_text.render(result))
    return 0 if result.status in (SAME, report.RUNS) else 1


def _request(args: argparse.Namespace) -> Request:
    given: Dict[str, Any] = dict(vars(args), model=_model(args))
    if args.smoke and (args.model or args.before):
        raise CannotVerify("--smoke runs a script by itself, so it takes neither --model nor --before")
    given.update(old_python=_interpreter(args.old_python), new_python=_interpreter(args.new_python))
    return Request(**{name: given[name] for name in Request._fields})


def _interpreter(python: str) -> str:
    found = shutil.which(python)
    if found is None:
        raise CannotVerify("there is no interpreter {}".format(shlex.quote(python)))
    return os.path.abspath(found)  # Not resolved: a link's place is what makes a virtual environment.


def _model(args: argparse.Namespace) -> Optional[Dict[str, Any]]:
    if (args.script is None) == (args.model is None):
        raise CannotVerify("give either a script or --model")
    if args.script is not None:
        if not args.script.is_file() or args.script.suffix == ".ipynb":
            raise CannotVerify("{} is no Python script".format(args.script))
        return None
    if not _MODEL_CLASS.fullmatch(args.model):
        raise CannotVerify("--model takes MODULE:CLASS, not {!r}".format(args.model))
    if not (args.env or (args.obs_space and args.action_space)):
        raise CannotVerify("--model needs --env, or --obs-space and --action-space")
    try:
        config = dict(json.loads(args.model_config))
    except (ValueError, TypeError):
        raise CannotVerify("--model-config must be a JSON object") from None
    return {
        "class": args.model,
        "env": args.env,
        "spaces": [args.obs_space, args.action_space],
        "config": config,
    }
