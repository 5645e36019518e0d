"""How long `import tfshim` takes in a new interpreter: `python benchmarks/import_time.py [PYTHON ...]`."""

import statistics
import subprocess
import sys
from pathlib import Path

RUNS = 21
TIMED = "import time; start = time.process_time(); import tfshim; print(time.process_time() - start)"

for python in sys.argv[1:] or [sys.executable]:
    seconds = [
        float(subprocess.check_output([python, "-c", TIMED], cwd=Path(__file__).parents[1]))
        for _ in range(RUNS)
    ]
    print(f"{python}: {1000 * statistics.median(seconds):.1f} ms of CPU, median of {RUNS}")
