"""The errors that people meet on the way off TensorFlow 1, each with its cause and its cure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KnownError:
    title: str
    # Searched for without regard to case, in text whose white space is single spaces.
    pattern: str
    cause: str
    cure: str


_MIGRATE = "Run `tfshim migrate .`"
_SHIM = "Run the script with `tfshim run SCRIPT`, or put `import tfshim` on its first line."

KNOWN_ERRORS = (
    KnownError(
        "Tensor must be from the same graph",
        r"must be from the same graph|is not an element of this graph",
        "A layer or tensor was made in one graph and used in another. RLlib gives each policy its own graph, "
        "so a global Keras model, or one that predicts in a postprocessor, belongs to the wrong one.",
        f"{_MIGRATE}: eager code has no graphs to mix up.",
    ),
    KnownError(
        "enable_eager_execution must be called at program startup",
        r"must be called at program startup",
        "A graph already existed when eager mode was asked for. If RLlib is the first to import "
        "TensorFlow, it switches TensorFlow 2 behaviour off; each worker has its own order of imports.",
        f"{_MIGRATE}, which sets the mode before any import, in the workers too.",
    ),
    KnownError(
        "object has no attribute 'ref'",
        r"no attribute \W*ref\b",
        "Ray 1.x calls `Variable.ref()` or `Tensor.ref()`, which TensorFlow 1.15 lacks. It usually fails "
        "in a worker.",
        _SHIM,
    ),
    KnownError(
        "Container localhost does not exist",
        r"Container:? localhost does not exist|Error while reading resource variable"
        r"|Attempting to use uninitialized",
        "A variable is read in a session that never initialized it: often a Keras model that predicts in "
        "Keras's own session, while its variables live in the policy's, or in another thread's.",
        f"{_MIGRATE}: eager variables hold their own values.",
    ),
    KnownError(
        "module 'tensorflow' has no attribute 'Session' (or another TensorFlow 1 name)",
        r"module \W*tensorflow[\w.]*\W* has no attribute \W*(?!contrib)\w|no attribute \W*(placeholder"
        r"|Session)\b",
        "On TensorFlow 2, the code uses a name of TensorFlow 1. On TensorFlow 1.15, it uses a name of "
        "TensorFlow 2.",
        f"On TensorFlow 2: `tfshim migrate .`. On 1.15: {_SHIM}",
    ),
    KnownError(
        "No module named 'tensorflow.contrib'",
        r"tensorflow\.(contrib|examples)\W*( |$)|no attribute \W*contrib",
        "TensorFlow 2 has neither `tf.contrib` nor `tensorflow.examples`.",
        f"{_MIGRATE}: it writes each name's successor, and reports those that have none.",
    ),
    KnownError(
        "not compatible with eager execution",
        r"(not compatible with|not supported when) eager execution|The Session graph is empty",
        "Graph code (a placeholder, a session, `tf.gradients`) is running in eager mode.",
        f"{_MIGRATE} on the whole project: it lifts the graph, or else keeps its program in graph mode.",
    ),
    KnownError(
        "A KerasTensor cannot be used as input to a TensorFlow function",
        r"KerasTensor cannot be used as input",
        "Keras 3 allows no TensorFlow op on a Keras input. RLlib's own models have such ops, and need "
        "Keras 2.",
        f"{_MIGRATE}. For RLlib also `pip install tf-keras`.",
    ),
    KnownError(
        "not available with Keras 3",
        r"not (available|supported) (with|in) Keras 3|cannot contain character .?/"
        r"|Argument\(s\) not recognized.{0,9}lr|No module named \W*tf_keras",
        "Keras 3 dropped `compat.v1.layers`, RNN cells, `lr=` and slashes in names.",
        f"{_MIGRATE}. For RLlib, and for what stays in graph mode, also `pip install tf-keras`.",
    ),
    KnownError(
        "Cannot convert a symbolic Tensor to a numpy array",
        r"Cannot convert a symbolic (tf\.)?Tensor",
        "In an LSTM on TensorFlow 1.15, NumPy 1.20 or newer is the cause. Elsewhere, NumPy was given a "
        "tensor inside a trace.",
        f"On TensorFlow 1.15: {_SHIM} Otherwise `tfshim check .` finds the line.",
    ),
    KnownError(
        "'str' object has no attribute 'decode'",
        r"str\W* object has no attribute \W*decode",
        "The Keras of TensorFlow 1.15 expects bytes from an HDF5 file, and h5py 3 gives text.",
        _SHIM,
    ),
    KnownError(
        "module 'numpy' has no attribute 'bool' (or another alias)",
        r"numpy\W* has no attribute \W*(bool|int|float|object|str|bool8|product|complex)\b"
        r"|was removed in the NumPy 2",
        "NumPy dropped its aliases of Python's types in 1.24, and more names in 2.0.",
        f"In your code: `tfshim migrate .`. In old Ray or gym: {_SHIM}",
    ),
    KnownError(
        "argument of type 'ABCMeta' is not iterable",
        r"ABCMeta\W* is not (iterable|a container)|EpisodeReplayBuffer",
        "On the old API stack of Ray 2.61, DQN and SAC trip over the type of their replay buffer, and "
        "their default buffer is one for the new stack.",
        f"{_MIGRATE}: it sets an old-style buffer and imports the shim, which mends the check.",
    ),
    KnownError(
        "variables are still being created, or were not registered",
        r"register_variables|variables (were created|are still being created)"
        r"|only supports singleton tf\.Variables",
        "The model makes variables in `forward()`, or registers them by hand. Eagerly, each call would "
        "make new ones.",
        f"{_MIGRATE}: the variables are then made once, where RLlib finds them.",
    ),
    KnownError(
        "Weights for model have not yet been created",
        r"Weights for model.{0,80}have not yet been created",
        "RLlib lists a model's variables before the first `forward()`, and a Keras model is not built yet.",
        f"{_MIGRATE}, or call the Keras model once in `__init__`.",
    ),
    KnownError(
        "using a symbolic tensor as a Python bool is not allowed",
        r"as a Python .?bool.? is not allowed|OperatorNotAllowedInGraphError"
        r"|Tensor\W* object has no attribute \W*numpy",
        "RLlib traces without AutoGraph, so `if tensor:` and `.numpy()` cannot work under `eager_tracing`.",
        "`tfshim check .` finds the line. Use `tf.cond`, or set `eager_tracing=False`.",
    ),
    KnownError(
        "The tensor is out of scope and cannot be used here",
        r"is out of scope and cannot be used here|InaccessibleTensorError|being passed a .?Graph.? tensor",
        "A tensor was left on `self` inside a trace and read outside it, where it has no value.",
        "`tfshim check .` finds the line. Return the tensor, or keep it in a `tf.Variable`.",
    ),
    KnownError(
        "'int' object has no attribute 'value'",
        r"int\W* object has no attribute \W*value",
        "In TensorFlow 2, `shape[i]` is an int and no longer a `Dimension`.",
        _MIGRATE + ".",
    ),
    KnownError(
        "Tensor is unhashable",
        r"(Tensor|Variable) is unhashable",
        "TensorFlow 2 compares tensors by value, so they can be neither dict keys nor members of a set.",
        _MIGRATE + ".",
    ),
    KnownError(
        "KeyError: 'is_training'",
        r"KeyError\W*is_training",
        "A traced RLlib policy does not put `is_training` into the model's input.",
        f"{_MIGRATE}. {_SHIM}",
    ),
    KnownError(
        "No module named 'ray.rllib.agents' (or another moved name)",
        r"No module named \W*ray\.(rllib|tune)|cannot import name \W*\w+\W* from \W*ray\b"
        r"|No module named \W*gym\W",
        "RLlib moved or removed the name, and went from gym to gymnasium.",
        "Run `tfshim migrate . --ray VERSION`. For a removed algorithm, it names the newest Ray that has it.",
    ),
    KnownError(
        "Unknown trainable, or a removed algorithm",
        r"Unknown (trainable|algorithm)|rllib[_ ]contrib|No module named \W*PIL",
        "Ray 2.9 dropped A2C, A3C, DDPG, TD3, APEX, ES, ARS and R2D2; later versions also PG and SimpleQ. "
        "On Ray 2.61 an algorithm is found by name only if pillow is installed.",
        "`tfshim check .` names the newest `--ray` that has the algorithm. Or `pip install pillow`.",
    ),
    KnownError(
        "a config key is unknown or has been deprecated",
        r"Unknown config parameter|\b(learning_starts|buffer_size|prioritized_replay|custom_options"
        r"|num_\w+_per_worker|rollouts|tfe|simple_optimizer|callbacks)\b.{0,60}(deprecated|not supported"
        r"|must be a callable)",
        "The config was written for an older Ray. Keys that are merely ignored are worse: they raise "
        "nothing.",
        f"{_MIGRATE}: it renames keys, and pins the defaults that changed.",
    ),
    KnownError(
        "TensorFlow is not supported on the new API stack",
        r"new API stack|enable_rl_module_and_learner",
        "Ray 2.61 defaults to its new API stack, which is for PyTorch only.",
        f"{_MIGRATE}: it selects the old stack, where TensorFlow lives on.",
    ),
    KnownError(
        "framework tf2 is refused on TensorFlow 1.15",
        r"framework\W*=?\W*tf2.{0,40}(tf-version|only|requires)",
        "Ray 1.13 accepts `tf2` only on TensorFlow 2, though it can train eagerly on 1.15.",
        _SHIM,
    ),
    KnownError(
        "'numpy.ndarray' object has no attribute 'get_shape'",
        r"ndarray\W* object has no attribute \W*(get_shape|set_shape)|add_time_dimension",
        "An eager RLlib policy sometimes hands `forward()` NumPy arrays, not tensors.",
        f"{_MIGRATE}. {_SHIM}",
    ),
    KnownError(
        "list indices must be integers (in get_weights)",
        r"list indices must be integers or slices, not str|list\W* object has no attribute \W*(items|keys)",
        "If this is RLlib's `get_weights()`: it is a dict by name in graph mode, and a list under `tf2`.",
        f"{_MIGRATE}, or call `tfshim.weights.get(algorithm)`.",
    ),
    KnownError(
        "an old checkpoint does not restore",
        r"\.tune_metadata|checkpoint.{0,60}(version|does not seem to be valid|not a valid)"
        r"|KeyError\W*(worker|policy_states)",
        "Ray 2 restores no checkpoint of Ray 0.8 or 1.x. Ray 2.9 may even say that it did, having loaded "
        "nothing.",
        f"{_MIGRATE}, which makes `restore` read old checkpoints. `tfshim weights show PATH` lists what one "
        "holds.",
    ),
    KnownError(
        "the environment does not follow the gymnasium API",
        r"values to unpack \(expected [245]|unexpected keyword argument \W*seed"
        r"|does not abide to the new gymnasium",
        "gymnasium's `reset` takes a seed and gives two values, and its `step` gives five.",
        f"{_MIGRATE}. It leaves gym alone in a program without RLlib: keep your version of gym there.",
    ),
    KnownError(
        "Pendulum-v0 is gone (or another version of an environment)",
        r"DeprecatedEnv|Environment version.{0,60}is deprecated",
        "gym keeps only the newest version of most environments.",
        "Write the version that the error names. `tfshim migrate .` does so only in RLlib programs.",
    ),
    KnownError(
        "a TensorFlow 2 keyword on TensorFlow 1.15",
        r"unexpected keyword argument \W*(reduce_retracing|jit_compile|fn_output_signature|output_signature"
        r"|deterministic)",
        "A library written for TensorFlow 2 is running on 1.15.",
        _SHIM,
    ),
    KnownError(
        "'tuple' object has no attribute 'keras' (or another name of TensorFlow)",
        r"tuple\W* object has no attribute \W*(keras|compat|nn|layers|placeholder|float32|Variable)\b",
        "RLlib's `try_import_tf()` used to give TensorFlow. Now it gives three values: `tf1, tf, tfv`.",
        _MIGRATE + ".",
    ),
    KnownError(
        "Descriptors cannot be created directly",
        r"Descriptors cannot (not )?be created directly",
        "An old TensorFlow or Ray is installed beside protobuf 4 or newer, which refuses their messages.",
        "`pip install 'protobuf<3.20'`; then `tfshim doctor`.",
    ),
    KnownError(
        "No module named 'tfshim'",
        r"No module named \W*tfshim|cannot import tfshim",
        "The code imports the shim or its helpers, and this machine, or a Ray worker's, does not have "
        "tfshim.",
        "`pip install PATH_OR_GIT_URL` of tfshim on every node; then `tfshim doctor`.",
    ),
)
