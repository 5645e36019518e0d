"""The TF1 names that fail under eager execution, or silently do nothing there."""

from codemods.rules.tensorflow import api

_GROUPS = {
    "it runs a graph": """
        Session InteractiveSession get_default_session keras.backend.get_session keras.backend.set_session
        train.MonitoredSession train.MonitoredTrainingSession train.SingularMonitoredSession
        train.Supervisor train.SessionManager train.Scaffold train.global_step train.basic_train_loop
        get_session_handle get_session_tensor
    """,
    "it is fed by a session": """
        placeholder placeholder_with_default sparse_placeholder sparse.placeholder ragged.placeholder
        keras.backend.placeholder
    """,
    "it makes new variables on each eager call": """
        get_variable get_local_variable variable_scope variable_op_scope get_variable_scope
        layers nn.rnn_cell nn.dynamic_rnn nn.bidirectional_dynamic_rnn nn.static_rnn nn.raw_rnn
        nn.static_bidirectional_rnn nn.static_state_saving_rnn feature_column.input_layer
        feature_column.linear_model metrics
    """,
    "collections are empty in eager mode": """
        get_collection get_collection_ref add_to_collection add_to_collections global_variables
        all_variables trainable_variables local_variables model_variables moving_average_variables
        report_uninitialized_variables train.get_global_step losses.add_loss losses.get_losses
        losses.get_regularization_loss losses.get_regularization_losses losses.get_total_loss
    """,
    "eager variables have no initializer to run": """
        global_variables_initializer local_variables_initializer variables_initializer
        initialize_all_variables initialize_local_variables initialize_variables tables_initializer
        initialize_all_tables initializers.global_variables initializers.local_variables
        initializers.variables initializers.tables_initializer train.init_from_checkpoint train.warm_start
    """,
    "it works on the default graph": """
        get_default_graph add_check_numerics_ops train.Saver train.import_meta_graph train.export_meta_graph
        saved_model.Builder saved_model.builder saved_model.loader.load saved_model.load
        saved_model.simple_save saved_model.build_tensor_info saved_model.utils
        graph_util.convert_variables_to_constants train.replica_device_setter train.SyncReplicasOptimizer
    """,
    "TF1's summaries are written by a session": """
        summary.scalar summary.histogram summary.image summary.audio summary.text summary.tensor_summary
        summary.merge summary.merge_all summary.FileWriter summary.FileWriterCache
    """,
    "it is an input pipeline of a graph": """
        data.make_initializable_iterator data.Iterator train.batch train.batch_join train.shuffle_batch
        train.shuffle_batch_join train.maybe_batch train.maybe_shuffle_batch train.input_producer
        train.range_input_producer train.slice_input_producer train.string_input_producer
        train.start_queue_runners train.add_queue_runner train.QueueRunner train.queue_runner
        FixedLengthRecordReader IdentityReader LMDBReader TFRecordReader TextLineReader WholeFileReader
    """,
}
REASONS = {name: reason for reason, names in _GROUPS.items() for name in names.split()}


def why_graph_only(name: str) -> str | None:
    """Why the `compat.v1` thing of this name needs graph mode, if it does."""
    return next((REASONS[prefix] for prefix in api.prefixes(name) if prefix in REASONS), None)


def is_graph_only(name: str) -> bool:
    return why_graph_only(name) is not None
