"""The steps with which slim's layers end."""

from typing import Any, Optional

from tfshim.eager.scopes import keeper


def finish(outputs: Any, activation_fn: Any, outputs_collections: Any) -> Any:
    if activation_fn is not None:
        outputs = activation_fn(outputs)
    if outputs_collections:
        keeper().add_to_collections(outputs_collections, outputs)
    return outputs


def layout(data_format: Optional[str]) -> str:
    """`tf.layers`' word for a format such as NHWC."""
    if data_format not in (None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise ValueError(f"Unknown data_format {data_format!r}.")
    return "channels_first" if data_format and data_format.startswith("NC") else "channels_last"
