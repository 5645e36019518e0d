"""PPO on CartPole, written for Ray 0.8.5, where graph mode was the default."""
import ray
from ray.rllib.agents import ppo

ray.init(num_cpus=2, include_webui=False)
config = ppo.DEFAULT_CONFIG.copy()
config["num_workers"] = 0
config["sample_batch_size"] = 100
config["train_batch_size"] = 400
config["num_sgd_iter"] = 2
trainer = ppo.PPOTrainer(config=config, env="CartPole-v0")
print(trainer.train()["episode_reward_mean"])
