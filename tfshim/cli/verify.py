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
from typing import Any, Callable, Dict, List, Optional, Tuple

from tfshim.cli.table import format_table, printable
from tfshim.verify import report, sides
from tfshim.verify.job import DIFFERS, SAME, Job
from tfshim.verify.launching import launch
from tfshim.verify.sides import CannotVerify

_MODEL_CLASS = re.compile(r"[\w./\\-]+:\w+")
_FEW_VARIABLES = 3
_CONCLUSIONS = {SAME: "Verified", DIFFERS: "Not verified", report.NOTHING: "Nothing could be compared"}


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
        print("tfshim verify: {}".format(error), file=sys.stderr)
        return 2
    print(json.dumps(result.as_json(), indent=2) if args.json else _text(result))
    return 0 if result.status == SAME else 1


def _verify(args: argparse.Namespace, scratch: Path) -> report.Report:
    model, pythons = _model(args), [_interpreter(python) for python in (args.old_python, args.new_python)]
    old, new, tape = scratch / "old", scratch / "new", scratch / "tape"
    root = _lay_out(args, old, new)
    script = args.script and _located(args.script).relative_to(root).as_posix()
    if script and not (old / script).is_file():
        raise CannotVerify("the original has no {}".format(script))
    here = Path.cwd().resolve()
    here = here if root in (here, *here.parents) else _located(args.script).parent if script else root
    tape.mkdir()

    def run(python: str, copy: Path, other: Path, model: Optional[Dict[str, Any]]) -> Any:
        limits = args.steps, args.rtol, args.atol, args.timeout, args.patience
        job = Job(copy is old, str(copy), str(other), str(tape), script, args.arguments, model, *limits)
        (copy / here.relative_to(root)).mkdir(parents=True, exist_ok=True)
        outcome = launch(python, job, copy / here.relative_to(root), root)
        if args.verbose:
            print(job.log_path.read_text("utf-8", "replace"), file=sys.stderr)
        return outcome

    if model is None and _trains_with_rllib(old, script):
        model = {}
    recorded = run(pythons[0], old, new, model)
    replayed = run(pythons[1], new, old, model) if recorded.steps else None
    return report.summarise(recorded, replayed, old, new)


def _located(path: Path) -> Path:
    return path.parent.resolve() / path.name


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


def _lay_out(args: argparse.Namespace, old: Path, new: Path) -> Path:
    """Makes both copies, and returns the root of the user's project."""
    from codemods.engine import stages

    here = Path.cwd().resolve()
    start = _located(args.script).parent if args.script else here
    before = Path(args.before) if args.before and os.path.exists(args.before) else None
    if args.before is None:
        root = stages.root_of(start)
        if root is None:
            raise CannotVerify("migrate has kept no original here; name one with --before")
    elif before is None:
        root = sides.git_root(start) or start
    elif before.is_dir() and args.script:
        # The folder stands for the nearest one above the script under which it has the same path.
        roots = [
            each
            for each in (start, *start.parents)
            if (before / start.relative_to(each) / args.script.name).is_file()
        ]
        if not roots:
            raise CannotVerify("{} has no {}".format(before, args.script.name))
        root = roots[0]
    else:
        root = start
    for copy in (old, new):
        sides.mirror(root, copy)
    if args.before is None:
        sides.restore_originals(root, old)
    elif before is None:
        sides.restore_revision(root, args.before, old)
    elif before.is_dir():
        sides.mirror(before.resolve(), old)
    else:
        module = (args.model or "").partition(":")[0]
        name = (
            args.script.name
            if args.script
            else module
            if module.endswith(".py")
            else module.replace(".", "/") + ".py"
        )
        sides.put(before.read_bytes(), old / name)
    return root


def _trains_with_rllib(root: Path, script: str) -> bool:
    text = "\n".join(sides.sources(root, [root / script]).values())
    return (
        re.search(r"ray\.rllib\.(agents|algorithms)|\btune\.(run|Tuner)|run_experiments|ModelCatalog", text)
        is not None
    )


def _text(result: report.Report) -> str:
    parts = [
        format_table([["function", "original", "output", "steps", "largest", "result"], *_rows(result.lines)])
    ]
    parts = parts if result.lines else []
    if result.first:
        first = result.first
        lines = ["First divergence: {0.function}, step {0.step}, {0.output}: {0.detail}".format(first)]
        places = zip(("original", "migrated"), (first.old, first.new), result.sources)
        table = [list(place) for place in places if place[1]]
        parts.append("\n".join([printable(lines[0]), format_table(table, "  ")]).rstrip())
    parts += ["\n".join(map(printable, note.splitlines())) for note in result.notes]
    counts = [sum(line.status == status for line in result.lines) for status in report.STATUSES]
    tally = "{} the same, {} not compared, {} different".format(*counts)
    parts.append("{}: {}.".format(_CONCLUSIONS[result.status], tally))
    return "\n\n".join(parts)


def _rows(lines: List[report.Line]) -> List[List[str]]:
    """One row for each output, and one for a function's variables where they all fared alike."""
    groups: Dict[Tuple[Any, ...], List[report.Line]] = {}
    for line in lines:
        is_variable = line.output.startswith(("variable ", "gradient ", "setting "))
        detail = "" if line.status == DIFFERS else line.detail
        kind = (line.output.split()[0], line.status, detail) if is_variable else line.output
        groups.setdefault((line.function, line.old, kind), []).append(line)
    rows = []
    for group in groups.values():
        for some in [group] if len(group) > _FEW_VARIABLES else [[line] for line in group]:
            worst = max(some, key=lambda line: line.largest or 0.0)
            several = len({line.output for line in some})
            output = "{} {}s".format(several, worst.output.split()[0]) if several > 1 else worst.output
            largest = "-" if worst.largest is None else "{:.2g}".format(worst.largest)
            result = worst.status + (": " + worst.detail if worst.detail else "")
            rows.append([worst.function, worst.old or "-", output, str(worst.steps), largest, result])
    return rows
