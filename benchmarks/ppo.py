"""How fast PPO samples and learns in graph mode, migrated, and migrated without tracing, on one stack.

python benchmarks/ppo.py [--iterations N]
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support import RAY_OF, migrate, run

STACK = "tf215-ray29"
STEPS = 1000
LEGACY = f"""
import json
import sys
import time

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.utils.framework import try_import_tf

tf1, tf, _ = try_import_tf()


class Net(TFModelV2):
    def forward(self, input_dict, state, seq_lens):
        x = input_dict["obs"]
        with tf1.variable_scope("net", reuse=tf1.AUTO_REUSE) as scope:
            for number in range(2):
                x = tf1.layers.dense(x, 64, tf.nn.tanh, name="hidden%d" % number)
            logits = tf1.layers.dense(x, self.num_outputs, name="logits")
            self.value = tf1.layers.dense(x, 1, name="value")
        if not self.var_list:
            self.register_variables(scope.trainable_variables())
        return logits, state

    def value_function(self):
        return tf.reshape(self.value, [-1])


ray.init(num_cpus=2, include_dashboard=False, object_store_memory=200 * 1024**2)
config = PPOConfig().environment("CartPole-v1").framework("tf").rollouts(num_rollout_workers=0)
config = config.training(train_batch_size={STEPS}, sgd_minibatch_size=125, num_sgd_iter=10)
config = config.training(model={{"custom_model": Net}}).debugging(seed=0)
algorithm = config.build()
worker = algorithm.workers.local_worker()
sample, sampling = worker.sample, []


def timed_sample():
    start = time.process_time()
    batch = sample()
    sampling[-1] += time.process_time() - start
    return batch


worker.sample = timed_sample
learning, traces = [], []
for _ in range(1 + int(sys.argv[1])):
    sampling.append(0.0)
    start = time.process_time()
    algorithm.train()
    learning.append(time.process_time() - start - sampling[-1])
    traces.append(getattr(algorithm.get_policy(), "_re_trace_counter", 0))
ray.shutdown()
best = {{"sample": min(sampling[1:]), "learn": min(learning[1:])}}
print(json.dumps(dict(best, retraces=traces[-1] - traces[0])))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--iterations", type=int, default=3, help="timed iterations, after one that is not")
    arguments = parser.parse_args()
    migrated = migrate(LEGACY, ray=RAY_OF[STACK]).text
    assert "eager_tracing=True" in migrated
    programs = {
        "graph mode": LEGACY,
        "migrated": migrated,
        "migrated, untraced": migrated.replace("eager_tracing=True", "eager_tracing=False"),
    }
    print("| Program | Sampling | Learning | Both | Retraces |\n|---|--:|--:|--:|--:|")
    for name, program in programs.items():
        got = run(STACK, program, arguments.iterations, ray=True, timeout=3000).json
        rates = [STEPS / seconds for seconds in (got["sample"], got["learn"], got["sample"] + got["learn"])]
        retraces = got["retraces"] if name == "migrated" else ""
        print(f"| {name} | {' | '.join(f'{rate:,.0f}' for rate in rates)} | {retraces} |", flush=True)


if __name__ == "__main__":
    main()
