"""An eager policy as a SavedModel, with the serving signature that a graph policy's had."""

from typing import Any, Dict

import tensorflow as tf

__all__ = ["export_policy"]

# The signature's key for each column of the model's input.
_PREVIOUS = {"prev_action": "prev_actions", "prev_reward": "prev_rewards"}


def export_policy(policy: Any, export_dir: Any) -> None:
    """Write ``serving_default``: ``observations`` in; ``actions_0``, ``action_dist_inputs`` and more out.

    The actions are drawn from the policy's distribution, or are the best ones if it does not explore. It
    takes ``prev_action`` and ``prev_reward`` only if the model reads them. A recurrent model also
    takes ``state_in_0``... and ``seq_lens``, and gives ``state_out_0``...
    """
    model = policy.model
    if getattr(policy, "dist_class", None) is None or hasattr(policy, "target_model"):
        raise ValueError(
            "{} does not act on its model's output alone: save policy.model's layers yourself".format(
                type(policy).__name__
            )
        )
    states = ["state_in_{}".format(number) for number in range(len(policy.get_initial_state()))]
    specs = {"observations": _spec(policy.observation_space.sample())}
    specs.update(zip(states, map(_spec, policy.get_initial_state())))
    if states:
        specs["seq_lens"] = tf.TensorSpec([None], tf.int32)
    examples = {"prev_action": policy.action_space.sample(), "prev_reward": 0.0}
    for key, column in _PREVIOUS.items():
        needed = policy.view_requirements.get(column)
        if needed and needed.used_for_compute_actions:
            specs[key] = _spec(examples[key])

    def serve(**inputs: Any) -> Dict[str, Any]:
        columns = {column: inputs[key] for key, column in _PREVIOUS.items() if key in inputs}
        columns["obs"] = inputs["observations"]
        logits, state = model(columns, [inputs[name] for name in states], inputs.get("seq_lens"))
        distribution = policy.dist_class(logits, model)
        actions = distribution.sample() if policy.config["explore"] else distribution.deterministic_sample()
        outputs = {"action_dist_inputs": logits, "action_logp": distribution.logp(actions)}
        outputs["action_prob"] = tf.exp(outputs["action_logp"])
        if "vf_preds" in policy.view_requirements:
            outputs["vf_preds"] = model.value_function()
        outputs.update(("actions_{}".format(i), each) for i, each in enumerate(tf.nest.flatten(actions)))
        outputs.update(("state_out_{}".format(i), each) for i, each in enumerate(state))
        return outputs

    named = {key: tf.TensorSpec(spec.shape, spec.dtype, key) for key, spec in specs.items()}
    signature = tf.function(serve, autograph=False).get_concrete_function(**named)
    holder = tf.Module()
    holder.read = list(signature.graph.variables)
    tf.saved_model.save(holder, str(export_dir), signatures=signature)


def _spec(example: Any) -> Any:
    """A batch of such values. RLlib gave float64 spaces float32 placeholders."""
    tensor = tf.convert_to_tensor(example)
    return tf.TensorSpec([None, *tensor.shape], tf.float32 if tensor.dtype.is_floating else tensor.dtype)
