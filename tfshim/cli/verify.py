"""Run the original and the migrated code side by side, and compare their numbers."""

import argparse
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
from tfshim.verify import guards, report, sides, sources
from tfshim.verify.job import SAME, Job, Outcome
from tfshim.verify.launching import check_interpreter, launch
from tfshim.verify.sides import CannotVerify

_MODEL_CLASS = re.compile(r"[\w./\\-]+:\w+")
_TRAINS_WITH_RLLIB = r"ray\.rllib\.(agents|algorithms)|\btune\.(run|Tuner)|run_experiments|ModelCatalog"
_RESTORES_OR_EXPORTS = (
    r"^[^#\n]*(\.(restore|(from|load)_checkpoint|set_state|export_(policy_)?model)\(|\brestore=)"
)
_NO_GUARD = (
    "this system cannot keep the program from writing to the project; with --unguarded it runs in a full "
    "copy, and only an absolute path leads out of that"
)
_STOPPED_SOONER = (
    "Restoring and exporting are not verified: the script was stopped once its policies were built."
)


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
    try:
        with tempfile.TemporaryDirectory(prefix="tfshim-") as scratch:
            result = _verify(args, Path(scratch).resolve())
    except (CannotVerify, OSError) as error:
        raise UsageError(str(error)) from None
    print(json.dumps(result.as_json(), indent=2) if args.json else verify_text.render(result))
    return 0 if result.status == SAME else 1


def _verify(args: argparse.Namespace, scratch: Path) -> report.Report:
    model = _model(args)
    old_python, new_python = _interpreter(args.old_python), _interpreter(args.new_python)
    old, new, tape = (scratch / "run" / name for name in ("old", "new", "tape"))
    here = Path.cwd().resolve()
    # The script itself is not resolved, since it may be a link out of the project.
    start, name = (
        (args.script.parent.resolve(), args.script.name) if args.script else (here, _file_of(args.model))
    )
    root = sides.root_of(start, name, args.before)
    surveys = sides.surveys_of(root, args.before, scratch)
    guard = guards.choose({folder for survey in surveys for folder in survey.reach}, scratch, False)
    if guard is None and not args.unguarded:
        raise CannotVerify(_NO_GUARD)
    sides.lay_out(surveys[0], new, guard)
    sides.lay_out_original(surveys, name, args.before, old, guard)
    script = (start / name).relative_to(root).as_posix() if args.script else None
    if script and not (old / script).is_file():
        raise CannotVerify("the original has no {}".format(script))
    if script and sources.mentions(old, script, _TRAINS_WITH_RLLIB):
        model = {}
    if old_python == new_python and sides.are_alike(old, new):
        raise CannotVerify(
            "the original is the same code, on the same interpreter; name another with --before"
        )
    check_interpreter(old_python, "--old-python")
    check_interpreter(new_python, "--new-python")
    working_folder = (here if root in (here, *here.parents) else start).relative_to(root)
    tape.mkdir()

    def run(python: str, copy: Path, other: Path) -> Outcome:
        job = Job(
            recording=copy is old,
            project=str(root),
            root=str(copy),
            other_root=str(other),
            folder=str(tape),
            script=script,
            arguments=args.arguments,
            model=model,
            steps=args.steps,
            rtol=args.rtol,
            atol=args.atol,
            timeout=args.timeout,
            patience=args.patience,
        )
        outcome = launch(python, job, copy / working_folder, guard)
        if args.verbose:
            print(job.log_path.read_text("utf-8", "replace"), file=sys.stderr)
        return outcome

    recorded = run(old_python, old, new)
    replayed = run(new_python, new, old) if recorded.steps else None
    result = report.summarise(recorded, replayed, old, new)
    if script and model is not None and sources.mentions(old, script, _RESTORES_OR_EXPORTS):
        result.notes.append(_STOPPED_SOONER)
    return result


def _file_of(model_class: str) -> str:
    module = model_class.partition(":")[0]
    return module if module.endswith(".py") else module.replace(".", "/") + ".py"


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
