"""Keras's metrics as TensorFlow 2 defines them. What `tf.keras.metrics` has already stays as it is."""

from typing import Any, Dict, Optional, Sequence

import tensorflow as tf
from tensorflow.python.keras.metrics import MeanMetricWrapper, SensitivitySpecificityBase

from tfshim.patches.tf115._filling import public_names
from tfshim.patches.tf115._losses import FUNCTIONS

_v2 = tf.compat.v2.metrics


def _at_least(best: str, bounded: str) -> type:
    """The metric class that gives the highest rate `best` among the thresholds where `bounded` is enough."""

    class Constrained(SensitivitySpecificityBase):  # type: ignore[misc]
        def __init__(self, *bound: float, **options: Any) -> None:
            options.update(zip((bounded, "num_thresholds", "class_id", "name", "dtype"), bound))
            if bounded not in options:
                raise TypeError(f"{type(self).__name__} needs `{bounded}`.")
            value = options.pop(bounded)
            if options.pop("class_id", None) is not None:
                raise NotImplementedError("TensorFlow 1.15 has no `class_id` for this metric.")
            if not 0 <= value <= 1:
                raise ValueError(f"`{bounded}` must be between 0 and 1, not {value}.")
            super().__init__(value, **options)
            setattr(self, bounded, value)

        def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
            """Keras makes a `tf.function` of this, which cannot return the base class's operation."""
            SensitivitySpecificityBase.update_state(self, y_true, y_pred, sample_weight)

        def result(self) -> Any:
            rates = self._rate(best)
            return tf.reduce_max(rates * tf.cast(self._rate(bounded) >= self.value, rates.dtype))

        def get_config(self) -> Dict[str, Any]:
            return {**super().get_config(), bounded: self.value, "num_thresholds": len(self.thresholds)}

        def _rate(self, kind: str) -> Any:
            right = self.true_negatives if kind == "specificity" else self.true_positives
            wrong = self.false_negatives if kind in ("recall", "sensitivity") else self.false_positives
            return tf.math.divide_no_nan(right, right + wrong)

    Constrained.__name__ = Constrained.__qualname__ = f"{best.title()}At{bounded.title()}"
    return Constrained


PrecisionAtRecall = _at_least("precision", "recall")
RecallAtPrecision = _at_least("recall", "precision")
# Those of 1.15 take the threshold that comes closest to the bound, from either side.
SensitivityAtSpecificity = _at_least("sensitivity", "specificity")
SpecificityAtSensitivity = _at_least("specificity", "sensitivity")


class IoU(_v2.MeanIoU):  # type: ignore[misc,name-defined]
    """The mean intersection over union of some of the classes."""

    _arguments: Sequence[str] = ("num_classes", "target_class_ids")

    def __init__(
        self, num_classes: int, target_class_ids: Sequence[int], name: Optional[str] = None, dtype: Any = None
    ) -> None:
        if max(target_class_ids) >= num_classes:
            raise ValueError(f"`target_class_ids` must be below {num_classes}: {target_class_ids}.")
        super().__init__(num_classes, name, dtype)
        self.target_class_ids = list(target_class_ids)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        y_true, y_pred = self._classes(y_true, y_pred)
        if sample_weight is not None:
            sample_weight = tf.convert_to_tensor(sample_weight)
        return _v2.MeanIoU.update_state(self, y_true, y_pred, sample_weight)

    def result(self) -> Any:
        counts = tf.cast(self.total_cm, self.dtype)
        both = tf.linalg.diag_part(counts)
        either = tf.reduce_sum(counts, 0) + tf.reduce_sum(counts, 1) - both
        both, either = (tf.gather(sizes, list(self.target_class_ids)) for sizes in (both, either))
        seen = tf.math.count_nonzero(either, dtype=self.dtype)
        return tf.math.divide_no_nan(tf.reduce_sum(tf.math.divide_no_nan(both, either)), seen)

    def get_config(self) -> Dict[str, Any]:
        return {
            "name": self.name,
            "dtype": self.dtype,
            **{key: getattr(self, key) for key in self._arguments},
        }

    def _classes(self, y_true: Any, y_pred: Any) -> Any:
        return y_true, y_pred


class BinaryIoU(IoU):
    _arguments = ("target_class_ids", "threshold")

    def __init__(
        self,
        target_class_ids: Sequence[int] = (0, 1),
        threshold: float = 0.5,
        name: Optional[str] = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(2, target_class_ids, name, dtype)
        self.threshold = threshold

    def _classes(self, y_true: Any, y_pred: Any) -> Any:
        return y_true, tf.cast(y_pred, self.dtype) >= self.threshold


class OneHotIoU(IoU):
    def _classes(self, y_true: Any, y_pred: Any) -> Any:
        return tf.argmax(y_true, -1), tf.argmax(y_pred, -1)


class OneHotMeanIoU(OneHotIoU):
    _arguments = ("num_classes",)

    def __init__(self, num_classes: int, name: Optional[str] = None, dtype: Any = None) -> None:
        super().__init__(num_classes, range(num_classes), name, dtype)


def reset_state(metric: Any) -> None:
    metric.reset_states()


_CLASSES = (
    *(BinaryIoU, IoU, MeanMetricWrapper, OneHotIoU, OneHotMeanIoU),
    *(PrecisionAtRecall, RecallAtPrecision, SensitivityAtSpecificity, SpecificityAtSensitivity),
)
METRICS = {
    **{name: getattr(_v2, name) for name in public_names(_v2)},
    **FUNCTIONS,
    **{metric.__name__: metric for metric in _CLASSES},
}

NAMES: Dict[str, Any] = {
    **{
        f"{package}.{name}": value
        for package in ("metrics", "keras.metrics")
        for name, value in METRICS.items()
    },
    "keras.metrics.Metric.reset_state": reset_state,
}
