"""The distributions of `tf.contrib` that `tf.compat.v1.distributions` lacks."""

from typing import Any, Optional

import tensorflow as tf

from tfshim.eager.arguments import sizes

__all__ = ["MultivariateNormalDiag"]

_v1 = tf.compat.v1.distributions


class MultivariateNormalDiag(_v1.Distribution):  # type: ignore[misc,name-defined]
    """Independent normals along the last axis, taken as one event."""

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        parameters = dict(locals())
        if loc is None and scale_diag is None:
            raise ValueError("MultivariateNormalDiag needs `loc` or `scale_diag` to know its size.")
        given = tf.convert_to_tensor(scale_diag if loc is None else loc)
        scale = tf.zeros(sizes(given)[-1:], given.dtype)
        if scale_diag is not None:
            scale += scale_diag
        if scale_identity_multiplier is not None:
            scale += tf.convert_to_tensor(scale_identity_multiplier, given.dtype)[..., tf.newaxis]
        elif scale_diag is None:
            scale += 1
        self.loc = None if loc is None else given
        self.scale = tf.linalg.LinearOperatorDiag(scale)
        centre = tf.zeros_like(scale) if loc is None else given + tf.zeros_like(scale)
        # contrib took a negative scale to mean its absolute value.
        self._normal = _v1.Normal(centre, tf.abs(scale), validate_args, allow_nan_stats)
        super().__init__(
            given.dtype, _v1.FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, name=name
        )

    def _batch_shape(self) -> Any:
        return self._normal.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Any:
        return self._normal.batch_shape_tensor()[:-1]

    def _event_shape(self) -> Any:
        return self._normal.batch_shape[-1:]

    def _event_shape_tensor(self) -> Any:
        return self._normal.batch_shape_tensor()[-1:]

    def _sample_n(self, n: Any, seed: Optional[int] = None) -> Any:
        return self._normal.sample([n], seed)

    def _log_prob(self, value: Any) -> Any:
        return tf.reduce_sum(self._normal.log_prob(value), -1)

    def _entropy(self) -> Any:
        return tf.reduce_sum(self._normal.entropy(), -1)

    def _mean(self) -> Any:
        return self._normal.mean()

    def _mode(self) -> Any:
        return self._normal.mode()

    def _stddev(self) -> Any:
        """Unlike the mean, contrib gave it only the batch axes that the scale has."""
        return self._normal.scale

    def _covariance(self) -> Any:
        return tf.linalg.diag(tf.square(self._stddev()))


def _divergence(a: MultivariateNormalDiag, b: MultivariateNormalDiag, name: Optional[str] = None) -> Any:
    return tf.reduce_sum(_v1.kl_divergence(a._normal, b._normal), -1, name=name)


_v1.RegisterKL(MultivariateNormalDiag, MultivariateNormalDiag)(_divergence)
