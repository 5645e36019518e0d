import ast
from collections.abc import Iterator

from codemods.engine import Finding, Module, Phase, edits, rule
from codemods.rules.tensorflow import api
from codemods.rules.tensorflow.api import V1
from codemods.rules.tensorflow.names import Use, respell, tf_name, uses
from codemods.rules.tensorflow.values import has_fallback, is_private, reads


def _moved(old: str, new: str, names: str) -> dict[str, str]:
    """Each of `names` (`old=new` where it differs) in each of the `old` packages is in package `new`."""
    return {
        f"{package}.{entry.partition('=')[0]}".lstrip("."): f"{new}.{entry.rpartition('=')[2]}".lstrip(".")
        for package in old.split() or [""]
        for entry in names.split()
    }


_CELLS = """BasicLSTMCell BasicRNNCell DeviceWrapper DropoutWrapper GRUCell LSTMCell LSTMStateTuple
    MultiRNNCell RNNCell ResidualWrapper"""
_BEFORE_1_0 = {
    **_moved("", "", "mul=multiply sub=subtract neg=negative pack=stack unpack=unstack select=where"),
    **_moved("", "", "batch_matmul=matmul concat_v2=concat defun=function"),
    **_moved(
        "",
        "summary",
        """scalar_summary=scalar histogram_summary=histogram merge_summary=merge
        merge_all_summaries=merge_all""",
    ),
    **_moved("train", "summary", "SummaryWriter=FileWriter"),
}
# Each is this function or class of `compat.v1`, or its forerunner.
SUCCESSORS = {
    **_moved("contrib.rnn python.ops.rnn_cell python.ops.rnn_cell_impl", "nn.rnn_cell", _CELLS),
    **_moved(
        "contrib.rnn python.ops.rnn", "nn", "static_rnn static_bidirectional_rnn static_state_saving_rnn"
    ),
    **_moved("python.ops.rnn", "nn", "dynamic_rnn bidirectional_dynamic_rnn raw_rnn"),
    **_moved(
        "contrib.framework contrib.slim",
        "train",
        "get_global_step get_or_create_global_step create_global_step",
    ),
    **_moved(
        "contrib.framework", "train", "list_variables load_variable load_checkpoint init_from_checkpoint"
    ),
    **_moved("contrib.framework", "", "argsort sort is_tensor"),
    **_moved(
        "contrib.framework.nest", "nest", "flatten map_structure pack_sequence_as assert_same_structure"
    ),
    **_moved(
        "contrib.eager",
        "",
        """enable_eager_execution executing_eagerly in_eager_mode=executing_eagerly Variable GradientTape
        custom_gradient defun=function function py_func=py_function TensorSpec""",
    ),
    **_moved("contrib.eager", "train", "Checkpoint"),
    **_moved("contrib.util", "", "make_tensor_proto make_ndarray constant_value=get_static_value"),
    **_moved("contrib.checkpoint", "train", "CheckpointManager"),
    **_moved(
        "contrib.data",
        "data.experimental",
        """AUTOTUNE CsvDataset Counter bucket_by_sequence_length choose_from_datasets group_by_window
        ignore_errors make_csv_dataset map_and_batch parallel_interleave prefetch_to_device
        sample_from_datasets shuffle_and_repeat unbatch""",
    ),
    **_moved(
        "contrib.lookup", "lookup", "HashTable=StaticHashTable KeyValueTensorInitializer TextFileInitializer"
    ),
    **_moved(
        "contrib.signal", "signal", "frame hamming_window hann_window inverse_stft overlap_and_add stft"
    ),
    **_moved(
        "python.framework.ops", "", "enable_eager_execution disable_eager_execution reset_default_graph"
    ),
    **_moved("python.framework.graph_util", "graph_util", "convert_variables_to_constants extract_sub_graph"),
    **_BEFORE_1_0,
}
_ITERATOR = "contrib.eager.Iterator"
_PACKAGES = {name.rpartition(".")[0] for name in SUCCESSORS if name.startswith("contrib.")}

EXAMPLE = """\
import tensorflow as tf

tfe = tf.contrib.eager
tfe.enable_eager_execution()
rows = tfe.Iterator(tf.data.Dataset.from_tensor_slices([3.0, 4.0]))
result = tfe.Variable(2.0) * rows.next()
"""


@rule("TF105", Phase.NORMALISE, needles=("tensorflow", "tf."), example=EXAMPLE)
def successors(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Use the public name of what `tf.contrib` and the private modules only passed on."""
    for use in uses(module):
        if use.name in _PACKAGES and _has_served(module, use):
            yield Finding(
                use.node, f"TF2 has no tf.{use.name}", [edits.delete(module.statement_of(use.node))]
            )
        elif use.name in SUCCESSORS and not (use.name in _BEFORE_1_0 and has_fallback(module, use.node)):
            name = SUCCESSORS[use.name]
            # `contrib.eager.Variable` was a resource variable, as TF2's is.
            same = name == "Variable" or (api.exists(name) and not api.is_changed(name))
            spelled = name if same else V1 + name
            yield Finding(use.node, f"tf.{use.name} is tf.{spelled}", [respell(module, use, spelled)])
        elif use.name == _ITERATOR:
            yield Finding(use.node, "a dataset is iterable in TF2", [edits.replace(use.node, "iter")])


def _has_served(module: Module, use: Use) -> bool:
    """Whether this is an alias of a package, like `tfe`, all of whose uses are being replaced."""
    statement = module.parent(use.node)
    if not isinstance(statement, ast.Assign) or not is_private(module, statement.targets[0]):
        return False
    members = [tf_name(module, module.parent(read) or read) for read in reads(module, statement.targets[0])]
    return len(statement.targets) == 1 and all(name in SUCCESSORS or name == _ITERATOR for name in members)
