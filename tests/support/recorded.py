"""What a legacy program prints on an old stack, stored so that it need not run in every test run."""

import hashlib
import json
import os

from tests.support.migrating import ROOT, as_files
from tests.support.stacks import run

FOLDER = ROOT / "tests" / "recorded"


def printed_before(name, stack, program, *args, **options):
    """`run(stack, program, ...).json`, from tests/recorded/NAME.json while the program stays the same.

    This is sound for a program that prints the same each time, does not import tfshim, and leaves no
    file that the test needs. With TFSHIM_RECORD=1 it runs anyway.
    """
    files, record = as_files(program), FOLDER / f"{name}.json"
    digest = hashlib.sha256(json.dumps([stack, files, args, options], sort_keys=True).encode()).hexdigest()
    if record.exists() and not os.environ.get("TFSHIM_RECORD"):
        stored = json.loads(record.read_text())
        if stored["program"] == digest:
            return stored["printed"]
    printed = run(stack, files, *args, **options).json
    record.parent.mkdir(parents=True, exist_ok=True)
    unfinished = record.with_suffix(f".{os.getpid()}")
    unfinished.write_text(json.dumps({"stack": stack, "program": digest, "printed": printed}) + "\n")
    unfinished.replace(record)
    return printed
