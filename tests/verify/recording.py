"""One run of a legacy program, against which any number of migrated ones are verified."""

import os
import shlex
import shutil
from pathlib import Path
from unittest import mock

from tests.support import RAY_OF, cli, loopback, python_of, write_files
from tfshim.verify.runs import Request, Verification

FIXTURES = Path(__file__).with_name("fixtures")


class Recording:
    """`folder` must have a short path, since Ray's sockets lie in it."""

    def __init__(self, files, stack, folder, show_log=len):
        self._files, self._folder, self._show_log = files, folder, show_log
        for side in ("before", "after"):
            write_files(folder / side, files)
        (folder / "s").mkdir()
        pythons = self._python(stack), str(python_of("latest"))
        script, before = folder / "after/main.py", str(folder / "before")
        request = Request(script, [], None, before, *pythons, steps=3, timeout=3600, patience=600)
        self._verification = Verification(request, folder / "s", show_log)
        self._outcome = self._verification.first_run()

    def _python(self, stack):
        path = self._folder / stack
        path.write_text(f'#!/bin/sh\nexec {shlex.join([loopback(), str(python_of(stack))])} "$@"\n')
        path.chmod(0o755)
        return str(path)

    def compare(self, stack, edits=(), **environment):
        """Migrates the program for the stack, makes the edits in main.py, and gives the report."""
        project = self._folder / "after"
        shutil.rmtree(project)
        write_files(project, self._files)
        self._show_log(cli("migrate", project, "--ray", RAY_OF[stack]).stdout)
        text = (project / "main.py").read_text()
        for old, new in dict(edits).items():
            assert old in text
            text = text.replace(old, new)
        (project / "main.py").write_text(text)
        with mock.patch.dict(os.environ, environment):
            return self._verification.compare(self._outcome, self._python(stack))
