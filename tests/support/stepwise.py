"""Runs legacy.py as under a debugger, and fails if its code builds a graph. For TensorFlow 2.15 and up."""

import builtins
import os
import runpy
import sys
import traceback

# These trace in any TensorFlow 2 program.
LIBRARY_TRACES = ("/python/data/", "keras/src/", "/python/saved_model/")
HOME = os.getcwd() + os.sep
graph_ops = []
plain_import = builtins.__import__


def watch(tf):
    create_op = tf.Graph._create_op_internal

    def watched(graph, op_type, *args, **kwargs):
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe(1))]
        own = [
            f"{file}:{line}"
            for file, line in places
            if os.path.abspath(file).startswith(HOME) and file != __file__ and not file.startswith("<")
        ]
        if own and not any(part in file for file, _ in places for part in LIBRARY_TRACES):
            graph_ops.append(f"{own[0]} adds {op_type} to a graph")
        return create_op(graph, op_type, *args, **kwargs)

    tf.Graph._create_op_internal = watched
    tf.config.run_functions_eagerly(True)


def watching_import(name, *args, **kwargs):
    """Leaves the first import of TensorFlow to the program, which may choose its Keras before."""
    first = name.partition(".")[0] == "tensorflow" and "tensorflow" not in sys.modules
    module = plain_import(name, *args, **kwargs)
    if first:
        builtins.__import__ = plain_import
        watch(sys.modules["tensorflow"])
    return module


if "tensorflow" in sys.modules:
    watch(sys.modules["tensorflow"])
else:
    builtins.__import__ = watching_import
runpy.run_path("legacy.py", run_name="__main__")
assert builtins.__import__ is plain_import, "the program did not import TensorFlow"
assert sys.modules["tensorflow"].executing_eagerly(), "eager execution is off"
assert not graph_ops, graph_ops[0]
