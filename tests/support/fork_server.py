"""Imports TensorFlow once, then runs each script named on stdin in a fork. Runs on every stack."""

import json
import os
import runpy
import signal
import sys
import threading
import traceback


def run_script(job):
    signal.alarm(int(job["timeout"]))
    os.chdir(job["cwd"])
    os.environ.update({key: str(value) for key, value in job["env"].items()})
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(job[name], os.O_WRONLY | os.O_CREAT), number)
    sys.argv, sys.path[0] = job["argv"], job["cwd"]
    try:
        runpy.run_path(job["argv"][0], run_name="__main__")
        for thread in threading.enumerate():
            if thread is not threading.current_thread() and not thread.daemon:
                thread.join()
        return 0
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def serve():
    import tensorflow

    assert tensorflow.nn and tensorflow.compat.v1  # TensorFlow 1.15 loads on first use
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            os._exit(run_script(json.loads(line)))
        status = os.waitpid(child, 0)[1]
        print(os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status), flush=True)


if __name__ == "__main__":
    serve()
