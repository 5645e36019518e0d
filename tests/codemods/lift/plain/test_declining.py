"""Programs that the plain form would get wrong, and so has to leave alone."""

import textwrap
from pathlib import Path

import pytest

from codemods.engine import Options, Project
from codemods.lift.plain.model import Decline
from codemods.lift.plain.stages import lifted

START = """\
import numpy as np
import tensorflow.compat.v1 as tf

x = tf.placeholder(tf.float32, [None])
w = tf.Variable(1.0)
"""
RUN = """
sess = tf.Session()
sess.run(tf.global_variables_initializer())
print(sess.run(y, {x: [1]}))
"""
AGENT = """\
import tensorflow.compat.v1 as tf

class Agent:
    def __init__(self, name="agent"):
        self.x = tf.placeholder(tf.float32, [None, 1])
        with tf.variable_scope(%s):
            self.y = tf.layers.dense(self.x, 1)
        %s
        self.sess = tf.Session()
        self.sess.run(tf.global_variables_initializer())

    def act(self):
        return self.sess.run(self.y, {self.x: [[1]]})
"""
FIXED = AGENT % ("'agent'", "")
FILTERING = AGENT % ("name", "own = tf.trainable_variables(name)")

SCRIPTS = {
    "hessians": "y = tf.hessians(w * w * x, w)",
    "tensors as keys": "y = tf.case({x[0] > 0: lambda: x}, lambda: -x)",
    "would not watch": "y = x * tf.Variable(1.0, False, collections=['variables', 'trainable_variables'])",
    "double precision": "y = tf.train.AdamOptimizer(tf.cast(x[0], tf.float64)).minimize(w * w)",
    "see what another has assigned": """
        step = tf.Variable(0, trainable=False)
        u = tf.Variable(1.0)
        rate = tf.train.exponential_decay(0.1, step, 1, 0.5)
        actor = tf.train.GradientDescentOptimizer(rate).minimize(w * x, global_step=step)
        critic = tf.train.GradientDescentOptimizer(rate).minimize(u * x)
        y = [actor, critic]
    """,
    "gain may change": "gain = 2\ny = gain * x\ngain = 3\nz = gain * x",
    "table may change": "table = np.ones(1)\nview = table\ny = table * x\nview[0] = 5\nz = y + 1",
    "scale may change": """
        scale = 1
        def grow():
            global scale
            scale += 1
        y = scale * x
        grow()
        z = y + 1""",
    "counter may change": """
        class Counter:
            n = 1
            def next(self):
                self.n += 1
                return self.n
        counter = Counter()
        y = x * counter.n
        y = y + counter.next()""",
    "start may change": """
        start = np.ones((1, 1))
        y = tf.layers.dense(x[None], 1, kernel_initializer=tf.constant_initializer(start))
        start *= 3
        y = y + 1""",
    "leak may change": """
        leak = 0.1
        y = tf.layers.dense(x[None], 1, lambda t: tf.maximum(t, leak * t))
        leak = 0.5
        y = y + 1""",
    "slope may change": """
        slope = 0.1
        def leaky(t):
            return tf.maximum(t, slope * t)
        y = tf.layers.dense(x[None], 1, leaky)
        slope = 0.5
        y = y + 1""",
    "initializer is a function of the program's": """
        def normal(shape, **_):
            return np.random.normal(size=shape)
        y = tf.layers.dense(x[None], 1, kernel_initializer=normal)""",
    "iterated only once": "pairs = zip([1.0], [2.0])\ny = tf.add_n([x * p * q for p, q in pairs])",
    "no weights until": "layer = tf.keras.layers.Dense(1)\nown = layer.weights\ny = layer(x[None])",
    "threads may give an optimizer different rates": """
        import threading
        y = tf.train.AdamOptimizer(x[0]).minimize(w * w)""",
    "Keras has a session of its own": "y = x * w\ntf.keras.backend.get_session().run(w)",
    "kind of statement is not followed": """
        import contextlib
        y = x
        with contextlib.suppress(KeyError):
            y = y * {}["missing"]""",
    "which variables an object has": """
        class Net:
            def __init__(self, trains):
                if not trains:
                    return
                self.v = tf.Variable(1.0)
        net = Net(False)
        y = x * w""",
    "also computed in runs": "noise = tf.random_normal([])\nv = tf.Variable(noise)\ny = x + noise",
    "starts from another": """
        tf.layers.dense(x[None], 1)
        y = x * tf.Variable(tf.trainable_variables()[1])""",
    "depends on the running program": "for _ in range(np.size(1)):\n    x = x * tf.Variable(1.0)\ny = x",
    "one of several effects": "y = [v.assign_add(1.0) for v in tf.global_variables()][0]",
    "inside control flow": "y = tf.cond(x[0] > 0, lambda: w.assign(2.0), lambda: w.read_value())",
    "not trainable": """
        frozen = tf.Variable(1.0, trainable=False)
        y = tf.train.AdamOptimizer().minimize(x * frozen, var_list=[frozen])""",
    "slots are fetched": "step = tf.train.AdamOptimizer().minimize(x * w)\ny = tf.global_variables()",
    "names are not known": """
        y = [tf.train.AdamOptimizer().minimize(x * w), tf.train.AdamOptimizer().minimize(w * w)]
        saver = tf.train.Saver()""",
    "reused with other settings": """
        a = tf.layers.dense(x[None], 1, tf.tanh, name="d")
        y = tf.layers.dense(x[None], 1, name="d", reuse=True)""",
    "handed to code that is not followed": "import sonnet\ny = sonnet.mlp(x)",
    "compared by identity": "y = x if x == w else w",
    "looked up while the program runs": "y = x * w\nprint(globals()['y'])",
}
ENDINGS = {
    "after they may have changed": "sess.run(tf.global_variables_initializer())",
    "second session": "other = tf.Session()\nprint(other.run(y, {x: [1]}))",
    "other than a placeholder is fed": "print(sess.run(y + 1, {y: [1]}))",
    "is not fed": "print(sess.run(y))",
    "one seeded op": "noise = tf.random_normal([], seed=1)\nprint(sess.run(noise), sess.run(noise + w))",
    "what is fed depends": "feed = {}\nfor _ in range(2):\n    sess.run(w + 1, feed)\n    feed[x] = [1]",
    "may or may not be": "for _ in range(2):\n    y = sess.run(y, {x: [1]})",
    "i may change": "for i in range(2):\n    print(sess.run(y * i, {x: [1]}))",
    "i changes between runs": "print([sess.run(y * i, {x: [1]}) for i in range(2)])",
}
PROJECTS = {
    "made more than once": {"agent.py": FIXED, "use.py": "from agent import Agent\n[Agent() for _ in 'ab']"},
    "may use `y`": {"agent.py": FIXED, "use.py": "from agent import Agent\nprint(Agent().y)"},
    "may use `sess`": {"agent.py": FIXED, "use.py": "import agent\nagent.Agent().sess.close()"},
    "shares the graph": {"agent.py": FIXED, "use.py": "import agent, tensorflow as tf\ntf.constant(1)"},
    "has a subclass": {
        "agent.py": AGENT % ("name", ""),
        "use.py": "import agent\nclass Mine(agent.Agent): pass",
    },
    "may be made more": {"agent.py": FILTERING + "Agent('net_10')\nAgent('net_1')\n"},
    "another module uses w": {"agent.py": START + "y = x * w" + RUN, "use.py": "from agent import w"},
}


def lift(files):
    project = Project(Path("/project"), Options())
    modules = [project.add(project.root / name, text + "\n") for name, text in files.items()]
    return lifted(modules[0])


@pytest.mark.parametrize(
    "files",
    [
        {"script.py": START + "y = x * w" + RUN},
        {
            "agent.py": FIXED,
            "use.py": "from agent import Agent\nAgent().act()",
            "too.py": "import agent\nagent.Agent()",
        },
        {"agent.py": FILTERING + "Agent('left')\nAgent('right')\n"},
    ],
)
def test_the_programs_that_the_others_differ_from_are_lifted(files):
    assert lift(files).form == "plain"


@pytest.mark.parametrize("reason", SCRIPTS)
def test_building_code(reason):
    with pytest.raises(Decline, match=reason):
        lift({"script.py": START + textwrap.dedent(SCRIPTS[reason]) + RUN})


@pytest.mark.parametrize("reason", ENDINGS)
def test_running_code(reason):
    with pytest.raises(Decline, match=reason):
        lift({"script.py": START + "y = x * w" + RUN + ENDINGS[reason]})


@pytest.mark.parametrize("reason", PROJECTS)
def test_other_users(reason):
    with pytest.raises(Decline, match=reason):
        lift(PROJECTS[reason])
