import ast
from collections.abc import Iterator

from codemods.analysis.syntax import has_stars
from codemods.engine import Finding, Mode, Module, Phase, rule
from codemods.rules.tensorflow.arguments import bind
from codemods.rules.tensorflow.forms import Form, made_plain, same_function, translates
from codemods.rules.tensorflow.names import NEEDLES, Use

# Functions that TF2 has with other parameter names: the new name, and the parameters that line up.
SUCCESSORS = {
    "set_random_seed": ("random.set_seed", "seed"),
    "random.set_random_seed": ("random.set_seed", "seed"),
    "multinomial": ("random.categorical", "logits num_samples"),
    "random.multinomial": ("random.categorical", "logits num_samples"),
    "py_func": ("numpy_function", "func inp Tout"),
    "arg_max": ("argmax", "input dimension=axis"),
    "arg_min": ("argmin", "input dimension=axis"),
    "gfile.Copy": ("io.gfile.copy", "oldpath=src newpath=dst overwrite"),
    "gfile.DeleteRecursively": ("io.gfile.rmtree", "dirname=path"),
    "gfile.Exists": ("io.gfile.exists", "filename=path"),
    "gfile.Glob": ("io.gfile.glob", "filename=pattern"),
    "gfile.IsDirectory": ("io.gfile.isdir", "dirname=path"),
    "gfile.ListDirectory": ("io.gfile.listdir", "dirname=path"),
    "gfile.MakeDirs": ("io.gfile.makedirs", "dirname=path"),
    "gfile.MkDir": ("io.gfile.mkdir", "dirname=path"),
    "gfile.Remove": ("io.gfile.remove", "filename=path"),
    "gfile.Rename": ("io.gfile.rename", "oldname=src newname=dst overwrite"),
    "train.NewCheckpointReader": ("train.load_checkpoint", "filepattern=ckpt_dir_or_file"),
}

EXAMPLE = """\
import tensorflow as tf

tf.set_random_seed(0)
values = tf.squared_difference(tf.log([1.0, 2.0]), tf.rsqrt([4.0, 9.0]))
result = [values, tf.arg_max(values, dimension=0), tf.multinomial([[0.0, 99.0]], 1)]
"""


@rule("TF201", Phase.MODERNISE, needles=NEEDLES, mode=Mode.EAGER, example=EXAMPLE)
def renames(module: Module, _tree: ast.Module) -> Iterator[Finding]:
    """Call a function by the name that it has in TF2."""
    for translator in (same_function, _successor):
        yield from made_plain(module, translator, "{old} is {new} in TF2")


@translates(" ".join(SUCCESSORS))
def _successor(_module: Module, use: Use, name: str) -> Form | None:
    successor, spelled = SUCCESSORS[name]
    parameters = {each.partition("=")[0]: each.rpartition("=")[2] for each in spelled.split()}
    if use.call is None or has_stars(use.call) or bind(use.call, list(parameters)) is None:
        return None
    keywords = [each.arg for each in use.call.keywords if each.arg]
    return Form(successor, rename={old: parameters[old] for old in keywords if parameters[old] != old})
