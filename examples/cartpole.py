"""PPO on CartPole, written for Ray 0.8.5: a model with variable scopes, read through the policy's session."""
import ray
import tensorflow as tf
from ray.rllib.agents import ppo
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class Net(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            self.temperature = tf.get_variable("temperature", initializer=1.0)
        self.registered = False

    def forward(self, input_dict, state, seq_lens):
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE) as scope:
            hidden = tf.layers.dense(input_dict["obs"], 16, tf.nn.tanh, name="hidden")
            logits = tf.layers.dense(hidden, self.num_outputs, name="logits")
            self.value = tf.layers.dense(hidden, 1, name="value")
        if not self.registered:
            self.register_variables(tf.trainable_variables(scope.name))
            self.registered = True
        return logits / self.temperature, state

    def value_function(self):
        return tf.reshape(self.value, [-1])


ray.init(num_cpus=2, include_webui=False)
ModelCatalog.register_custom_model("net", Net)
config = {
    "model": {"custom_model": "net"},
    "num_workers": 0,
    "sample_batch_size": 100,
    "train_batch_size": 400,
    "num_sgd_iter": 2,
}
trainer = ppo.PPOTrainer(config=config, env="CartPole-v0")
print("reward", trainer.train()["episode_reward_mean"])
policy = trainer.get_policy()
print("temperature", policy.get_session().run(policy.model.temperature))
