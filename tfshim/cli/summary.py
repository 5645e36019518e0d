"""What `migrate` says at the end: what it changed, what is left, and what to install."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from codemods.engine import Level, Options
from codemods.engine.catalogue import entries
from codemods.engine.migration import Outcome, without_first_steps
from codemods.engine.stacks import packages_for
from tfshim.cli.formats import headline
from tfshim.cli.table import printable
from tfshim.cli.terminal import count, label

_FORMS = {"plain": "plain form", "store": "named-store form"}


def summary(outcome: Outcome, options: Options, root: Path, written: bool) -> Iterator[str]:
    yield from _changed(outcome, written)
    notes = [each for each in outcome.findings if each.level is Level.NOTE]
    left = [each for each in outcome.findings if each.level.leaves_work]
    for title, findings in (("Notes:", notes), ("Left for you, marked TODO(tfshim):", left)):
        if findings:
            yield from ("", title, *(f"  {headline(each)}" for each in findings))
    if outcome.in_graph_mode:
        yield from ("", "Still in graph mode, with all that shares their process:")
        yield from (f"  {label(path)}" for path in outcome.in_graph_mode)
    if outcome.changes and (
        packages := packages_for(outcome.imported, options.ray, bool(outcome.in_graph_mode))
    ):
        yield from ("", "The result needs:", f"  pip install {shlex.join(packages)}")
    if outcome.changes and "tfshim" in outcome.imported:
        yield "  tfshim itself, installed by path or git URL wherever the code runs, for:"
        yield from (f"    {reason}" for reason in _why_tfshim(outcome))
    if outcome.changes and written:
        yield ""
        undo = f"tfshim undo {shlex.quote(label(root))}"
        yield f"`tfshim verify SCRIPT` compares old and new; `{undo}` goes back."


def _changed(outcome: Outcome, written: bool) -> Iterator[str]:
    if not outcome.changes:
        yield f"Nothing changed in {count(outcome.files, 'file')}."
        return
    verb = "Rewrote" if written else "Would rewrite"
    yield f"{verb} {len(outcome.changes)} of {count(outcome.files, 'file')}:"
    summaries = {entry.code: entry.summary for entry in entries()}
    fixed = Counter(each.code for each in without_first_steps(outcome.findings) if each.level is Level.FIX)
    for code, number in sorted(fixed.items()):
        yield f"  {number:4}  {code}  {summaries[code]}"
    for path, form in dict.fromkeys((each.path, each.form) for each in outcome.findings if each.form):
        yield f"  {label(path)}: lifted in the {_FORMS.get(form, form)}"


def _why_tfshim(outcome: Outcome) -> list[str]:
    needs = [each.message for each in outcome.findings if each.code == "SH101"]
    parts = (part for each in needs for part in each.removeprefix("the program needs ").split("; "))
    reasons = dict.fromkeys(sorted(map(printable, parts)))
    if any("tfshim.eager" in change.new_text for change in outcome.changes):
        reasons["the helpers of tfshim.eager, where TensorFlow 2 has nothing with the same numbers"] = None
    return list(reasons) or ["the imports of it in the code"]
