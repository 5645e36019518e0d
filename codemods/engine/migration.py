"""The engine's front door: files' bytes in, new bytes and findings out. Nothing is written here."""

import dataclasses
import functools
import gc
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from codemods.analysis.options import TARGETS, Options
from codemods.engine import one_part, workers
from codemods.engine.cache import Cache, digest
from codemods.engine.findings import Level, Reported
from codemods.engine.ledger import INTERNAL_ERROR
from codemods.engine.loading import Reader
from codemods.engine.outcome import Outcome, Usages
from codemods.engine.pipeline import Progress
from codemods.engine.verdicts import with_newest_ray
from codemods.project import needs, partition
from codemods.project.outlines import Outline
from codemods.project.parts import Inputs, Part

# Freeing the trees of one part is worth its time only if this many bytes of code are still to come.
_WORTH_FREEING = 100_000


def migrate(
    files: Mapping[Path, bytes], options: Options, root: Path | None = None, read_neighbours: bool = False
) -> Outcome:
    """Migrate files, given by absolute path.

    With `read_neighbours`, modules that they import and the project's requirements are read from disk.
    """
    root = root or Path(os.path.commonpath([path.parent for path in files] or [Path("/")]))
    return Run(Inputs(files, root, users={} if read_neighbours else None)).outcome(options)


class Run:
    """Each part is migrated on its own, so neither the cache nor the number of cores can change a result."""

    def __init__(self, inputs: Inputs, cache: Cache | None = None, progress: Progress | None = None) -> None:
        self._inputs, self._cache, self._reader = inputs, cache or Cache(), Reader()
        self._progress = progress or (lambda _share: None)
        self._digests: dict[Path, bytes] = {}
        self._parts = partition.parts(inputs, self._outlines)
        self._reader.keep_for(self._parts)
        self._bytes_left = self._bytes = sum(map(_size, self._parts))
        if not gc.isenabled():
            gc.freeze()  # so that no collection between two parts looks at the trees of the others

    def outcome(self, options: Options) -> Outcome:
        """The lists of requirements come last: what they may ask for depends on all of the code."""
        first = [part for part in self._parts if not part.has_requirements]
        last = [part for part in self._parts if part.has_requirements]
        others = Outcome.of(self._outcomes(first, options, {}))
        outcome = Outcome.of([others, *self._outcomes(last, options, others.usages)])
        outcome.files, outcome.ray = len(self._inputs.files), options.ray
        if not outcome.has_old_code:
            outcome.findings = [finding for finding in outcome.findings if not finding.is_a_doubt]
        if outcome.changes:
            listed = (need for need in needs.needs_for(outcome.usages[None], options.ray) if need.is_listed)
            outcome.needs = {str(need): need.reason for need in listed}
        return outcome

    def outcome_with_limits(self, options: Options) -> Outcome:
        """Only the rules for the newest target can say how far beyond an older one a program could go."""
        outcome = self.outcome(options)
        if options.ray != TARGETS[-1]:
            with_ray = {program.path for program in outcome.programs if program.uses_ray}
            parts = [part for part in self._parts if not with_ray.isdisjoint(part.files)]
            newest = dataclasses.replace(options, ray=TARGETS[-1], findings_only=True)
            limits = Outcome.of(self._outcomes(parts, newest, {}))
            outcome.programs = with_newest_ray(outcome.programs, limits.programs)
        return outcome

    def _outlines(self, files: Mapping[Path, bytes]) -> dict[Path, Outline]:
        self._digests.update({path: digest([str(path), data]) for path, data in files.items()})
        found = {path: self._cache.get(self._digests[path]) for path in files}
        new = self._reader.outlines({path: files[path] for path, known in found.items() if known is None})
        for path, outline in new.items():
            self._cache.put(self._digests[path], outline)
        return found | new

    def _outcomes(self, parts: list[Part], options: Options, elsewhere: Usages) -> list[Outcome]:
        keys = [self._key(part, options, elsewhere) for part in parts]
        found = {key: self._cache.get(key) for key in keys}
        new = {key: part for key, part in zip(keys, parts, strict=True) if found[key] is None}
        for key, outcome in self._migrated(new, options, elsewhere):
            found[key] = outcome
            # Any other failure of a rule would come again.
            failures = (finding.message for finding in outcome.findings if finding.code == INTERNAL_ERROR)
            if not any(MemoryError.__name__ in message for message in failures):
                self._cache.put(key, outcome)
        return list(found.values())

    def _migrated(
        self, parts: dict[bytes, Part], options: Options, elsewhere: Usages
    ) -> Iterator[tuple[bytes, Outcome]]:
        def migrated(key: bytes) -> Outcome:
            start, share = 1 - self._bytes_left / self._bytes, _size(parts[key]) / self._bytes
            progress = self._progress if os.getpid() == parent else lambda _share: None
            outcome = one_part.migrate(
                parts[key], options, elsewhere, self._reader, lambda done: progress(start + done * share)
            )
            if self._bytes_left - _size(parts[key]) > _WORTH_FREEING and not gc.isenabled():
                gc.collect(1)
            return outcome

        parent, is_large = os.getpid(), sum(len(part.files) for part in parts.values()) >= partition.LARGE
        # Workers end together if the large parts go first. On one core those then find the most memory free.
        keys = sorted(parts, key=lambda key: _size(parts[key]), reverse=is_large)
        outcomes = workers.spread(migrated, keys, forked=True) if is_large else map(migrated, keys)
        for key, outcome in zip(keys, outcomes, strict=True):
            self._bytes_left -= _size(parts[key])
            self._progress(1 - self._bytes_left / self._bytes)
            yield key, outcome

    def _key(self, part: Part, options: Options, elsewhere: Usages) -> bytes:
        """A digest of all that `one_part.migrate` is given. It reads nothing else."""
        files = (self._digests.get(path) or digest([str(path), data]) for path, data in part.files.items())
        unwritten = (digest([str(path), file.reason, file.data]) for path, file in part.unwritten.items())
        return digest([self._setting, repr((options, elsewhere)), *files, *unwritten])

    @functools.cached_property
    def _setting(self) -> bytes:
        setting = self._parts[0].setting
        finder = setting.finder
        known = finder.root, finder.top, finder.modules, finder.in_source_roots, setting.pins, setting.scopes
        return digest([repr(known)])


def _size(part: Part) -> int:
    return sum(map(len, part.files.values())) + 1


def without_first_steps(findings: list[Reported]) -> list[Reported]:
    """One finding for one problem: normalising a line is not news if a later rule takes it further."""
    taken_further = {
        (finding.path, finding.line)
        for finding in findings
        if not finding.normalises and finding.level is not Level.NOTE
    }

    def is_a_first_step(finding: Reported) -> bool:
        is_normalising = finding.normalises and finding.level is Level.FIX
        return is_normalising and (finding.path, finding.line) in taken_further

    return [finding for finding in findings if not is_a_first_step(finding)]
