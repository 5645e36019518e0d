"""The errors that people meet on the way off TensorFlow 1, each with its cause and its cure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KnownError:
    title: str
    # Searched for without regard to case, in a message whose white space is single spaces.
    pattern: str
    cause: str
    # What a person can do.
    cure: str
    # How `migrate` does away with it, if it does.
    migration: str = ""
    # True for one that is only given where no successor of the very name is known.
    is_general: bool = False


_SHIM = "Run the script with `tfshim run SCRIPT`, or put `import tfshim` on its first line."

KNOWN_ERRORS = (
    KnownError(
        "Tensor must be from the same graph",
        r"must be from the same graph|is not an element of this graph",
        "A layer or tensor was made in one graph and used in another. RLlib gives each policy its own "
        "graph, so a global Keras model, or one that predicts in a postprocessor, belongs to the wrong "
        "one.",
        "Make the model inside the policy's model, not in a global, and call it in place of `predict`.",
        "eager code has no graphs to mix up",
    ),
    KnownError(
        "enable_eager_execution must be called at program startup",
        r"must be called at program startup",
        "A graph already existed when eager mode was asked for. If RLlib is the first to import "
        "TensorFlow, it switches TensorFlow 2 behaviour off; each worker has its own order of imports.",
        "Remove the call, and put `import tfshim.tf2` on the script's first line.",
        "it sets the mode before any import, in the workers too",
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
        "Run the variables' initializer, or `set_session`, in the session and thread that uses them.",
        "eager variables hold their own values",
    ),
    KnownError(
        "module 'tensorflow' has no attribute 'Session' (or another TensorFlow 1 name)",
        r"module \W*tensorflow[\w.]*\W* has no attribute \W*(?!contrib|__internal__)\w"
        r"|no attribute \W*(placeholder|Session)\b",
        "On TensorFlow 2, the code uses a name of TensorFlow 1. On TensorFlow 1.15, it uses a name of "
        "TensorFlow 2.",
        "On TensorFlow 2, write `tf.compat.v1.` before the name. On 1.15: Run the script with `tfshim run "
        "SCRIPT`, or put `import tfshim` on its first line.",
        "it writes each name's successor",
        is_general=True,
    ),
    KnownError(
        "No module named 'tensorflow.contrib'",
        r"tensorflow\.(contrib|examples)\W*( |$)|no attribute \W*contrib",
        "TensorFlow 2 has neither `tf.contrib` nor `tensorflow.examples`.",
        "Take layers, cells and losses from `tfshim.eager`, which has slim's and contrib's.",
        "it writes each name's successor, and reports those that have none",
        is_general=True,
    ),
    KnownError(
        "not compatible with eager execution",
        r"(not compatible with|not supported when) eager execution|The Session graph is empty"
        r"|when eager execution is enabled|is meaningless when eager|`tape` is required when",
        "Graph code (a placeholder, a session, `tf.gradients`) is running in eager mode.",
        "Lift the file that still builds a graph with the others, or call "
        "`tf.compat.v1.disable_v2_behavior()` first.",
        "it lifts the graph, or else keeps its program in graph mode",
    ),
    KnownError(
        "A KerasTensor cannot be used as input to a TensorFlow function",
        r"KerasTensor cannot be used as input",
        "Keras 3 allows no TensorFlow op on a Keras input. RLlib's own models have such ops, and need "
        "Keras 2.",
        "`pip install tf-keras`, and put `import tfshim.keras2` above the imports of TensorFlow and Ray.",
        "it puts the op into a `Lambda` layer, or keeps the program on Keras 2",
    ),
    KnownError(
        "not available with Keras 3",
        r"not (available|supported) (with|in) Keras 3|cannot contain character .?/"
        r"|Argument\(s\) not recognized.{0,9}lr|No module named \W*tf_keras",
        "Keras 3 dropped `compat.v1.layers`, RNN cells, `lr=` and slashes in names.",
        "`pip install tf-keras`, and put `import tfshim.keras2` above the imports of TensorFlow and Ray.",
        "it rewrites these, or keeps the program on Keras 2",
    ),
    KnownError(
        "Cannot convert a symbolic Tensor to a numpy array",
        r"Cannot convert a symbolic (tf\.)?Tensor",
        "In an LSTM on TensorFlow 1.15, NumPy 1.20 or newer is the cause. Elsewhere, NumPy was given a "
        "tensor inside a trace.",
        "On TensorFlow 1.15: Run the script with `tfshim run SCRIPT`, or put `import tfshim` on its first "
        "line. Otherwise `tfshim check .` finds the line.",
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
        "In old Ray or gym: Run the script with `tfshim run SCRIPT`, or put `import tfshim` on its first "
        "line. In another library, install the NumPy that it was made for.",
        "it replaces them in your own code",
    ),
    KnownError(
        "argument of type 'ABCMeta' is not iterable",
        r"ABCMeta\W* is not (iterable|a container)|EpisodeReplayBuffer",
        "On the old API stack of Ray 2.61, DQN and SAC trip over the type of their replay buffer, and "
        "their default buffer is one for the new stack.",
        'Set the `"type"` in `replay_buffer_config` to `"MultiAgentReplayBuffer"`. Run the script with '
        "`tfshim run SCRIPT`, or put `import tfshim` on its first line.",
        "it sets an old-style buffer and imports the shim, which mends the check",
    ),
    KnownError(
        "variables are still being created, or were not registered",
        r"register_variables|variables (were created|are still being created)"
        r"|only supports singleton tf\.Variables|variable being created during an eager forward"
        r"|tried to create variables on non-first call",
        "The model makes variables in `forward()`, or registers them by hand. Eagerly, each call would "
        "make new ones.",
        "Make every layer and variable in `__init__`, keep it in an attribute, and drop "
        "`register_variables`.",
        "the variables are then made once, where RLlib finds them",
    ),
    KnownError(
        "Weights for model have not yet been created",
        r"Weights for model.{0,80}have not yet been created",
        "RLlib lists a model's variables before the first `forward()`, and a Keras model is not built yet.",
        "Call the Keras model once in `__init__`.",
        "it builds the model in time",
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
        "Drop `.value`.",
        "it drops `.value`",
    ),
    KnownError(
        "Tensor is unhashable",
        r"(Tensor|Variable) is unhashable",
        "TensorFlow 2 compares tensors by value, so they can be neither dict keys nor members of a set.",
        "Use `tensor.ref()` as the key.",
        "it keys them by `ref()`",
    ),
    KnownError(
        "KeyError: 'is_training'",
        r"KeyError\W*is_training",
        "A traced RLlib policy does not put `is_training` into the model's input.",
        "Put `import tfshim.tf2` above the imports of TensorFlow and Ray.",
        "it imports the patch that sets it",
    ),
    KnownError(
        "No module named 'ray.rllib.agents' (or another moved name)",
        r"No module named \W*ray\.(rllib|tune)|cannot import name \W*\w+\W* from \W*ray\b"
        r"|No module named \W*gym\W",
        "RLlib moved or removed the name, and went from gym to gymnasium.",
        "Check with `tfshim doctor` that the installed Ray is the one that `--ray` named.",
        "it writes the new names, and for a removed algorithm names the newest Ray that has it",
        is_general=True,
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
        "Pass a config that is made at run time through `tfshim.eager.config.upgrade_config`.",
        "it renames keys, and pins the defaults that changed",
        is_general=True,
    ),
    KnownError(
        "TensorFlow is not supported on the new API stack",
        r"new API stack|enable_rl_module_and_learner",
        "Ray 2.61 defaults to its new API stack, which is for PyTorch only.",
        "Set `enable_rl_module_and_learner` and `enable_env_runner_and_connector_v2` to False.",
        "it selects the old stack, where TensorFlow lives on",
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
        "Put `import tfshim.tf2` above the imports of TensorFlow and Ray.",
        "it imports the patch that converts them",
    ),
    KnownError(
        "list indices must be integers (in get_weights)",
        r"list indices must be integers or slices, not str|list\W* object has no attribute \W*(items|keys)",
        "If this is RLlib's `get_weights()`: it is a dict by name in graph mode, and a list under `tf2`.",
        "Call `tfshim.weights.get(algorithm)`.",
        "it keeps the weights a dict by name",
    ),
    KnownError(
        "an old checkpoint does not restore",
        r"\.tune_metadata|checkpoint.{0,60}(version|does not seem to be valid|not a valid)"
        r"|KeyError\W*(worker|policy_states)",
        "Ray 2 restores no checkpoint of Ray 0.8 or 1.x. Ray 2.9 may even say that it did, having loaded "
        "nothing.",
        "Call `tfshim.weights.restore(algorithm, path)`. `tfshim weights show PATH` lists what one holds.",
        "it makes `restore` read old checkpoints",
    ),
    KnownError(
        "the environment does not follow the gymnasium API",
        r"values to unpack \(expected [245]|unexpected keyword argument \W*seed"
        r"|does not abide to the new gymnasium|seed` and `options`|must be an instance of gymnasium"
        r"|inherit from the gymnasium",
        "gymnasium's `reset` takes a seed and gives two values, and its `step` gives five.",
        "Make `reset(*, seed=None, options=None)` give `(obs, info)`, and `step` give `(obs, reward, "
        "terminated, truncated, info)`. A program without RLlib can keep its version of gym.",
        "it ports environments and their callers, in programs with RLlib",
    ),
    KnownError(
        "Pendulum-v0 is gone (or another version of an environment)",
        r"DeprecatedEnv|Environment version.{0,60}is deprecated",
        "gym keeps only the newest version of most environments.",
        "Write the version that the error names.",
        "it writes the new version, in programs with RLlib",
    ),
    KnownError(
        "a TensorFlow 2 keyword on TensorFlow 1.15",
        r"unexpected keyword argument \W*(reduce_retracing|jit_compile|fn_output_signature"
        r"|output_signature|deterministic)",
        "A library written for TensorFlow 2 is running on 1.15.",
        _SHIM,
    ),
    KnownError(
        "'tuple' object has no attribute 'keras' (or another name of TensorFlow)",
        r"tuple\W* object has no attribute \W*(keras|compat|nn|layers|placeholder|float32|Variable)\b",
        "RLlib's `try_import_tf()` used to give TensorFlow. Now it gives three values: `tf1, tf, tfv`.",
        "Write `tf1, tf, tfv = try_import_tf()`.",
        "it unpacks the three",
    ),
    KnownError(
        "Descriptors cannot be created directly",
        r"Descriptors cannot (not )?be created directly|cannot import name \W*builder\W* from \W*google",
        "An old TensorFlow or Ray is installed beside protobuf 4 or newer, or a new library beside an "
        "older protobuf.",
        "`pip install protobuf==3.20.3` serves both; then `tfshim doctor`.",
    ),
    KnownError(
        "No module named 'tfshim'",
        r"No module named \W*_?tfshim|cannot import tfshim",
        "The code imports the shim or its helpers, and this machine, or a Ray worker's, does not have "
        "tfshim.",
        "`pip install PATH_OR_GIT_URL` of tfshim on every node, or carry it in the project with `--vendor`.",
    ),
    KnownError(
        "an observation is outside the given space",
        r"outside given space|not (contained )?within (env\.)?(the )?observation.space"
        r"|Observation for a \w+.{0,60}should be an np\.array",
        "The environment gives a value, dtype or shape that its `observation_space` does not allow. gym "
        "0.21 began to check the dtype too. A tuple here is `reset`'s `(obs, info)` on a Ray that expects "
        "gym's API.",
        "Give arrays of the space's dtype, such as `np.float32`, and widen the bounds to what the "
        "environment reaches.",
    ),
    KnownError(
        "the two structures don't have the same nested structure",
        r"have the same nested structure",
        "What `reset` or `step` gives is not nested as the space is. Most often the environment has gym's "
        "API and Ray expects gymnasium's, or the reverse, or a multi-agent environment has one space for "
        "all agents.",
        "Compare `env.reset()` with `env.observation_space.sample()`. `tfshim doctor` shows which gym "
        "this Ray expects.",
        "it ports environments to the API of the target",
    ),
    KnownError(
        "RLlib cannot import TensorFlow",
        r"Could not import tensorflow|no installation was found"
        r"|NoneType\W* object has no attribute \W*(keras|compat|Session|executing_eagerly|placeholder"
        r"|distributions)\b",
        "TensorFlow or TensorFlow Probability is missing or fails to load, and RLlib's `try_import_tf` "
        "hides the error behind `None`.",
        "`python -c 'import tensorflow, tensorflow_probability'` shows the real error, and `tfshim "
        "doctor` what to install.",
    ),
    KnownError(
        "a compiled module does not fit this NumPy",
        r"compiled using NumPy 1|_ARRAY_API not found|numpy\.dtype size changed|numpy\.core\.(multiarray"
        r"|umath|_multiarray_umath) failed to import|Unable to convert function return value",
        "TensorFlow, or another compiled library, was built for an older NumPy than the installed one.",
        "`pip install 'numpy<2'`, or `'numpy<1.24'` beside TensorFlow before 2.12; then `tfshim doctor`.",
    ),
    KnownError(
        "a placeholder is not fed",
        r"must feed a value for placeholder",
        "A run needs a placeholder that was not fed. In RLlib, a model or loss has usually made its own, "
        "or kept a tensor of another pass on `self`.",
        "Compute from the `input_dict` or the train batch that the call is given.",
        "eager code has no placeholders",
    ),
    KnownError(
        "a variable already exists, or does not",
        r"already exists, disallowed|does not exist, or was not created with tf\.get_variable",
        "`get_variable` ran twice in one scope without `reuse`, or under `reuse` before the variable was "
        "made. RLlib calls `forward()` several times.",
        "Open the scope with `reuse=tf.compat.v1.AUTO_REUSE`, or make the variables once in `__init__`.",
        "it keeps TF1's names and reuse",
    ),
    KnownError(
        "no gradients are provided for any variable",
        r"No gradients provided for any variable",
        "The loss was computed outside the tape, or through NumPy, or RLlib lists other variables than "
        "those that the model uses.",
        "Keep each layer in an attribute of the model, and compute the loss with TensorFlow's ops alone.",
    ),
    KnownError(
        "an optimizer lacks a method of the old ones",
        r"(Adam|SGD|RMSprop)\w*\W* object has no attribute \W*(get_updates|minimize|compute_gradients|lr"
        r"|_lr|get_weights|set_weights|get_slot)\b|optimizer cannot recognize variable|Unknown variable: <",
        "Keras 2.11 and Keras 3 each replaced the optimizers. The new ones have other methods, and train "
        "only the variables of their first step.",
        "Take the optimizer from `tf.compat.v1.train`, or from `tf.keras.optimizers.legacy` under `import "
        "tfshim.keras2`.",
        "it picks an optimizer that takes the old steps",
    ),
    KnownError(
        "a graph, session or lock cannot be pickled",
        r"(cannot|can't) pickle \W*(_thread\.\w*lock|module|SwigPyObject|weakref|tensorflow)",
        "A config, class or function that goes to Ray's workers refers to a module, model or session.",
        "Make TensorFlow's objects inside the worker: in the model's `__init__` or the environment's "
        "creator.",
    ),
    KnownError(
        "the environment is not registered",
        r"env string you provided|No registered env with id|NameNotFound|NamespaceNotFound",
        "The name was registered with gym and Ray asks gymnasium, or it was registered in the driver alone.",
        "Register it with `ray.tune.register_env`, by a function that imports the environment's package.",
    ),
    KnownError(
        "too many re-traces",
        r"Too many tf-eager re-traces",
        "Under `eager_tracing`, the shapes or the Python values that the policy gets change from call to "
        "call.",
        "Give observations one dtype and shape, or set `eager_tracing=False`.",
    ),
    KnownError(
        "an array with an inhomogeneous shape",
        r"inhomogeneous shape|setting an array element with a sequence",
        "NumPy 1.24 no longer makes an array of objects from rows of different shapes. The row may also "
        "be `reset`'s `(obs, info)`, taken for the observation.",
        "Pass `dtype=object`, or unpack what `reset` gives.",
        "it does both where the source shows them",
    ),
    KnownError(
        "an episode lacks the latest step",
        r"Episode\w*\W* object has no attribute \W*(last_|prev_|rnn_state|policy_for|batch_builder)",
        "Ray 2's episodes no longer keep the latest observation, action and info.",
        _SHIM,
        "it imports the patch that keeps them",
    ),
    KnownError(
        "a mapping function or callback gets more arguments",
        r"(policy_mapping_fn|<lambda>|mapping\w*|on_\w+)\(\) (takes \d+ positional"
        r"|got an unexpected keyword|missing \d+ required)",
        "RLlib calls a mapping function with `(agent_id, episode, worker=...)`, and callbacks with "
        "keywords that change from version to version.",
        "Give the function `*args, **kwargs`.",
        "it widens them",
    ),
    KnownError(
        "Keras and TensorFlow do not belong together",
        r"no attribute \W*__internal__|Keras requires TensorFlow|cannot import name \W*dtensor",
        "The `keras` package is of another version than TensorFlow, whose private modules it uses.",
        "Import Keras from `tensorflow`, or install the `keras` that has TensorFlow's version number.",
        "it takes Keras from `tensorflow.keras`",
    ),
    KnownError(
        "a library is not installed",
        r"No module named \W*(tensorflow|tensorflow_probability|tensorboard|ray|gymnasium|tree)(?![\w.])",
        "This interpreter lacks it. RLlib installs neither TensorFlow nor TensorFlow Probability by itself.",
        "Install it; `tfshim doctor` shows what this interpreter has.",
    ),
    KnownError(
        "URI has empty scheme",
        r"URI has empty scheme",
        "From Ray 2.7 on, Tune hands its folders to pyarrow, which takes no relative path.",
        "Pass the storage path, or the checkpoint's, through `os.path.abspath`.",
    ),
    KnownError(
        "an eager policy has no session",
        r"Policy\w*\W* object has no attribute \W*(_?sess|get_session|get_placeholder|_loss_inputs)\b",
        "Sessions and placeholders belong to RLlib's graph policies.",
        "Call the policy's model, and take `.numpy()` of what it gives.",
        "it replaces the uses of the session",
    ),
)
