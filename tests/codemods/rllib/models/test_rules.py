"""Which form a model gets, and what is refused. The numbers are checked in test_same_numbers.py."""

import textwrap

import pytest

from codemods.engine import Level
from tests.support import migrate

HEAD = """\
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension

"""


def model(init="pass", forward="pass", more="", before=""):
    def block(code):
        return textwrap.indent(textwrap.dedent(code).strip("\n"), " " * 8)

    return (
        f"{HEAD}{before}\nclass Net(TFModelV2):\n"
        f"    def __init__(self, *args):\n        super().__init__(*args)\n{block(init)}\n\n"
        f"    def forward(self, input_dict, state, seq_lens):\n"
        f"        x = input_dict['obs']\n{block(forward)}\n"
        f"        return x, state\n\n{textwrap.indent(textwrap.dedent(more), ' ' * 4)}"
    )


def levels(result, code):
    return [finding.level for finding in result.findings if finding.code == code]


def in_scope(*lines):
    return "with tf.variable_scope('net', reuse=tf.AUTO_REUSE):\n" + "".join(
        f"    {line}\n" for line in lines
    )


@pytest.mark.parametrize(
    ("forward", "is_plain"),
    [
        (in_scope("x = tf.layers.dense(x, self.num_outputs, name='out')"), True),
        (in_scope("x = tf.layers.dense(x, x.shape[1], name='out')"), False),
        (in_scope("x = tf.layers.dense(x, 2, name='out', kernel_initializer=None)"), False),
        (in_scope("x = tf.layers.dense(tf.layers.dense(x, 4, name='tied'), 4, name='tied')"), False),
        (in_scope("for _ in range(2): x = tf.layers.dense(x, 4, name='tied')"), False),
        (in_scope("x = tf.layers.dense(x, 2)"), False),
    ],
)
def test_layers_move_to_the_constructor_only_when_they_can_be_listed(forward, is_plain):
    result = migrate(model(forward=forward))
    assert not result.left
    assert ("keras.layers.Dense(" in result.text, "@scoped" in result.text) == (is_plain, not is_plain)


def test_a_target_network_keeps_sharing_a_reused_scope():
    code = model(forward=in_scope("x = tf.layers.dense(x, 2, name='out')")) + "\nALGORITHM = 'DQN'\n"
    assert "@scoped" in migrate(code).text


@pytest.mark.parametrize(
    ("parts", "code"),
    [
        ({"forward": "x = x * tf.placeholder_with_default(1.0, ())"}, "RM130"),
        ({"forward": "x = tf.layers.dense(x, 2)"}, "RM130"),
        ({"forward": in_scope("x = tf.layers.batch_normalization(x, renorm=True)")}, "RM130"),
        ({"init": "self.w = tf.Variable(1.0)", "forward": "x += sum(tf.trainable_variables())"}, "RM130"),
        ({"init": "self.rate = tf.placeholder(tf.float32, ())", "forward": "x *= self.rate"}, "RM130"),
        ({"init": "self.n = tf.Variable(0.0)", "forward": "self.count = self.n.assign_add(1.0)"}, "RM120"),
        ({"forward": "self.op = step(x)", "more": "def update_ops(self):\n    return [self.op]\n"}, "RM120"),
        ({"forward": "x = tf.keras.layers.Dense(2)(x)"}, "RM150"),
        ({"init": "self.noise = tf.random.normal([2])", "forward": "x += self.noise"}, "RM151"),
        ({"init": "self.w = tf.Variable(1.0)\nself.reset = self.w.assign(0.0)"}, "RM151"),
        ({"init": "obs = tf.keras.Input((2,))\ndraw = tf.distributions.Categorical(obs).sample()"}, "RM151"),
        ({"init": "w = tf.Variable(1.0)\nself.scale = tf.exp(w)"}, "RM151"),
    ],
)
def test_what_only_a_graph_can_do_stays_in_graph_mode(parts, code):
    result = migrate(model(**parts))
    assert Level.GRAPH in levels(result, code)
    assert "@scoped" not in result.text


@pytest.mark.parametrize(
    "parts",
    [
        {"forward": "x = tf.keras.layers.Flatten()(x)"},
        {
            "init": "self.head = None",
            "forward": "if self.head is None:\n    self.head = tf.keras.layers.Dense(2)",
        },
        {"init": "net = tf.keras.Sequential()\nself.first = net.weights[0]\nself.all = net.weights + []"},
        {"init": "self.w = tf.Variable([1.0])\nself.size = 2 * self.w.shape[0]"},
        {"init": "self.w = tf.Variable(1.0)\nobs = tf.keras.Input((2,))\nout = obs * self.w"},
    ],
)
def test_look_alikes_are_not_refused(parts):
    assert not migrate(model(**parts)).left


NET = "self.net = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(2,))])\n"


@pytest.mark.parametrize(
    ("init", "stays"),
    [
        (NET + "self.register_variables(self.net.variables)", False),
        (NET + "self.b = tf.Variable(0.0)\nself.register_variables(self.net.variables + [self.b])", False),
        (NET + "self.register_variables(self.net.variables[:1])", True),
        ("self.register_variables(SHARED.variables)", True),
        (
            NET
            + "self.first = self.net.layers[0]\nself.first(0)\nself.register_variables(self.net.variables)",
            True,
        ),
    ],
)
def test_registration_goes_only_where_rllib_finds_the_same_variables(init, stays):
    text = migrate(model(init, before="SHARED = tf.keras.layers.Dense(2)\n")).text
    assert ("register_variables" in text, "(RegisteredVariables, TFModelV2)" in text) == (stays, stays)


def test_named_variables_stay_registered_in_graph_mode():
    forward = """
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE) as scope:
            x = tf.layers.dense(x * tf.placeholder_with_default(1.0, ()), 2)
        self.register_variables(scope.trainable_variables())
    """
    text = migrate(model(forward=forward)).text
    assert "self.register_variables(scope" in text and "RegisteredVariables" in text


@pytest.mark.parametrize(("from_ray", "level"), [("1.13", Level.NOTE), ("2.9", Level.FIX)])
def test_weights_that_rllib_misses_are_trained_only_if_they_were(from_ray, level):
    code = model(forward="x = SHARED(x)", before="SHARED = tf.keras.layers.Dense(2)\n")
    assert levels(migrate(code, from_ray=from_ray), "RM161") == [level]


def test_sequence_lengths_survive_both_stages():
    first = migrate(model(forward="x = add_time_dimension(x, seq_lens)"), ray="1.13")
    assert "add_time_dimension(x, max_seq_len=tf.shape(x)[0] // tf.shape(seq_lens)[0])" in first.text
    assert "add_time_dimension(x, seq_lens=seq_lens)" in migrate(first, ray="2.9").text


def test_a_helper_in_another_file_is_converted_with_its_model():
    helper = "import tensorflow as tf\n\ndef head(x):\n    return tf.layers.dense(x, 2, name='head')\n"
    code = model(forward=in_scope("x = head(x)"), before="from parts import head\n")
    result = migrate({"legacy.py": code, "parts.py": helper})
    assert not result.left and "@scoped" in result.text
    assert "from tfshim.eager import layers" in result.files["parts.py"]


@pytest.mark.parametrize(
    ("test", "stored", "is_kept"),
    [
        ("self.head is None", "self.head", True),
        ("not hasattr(self, 'head')", "self.head", True),
        ("'a' not in self.heads", "self.heads['a']", True),
        ("self.model_config['free_log_std']", "self.head", False),
    ],
)
def test_a_layer_in_forward_is_kept_only_if_its_condition_asks_for_it(test, stored, is_kept):
    result = migrate(model(forward=f"if {test}:\n    {stored} = tf.keras.layers.Dense(2)\nx = {stored}(x)"))
    assert levels(result, "RM150") == ([] if is_kept else [Level.GRAPH])


@pytest.mark.parametrize(
    ("forward", "is_property"), [("x = x + self.out", True), ("self.out = self.net(x)", False)]
)
def test_a_layers_output_from_the_constructor_follows_the_layer_if_it_is_read(forward, is_property):
    init = "self.net = tf.keras.layers.Dense(2)\nself.out = self.net(tf.zeros([1, 4]))"
    result = migrate(model(init, forward))
    assert not result.left and ("def out(self):" in result.text) == is_property


@pytest.mark.parametrize(("steps", "is_known"), [("len(x) // len(seq_lens)", True), ("20", False)])
def test_a_pytorch_model_adds_its_time_dimension_by_seq_lens(steps, is_known):
    result = migrate(model(forward=f"x = add_time_dimension(x, max_seq_len={steps}, framework='torch')"))
    assert ("seq_lens=seq_lens" in result.text, not result.left) == (is_known, is_known)
