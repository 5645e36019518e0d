"""The private modules of TensorFlow that all targets have, each with the names that some target lacks."""

from typing import Dict, Optional

PRIVATE = {"python", "core", "tools", "compiler"}
_UNCHANGED = """
    core.example.example_pb2 core.example.feature_pb2 core.framework.attr_value_pb2 core.framework.graph_pb2
    core.framework.node_def_pb2 core.framework.summary_pb2 core.framework.tensor_pb2
    core.framework.types_pb2 core.protobuf.meta_graph_pb2 core.protobuf.rewriter_config_pb2
    core.protobuf.saver_pb2 core.util.event_pb2 python.client.device_lib python.client.timeline
    python.framework.constant_op python.framework.dtypes python.framework.errors
    python.framework.random_seed python.ops.check_ops python.ops.clip_ops python.ops.embedding_ops
    python.ops.gen_nn_ops python.ops.init_ops python.ops.linalg_ops python.ops.nn_ops python.ops.resources
    python.ops.state_ops python.ops.tensor_array_ops python.platform.app python.platform.flags
    python.platform.gfile python.platform.tf_logging python.summary.summary_iterator
    python.tools.inspect_checkpoint python.training.moving_averages python.training.optimizer
    python.training.slot_creator python.util.compat
"""
LOST: Dict[str, str] = {
    **dict.fromkeys(_UNCHANGED.split(), ""),
    "core.protobuf.config_pb2": "RPCOptions",
    "python.eager.context": """
        MIRRORING_ALL MIRRORING_NONE VirtualDeviceConfiguration add_function list_devices mirroring_policy
        namescope shared_name
    """,
    "python.framework.function": "function_def_from_tf_function",
    "python.framework.ops": """
        IndexedSlices IndexedSlicesValue RegisterShape Tensor convert_n_to_tensor_or_indexed_slices
        convert_to_tensor_or_indexed_slices convert_to_tensor_v2 default_session disable_tensor_equality
        enable_tensor_equality enter_eager_name_scope internal_convert_n_to_tensor_or_indexed_slices
        internal_convert_to_tensor_or_indexed_slices register_dense_tensor_like_type
        register_tensor_conversion_function
    """,
    "python.framework.tensor_shape": "matrix scalar vector",
    "python.framework.tensor_util": "maybe_set_static_shape shape_tensor",
    "python.ops.array_ops": "stack unstack",
    "python.ops.control_flow_ops": """
        Assert case case_v2 cond cond_for_tf_v2 switch_case while_loop while_loop_v2
    """,
    "python.ops.math_ops": """
        BesselI0e BesselI1e CompareAndBitpack bessel_i0e bessel_i0e_eager_fallback bessel_i1e
        bessel_i1e_eager_fallback bincount_v1 compare_and_bitpack compare_and_bitpack_eager_fallback
    """,
    "python.ops.nn": """
        bidirectional_dynamic_rnn dynamic_rnn l2_normalize_v2 raw_rnn static_rnn static_state_saving_rnn
    """,
    "python.ops.nn_impl": "compute_average_loss l2_normalize_v2 scale_regularization_loss",
    "python.ops.random_ops": "random_crop",
    "python.ops.variable_scope": """
        default_variable_creator default_variable_creator_v2 disable_resource_variables
        enable_resource_variables resource_variables_enabled variable
    """,
    "python.ops.variables": """
        AbstractVariable AbstractVariableMetaclass RefVariable VariableV1 default_variable_creator
        is_variable_initialized
    """,
    "python.util.deprecation": "DeprecatedNamesAlreadySet",
    "python.util.nest": "is_sequence",
}


def is_kept(name: str) -> Optional[bool]:
    """Whether every target has a private name, such as `python.ops.math_ops.less`. None if we do not know."""
    for module, lost in LOST.items():
        if (name + ".").startswith(module + "."):
            member = name[len(module) + 1 :].partition(".")[0]
            return None if member.startswith("_") else member not in lost.split()
    return True if any(module.startswith(name + ".") for module in LOST) else None
