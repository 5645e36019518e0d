import numpy as np
import tensorflow as tf


def column(dim=None):
    return tf.placeholder(dtype=tf.float32, shape=(None, dim) if dim else (None,))


def columns(*dims):
    return [column(dim) for dim in dims]


def size_of(scope=""):
    return int(sum(np.prod(v.shape.as_list()) for v in tf.trainable_variables() if v.name.startswith(scope)))


def stack(x, sizes):
    for i, size in enumerate(sizes):
        rows = x.shape.as_list()[-1]
        ramp = tf.constant_initializer(np.cos(np.arange(rows * size)).reshape(rows, size) / 2)
        x = tf.layers.dense(x, size, tf.tanh if i < len(sizes) - 1 else None, kernel_initializer=ramp)
    return x


def two_heads(x, a, widths=(8,)):
    with tf.variable_scope("pi"):
        mu = stack(x, list(widths) + [a.shape.as_list()[-1]])
        log_std = tf.get_variable(name="log_std", initializer=-0.5 * np.ones(2, dtype=np.float32))
        logp = tf.reduce_sum(tf.distributions.Normal(mu, tf.exp(log_std)).log_prob(a), axis=1)
    with tf.variable_scope("v"):
        v = tf.squeeze(stack(x, list(widths) + [1]), axis=1)
    return mu, logp, v


class HalvingAdam(tf.train.AdamOptimizer):
    """Adam on gradients that pass through NumPy."""

    def compute_gradients(self, loss, var_list, **kwargs):
        pairs = [(g, v) for g, v in super().compute_gradients(loss, var_list, **kwargs) if g is not None]
        halves = [tf.py_func(lambda g: g / 2, [g], tf.float32) for g, _ in pairs]
        return [(tf.reshape(half, v.shape), v) for half, (_, v) in zip(halves, pairs)]
