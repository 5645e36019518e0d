"""Generates TF1 programs from a seed. Each prints what several steps of training and inference gave.

Starting values come from one NumPy generator, so a lift that draws them twice or in another order shows.
"""

import random
import re
import textwrap

PRELUDE = """\
import os
import tempfile

import numpy as np
import tensorflow as tf

from probe import report

rng = np.random.RandomState({seed})
GAIN = {gain}


def start(*shape):
    return tf.constant_initializer(rng.normal(0, 0.5, shape))


def batch(size):
    return rng.normal(size=(size, 3)), rng.normal(size=(size, 2))

"""
OPTIMIZERS = (
    "GradientDescentOptimizer({})",
    "MomentumOptimizer({}, 0.9)",
    "MomentumOptimizer({}, momentum=0.5, use_nesterov=True)",
    "AdamOptimizer({})",
    "RMSPropOptimizer({})",
    "AdagradOptimizer({})",
    "AdadeltaOptimizer({}, epsilon=0.1)",
    "FtrlOptimizer({})",
)
LAYOUTS = (
    "script",
    "function",
    "closure",
    "class",
    "method",
    "outside",
    "two_agents",
    "subclass",
    "own_graph",
    "returned",
)
NETWORKS = ("inline", "inline", "helper", "helper", "helper", "loop", "passed")


def block(header, lines):
    return [header, *(f"    {line}" for line in lines)]


class Generator:
    """In the lines that it makes, `@name` is a tensor that both the building and the running code know."""

    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.others = {}
        self.layout = LAYOUTS[seed % len(LAYOUTS)]
        self.network = self.pick(*NETWORKS)
        self.has_target = self.chance(0.5) and self.layout != "two_agents"
        self.reuse = self.pick(None, "True", "tf.AUTO_REUSE") if self.network != "inline" else None
        self.normalizes = self.chance(0.3) and self.network != "loop" and not (self.reuse or self.has_target)
        self.regularizes = self.chance(0.3) and self.layout != "two_agents"
        self.counts = self.chance(0.5)
        self.saves = self.chance(0.4) and self.layout != "two_agents"
        self.feeds_rate = self.chance(0.2)
        self.averages = self.chance(0.2) and self.layout != "two_agents"
        self.helpers = []

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def layer(self, number, inputs, outputs, activation):
        kinds = ["dense", "named", "slim", "get_variable"] + ["variable"] * (not self.reuse)
        kind = self.pick(*kinds)
        penalty = "tf.keras.regularizers.l2(0.05)" if self.regularizes and self.chance(0.7) else None
        if kind in ("dense", "named"):
            options = [f"activation={activation}"] * bool(activation) + [
                f"kernel_initializer=start({inputs}, {outputs})"
            ]
            options += [f"name='fc{number}'"] * (kind == "named") + [f"kernel_regularizer={penalty}"] * bool(
                penalty
            )
            return [f"h = tf.layers.dense(h, {outputs}, {', '.join(options)})  # layer {number}"]
        if kind == "slim":
            options = [f"activation_fn={activation}", f"weights_initializer=start({inputs}, {outputs})"]
            options += ["weights_regularizer=tf.contrib.layers.l2_regularizer(0.05)"] * bool(penalty)
            return [f"h = tf.contrib.layers.fully_connected(h, {outputs}, {', '.join(options)})"]
        if kind == "variable":
            name = self.pick("", ", name='w'")
            lines = [
                f"w = tf.Variable(rng.normal(0, 0.5, ({inputs}, {outputs})), dtype=tf.float32{name})",
                f"b = tf.Variable(tf.zeros([{outputs}]) + 0.1)",
            ]
        else:
            shape = f"{inputs}, {outputs}"
            regularizer = f", regularizer={penalty}" if penalty else ""
            lines = [
                f"w = tf.get_variable('w', [{shape}], initializer=start({shape}){regularizer})",
                f"b = tf.get_variable('b', [{outputs}], initializer=tf.zeros_initializer())",
            ]
        lines.append(f"h = {activation or ''}(tf.matmul(h, w) + b)")
        return block(f"with tf.variable_scope('layer{number}'):", lines)

    def layers(self):
        sizes = [3, *(self.random.randint(2, 5) for _ in range(self.random.randint(1, 2)))]
        if self.network == "loop":
            step = "h = tf.layers.dense(h, size, tf.tanh, kernel_initializer=start(fan_in, size))"
            lines = block(f"for fan_in, size in zip({sizes}, {sizes[1:]}):", [step])
        else:
            lines = []
            for number in range(len(sizes) - 1):
                lines += self.layer(
                    number, sizes[number], sizes[number + 1], self.pick("tf.tanh", "tf.nn.elu")
                )
        if self.normalizes:
            lines.append("h = tf.layers.batch_normalization(h, momentum=0.7, training=training)")
        if self.chance(0.3):
            lines += block("if GAIN > 1:", ["h = h * GAIN"]) + block("else:", ["h += GAIN"])
        return lines + self.layer(9, sizes[-1], 2, None)

    def networks(self):
        layers, scope = self.layers(), "name" if self.layout == "two_agents" else "'online'"
        if self.network == "inline":
            body = ["h = @x", *(re.sub(r"=training\b", "=@training", line) for line in layers)]
            lines = block(f"with tf.variable_scope({scope}):", [*body, "@out = h"])
            if self.has_target:
                lines += block("with tf.variable_scope('target'):", [*body, "slow = h"])
            return lines
        body = block("with tf.variable_scope(scope, reuse=reuse):", [*layers, "return h"])
        self.helpers += [*block("def network(h, scope, training=False, reuse=None):", body), "", ""]
        call = "network("
        if self.network == "passed":
            self.helpers += [
                *block("def apply(build, *args, **kwargs):", ["return build(*args, **kwargs)"]),
                "",
                "",
            ]
            call = "apply(network, "
        lines = [f"@out = {call}@x, {scope}{', @training' * self.normalizes})"]
        if self.reuse:
            lines.append(f"@out = @out - 0.5 * {call}-@x, {scope}, reuse={self.reuse})")
        return lines + [f"slow = {call}@x, 'target')"] * self.has_target

    def training(self):
        scope = "name" if self.layout == "two_agents" else "'online'"
        goal = "@y + 0.5 * tf.stop_gradient(slow)" if self.has_target else "@y"
        lines = [
            "# What is minimized.",
            self.pick(
                f"@loss = tf.reduce_mean(tf.square(@out - ({goal})))",
                f"@loss = tf.losses.huber_loss({goal}, @out)",
                f"@loss = tf.reduce_sum(tf.squared_difference(@out, {goal}), reduction_indices=1)[0]",
            ),
        ]
        lines += ["@loss += tf.losses.get_regularization_loss()"] * self.regularizes
        lines += ["@loss = @loss * @weight"]
        rate, counter = "rate", ""
        if self.counts:
            shared = self.chance(0.5) and self.layout != "two_agents"
            lines.append(
                "@step = "
                + ("tf.train.get_or_create_global_step()" if shared else "tf.Variable(0, trainable=False)")
            )
            rate, counter = (
                self.pick("rate", "tf.train.exponential_decay(rate, @step, 2, 0.5)"),
                ", global_step=@step",
            )
        if self.feeds_rate:
            rate = f"@pace * {rate}"
        lines.append(f"optimizer = tf.train.{self.pick(*OPTIMIZERS).format(rate)}")
        listed = self.pick(
            f"tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope={scope})",
            f"[v for v in tf.trainable_variables() if v.name.startswith({scope})]",
        )
        update = self.pick(
            [f"@train = optimizer.minimize(@loss{counter})"],
            [f"@train = optimizer.minimize(@loss, var_list={listed}[1:]{counter})"],
            [
                f"pairs = optimizer.compute_gradients(@loss, {listed})",
                "pairs = [(tf.clip_by_value(g, -0.3, 0.3), v) for g, v in pairs]",
                f"@train = optimizer.apply_gradients(pairs{counter})",
            ],
            [
                "clipped = []",
                f"for gradient, variable in optimizer.compute_gradients(@loss, {listed}):",
                "    clipped.append((tf.clip_by_norm(gradient, 0.2), variable))",
                f"@train = optimizer.apply_gradients(clipped{counter})",
            ],
            [
                f"own = tf.trainable_variables({scope})",
                "grads, _ = tf.clip_by_global_norm(tf.gradients(@loss, own), 0.5)",
                f"@train = optimizer.apply_gradients(zip(grads, own){counter})",
            ],
        )
        if self.normalizes and self.chance(0.8):
            updates = f"tf.get_collection(tf.GraphKeys.UPDATE_OPS, {scope})"
            update = block(f"with tf.control_dependencies({updates}):", update)
        elif self.chance(0.2):
            update = (
                block(f"with tf.{self.pick('name', 'variable')}_scope('train'):", update)
                if self.layout != "two_agents"
                else update
            )
        return lines + update

    def building(self):
        lines = [
            "@x = tf.placeholder(tf.float32, [None, 3], name='x')",
            "@y = tf.placeholder(tf.float32, shape=(None, 2))",
            "@weight = tf.placeholder_with_default(1.0, [])",
        ]
        lines += ["@training = tf.placeholder_with_default(False, ())"] * self.normalizes
        lines += ["@pace = tf.placeholder_with_default(1.0, [])"] * self.feeds_rate
        lines += self.networks() + self.training()
        if self.averages:
            lines += [
                "smooth = tf.train.ExponentialMovingAverage(0.6)",
                "@smoothen = smooth.apply(tf.trainable_variables('online'))",
                "@smoothed = smooth.average(tf.trainable_variables('online')[0])",
            ]
        lines.append("@slope = tf.gradients(@out, @x)[0]")
        if self.has_target:
            lines += [f"{name} = tf.trainable_variables('{name}')" for name in ("online", "target")]
            lines += self.pick(
                ["@sync = [tf.assign(t, o) for t, o in zip(target, online)]"],
                ["@sync = tf.group(*[t.assign(0.7 * t + 0.3 * o) for t, o in zip(target, online)])"],
                [
                    "@sync = []",
                    "for t, o in zip(target, online):",
                    "    @sync.append(t.assign_sub(0.5 * (t - o)))",
                ],
            )
        lines += ["@params = tf.trainable_variables()"] * (self.layout != "two_agents")
        return lines + ["@saver = tf.train.Saver()"] * self.saves

    def step(self):
        fed = (
            ["@x: inputs", "@y: goals"]
            + ["@training: True"] * self.normalizes
            + ["@weight: 0.5"] * self.chance(0.4)
            + ["@pace: 1 / (1 + turn)"] * self.feeds_rate
        )
        self.random.shuffle(fed)
        written = "{" + ", ".join(fed) + "}"
        keys, values = zip(*(entry.split(": ") for entry in fed), strict=True)
        setup, feed = self.pick(
            *[([], written), ([], f"feed_dict={written}"), ([f"feed = {written}"], "feed")] * 3,
            (["feed = {" + ", ".join(fed[1:]) + "}", f"feed[{keys[0]}] = {values[0]}"], "feed"),
            ([], f"dict(zip([{', '.join(keys)}], [{', '.join(values)}]))"),
        )
        lines = ["inputs, goals = batch(4 + turn)", *setup]
        together = [
            [f"_, seen = @sess.run([@train, @loss], {feed})"],
            [f"seen = @sess.run((@loss, @train), {feed})[0]"],
            [
                f"seen = @sess.run({{'a': [@out, @train], 'b': @loss}}, {feed})",
                "seen = [seen['a'], seen['b']]",
            ],
        ]
        apart = [f"@sess.run(@train, {feed})", f"seen = @loss.eval({feed}, session=@sess)"]
        # In a session nothing orders a penalty before the update of the weights that it reads.
        lines += apart if self.regularizes else self.pick(apart, *together)
        lines += block("if turn % 2:", ["@sess.run(@sync)"]) * self.has_target
        lines += ["@sess.run(@smoothen)"] * self.averages
        lines += block("if turn == 2:", ["@saver.save(@sess, PATH)"]) * self.saves
        return [*lines, "results.append(seen)"]

    def finish(self):
        lines = ["inputs, goals = batch(3)", "results.append(@sess.run(@loss, {@x: inputs, @y: goals}))"]
        lines += ["@saver.restore(@sess, PATH)"] * self.saves
        lines += ["results.append(@sess.run([@out, @slope], {@x: inputs}))"]
        lines += ["results.append(@sess.run(tf.argmax(@out, 1), {@x: inputs}))"] * self.chance(0.3)
        lines += [
            "results.append(@sess.run(@loss, {@x: inputs, @out: inputs[:, :2], @y: goals}))"
        ] * self.chance(0.08)
        lines += ["results.append(@sess.run(@smoothed))"] * self.averages
        if self.layout != "two_agents":
            lines += self.pick(
                [],
                ["results.append(@sess.run(@params))"],
                ["results.append([@sess.run(each) for each in @params])"],
            )
        return lines + ["results.append(@sess.run(@step))"] * self.counts

    def text(self):
        build, step, finish = self.building(), self.step(), self.finish()
        main = getattr(self, f"as_{self.layout}")(build, step, finish)
        lines = [
            "PATH = os.path.join(tempfile.mkdtemp(), 'model')",
            "results = []",
            "",
            "",
            *self.helpers,
            *main,
        ]
        return PRELUDE.format(seed=self.seed, gain=self.pick(0.5, 1.5)) + "\n" + "\n".join(lines) + "\n"

    def as_script(self, build, step, finish):
        report = f"report(results{', PATH' * self.saves})"
        loop = block("for turn in range(5):", ["rate = 7  # too late to matter", *step])
        running = ["sess.run(tf.global_variables_initializer())", *loop, *finish, report]
        return spelled(["rate = 0.05", *build, "", *block("with tf.Session() as sess:", running)], "")

    def as_function(self, build, step, finish):
        return [*block("def main():", self.as_script(build, step, finish)), "", "", "main()"]

    def as_closure(self, build, step, finish):
        opening = ["sess = tf.InteractiveSession()", "tf.global_variables_initializer().run()", ""]
        loop = block("for turn in range(5):", ["learn(turn)"])
        body = [*build, *opening, *block("def learn(turn):", step), "", *loop, *finish, self.reporting()]
        return [*block("def main(rate):", spelled(body, "")), "", "", "main(0.05)"]

    def reporting(self):
        return f"report(results{', PATH' * self.saves})"

    def agent(self, constructor, methods, parameters="rate"):
        body = [*block(f"def __init__(self, {parameters}):", constructor), *methods]
        return [*block("class Agent:", spelled(body, "self.")), "", ""]

    def methods(self, step, finish):
        return ["", *block("def learn(self, turn):", step), "", *block("def finish(self):", finish)]

    def as_class(self, build, step, finish, extra=()):
        opening = ["@sess = tf.Session()", "@sess.run(tf.global_variables_initializer())"]
        use = [
            "agent = Agent(0.05)",
            *block("for turn in range(5):", ["agent.learn(turn)"]),
            "agent.finish()",
        ]
        return [
            *self.agent([*build, *opening], [*extra, *self.methods(step, finish)]),
            *use,
            self.reporting(),
        ]

    def as_method(self, build, step, finish):
        return self.as_class(
            ["self._build(rate)"], step, finish, ["", *block("def _build(self, rate):", build)]
        )

    def as_outside(self, build, step, finish):
        running = [
            "sess.run(tf.global_variables_initializer())",
            *block("for turn in range(5):", step),
            *finish,
        ]
        running = [line.replace("@sess", "sess") for line in (*running, self.reporting())]
        return [
            *self.agent(build, []),
            "agent = Agent(0.05)",
            *block("with tf.Session() as sess:", spelled(running, "agent.")),
        ]

    def as_subclass(self, build, step, finish):
        """The base class, in a module of its own, opens the session and calls the building code."""
        opening = [
            "self.build(rate)",
            "self.sess = tf.Session()",
            "self.sess.run(tf.global_variables_initializer())",
        ]
        if self.layout == "own_graph":
            opening = ["self.graph = tf.Graph()", *block("with self.graph.as_default():", opening)]
        base = block("class Base(object):", block("def __init__(self, rate):", opening))
        self.others["base.py"] = "\n".join(["import tensorflow as tf", "", "", *base, ""])
        body = [*block("def build(self, rate):", build), *self.methods(step, finish)]
        use = [
            "agent = Agent(0.05)",
            *block("for turn in range(5):", ["agent.learn(turn)"]),
            "agent.finish()",
        ]
        report = [self.reporting()]
        if self.layout == "own_graph":
            report = block("with agent.graph.as_default():", report)
        return ["from base import Base", *block("class Agent(Base):", spelled(body, "self.")), *use, *report]

    as_own_graph = as_subclass

    def as_returned(self, build, step, finish):
        """One function builds and returns the tensors, and another takes them and runs."""
        made = set(re.findall(r"@(\w+)", "\n".join(build)))
        names = ", ".join(sorted(made & set(re.findall(r"@(\w+)", "\n".join([*step, *finish])))))
        running = [*block("for turn in range(5):", step), *finish]
        lines = [
            *block("def build_graph(rate):", [*build, f"return {names}"]),
            *block(f"def run_graph(sess, {names}):", running),
            f"{names} = build_graph(0.05)",
            *block(
                "with tf.Session() as sess:",
                ["sess.run(tf.global_variables_initializer())", f"run_graph(sess, {names})"],
            ),
        ]
        return [*spelled(lines, ""), self.reporting()]

    def as_two_agents(self, build, step, finish):
        use = """\
            sess = tf.Session()
            agents = [Agent(sess, 'left', 0.05), Agent(sess, 'right', 0.02)]
            sess.run(tf.global_variables_initializer())
            for turn in range(6):
                agents[turn % 2].learn(turn)
            for agent in agents:
                agent.finish()
            report(results)"""
        agent = self.agent(["@sess = sess", *build], self.methods(step, finish), "sess, name, rate")
        return [*agent, *textwrap.dedent(use).split("\n")]


def spelled(lines, prefix):
    return [line.replace("@", prefix) for line in lines]


def program(seed):
    """Its files, by name."""
    generator = Generator(seed)
    return {"legacy.py": generator.text(), **generator.others}
