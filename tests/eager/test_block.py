"""Blocks and traced functions against the graph that they stand for."""

from pathlib import Path

import pytest

from tests.support import assert_close, printed_before, run

FIXTURES = Path(__file__).parent / "fixtures"
PROGRAM = (FIXTURES / "block_checks.py").read_text()


@pytest.mark.parametrize(
    ("stack", "mode"),
    [
        ("tf115-ray113", "traced"),
        pytest.param("tf29-ray113", "stepwise", marks=pytest.mark.repeat),
        ("latest", "traced"),
        ("latest", "stepwise"),
    ],
)
def test_blocks_have_the_names_and_numbers_of_the_graph(stack, mode):
    in_graph = PROGRAM.replace("sys.argv[1]", "'graph'")
    expected = printed_before("blocks", "tf115-ray113", in_graph, warm=True)
    assert_close(run(stack, PROGRAM, mode, warm=True).json, expected, 2e-3)


@pytest.fixture(
    scope="module", params=["tf115-ray113", pytest.param("tf29-ray113", marks=pytest.mark.repeat), "latest"]
)
def module(request):
    return run(request.param, (FIXTURES / "module_checks.py").read_text(), warm=True).json


def test_a_module_leaves_the_attributes_of_its_class_alone(module):
    assert module["attributes"] == ["mine", "also mine", "list"]


def test_a_module_finds_the_variables_of_blocks_and_of_layers_in_containers(module):
    assert module["shapes"] == [[2, 3], [3], [], [3, 2], [2], [2, 1], [1]]


def test_a_checkpoint_resumes_training_with_the_optimizers_state(module):
    original, resumed = module["resumed"]
    assert_close(resumed, original)


def test_a_traced_function_works_under_a_tape_in_a_function_and_in_a_saved_model(module):
    assert module["bias gradient"] == [2.0]
    direct, *others = module["values"]
    assert_close(others, [direct] * len(others))


def test_nested_and_sparse_arguments_are_fed_as_a_session_took_them(module):
    assert module["nested"] == [[60.0]]


def test_session_options_reach_the_runtime_and_warn_when_they_come_too_late():
    program = """
        import json, warnings
        import tensorflow as tf
        from tensorflow.python.eager import context
        from tfshim.eager import configure

        options = {"intra_op_parallelism_threads": 1, "device_count": {"CPU": 2, "GPU": 0}}
        configure(per_process_gpu_memory_fraction=0.5, allow_growth=True, visible_device_list="0", **options)
        tf.constant(1.0)
        with warnings.catch_warnings(record=True) as late:
            configure(tf.compat.v1.ConfigProto(**options))
            configure({"inter_op_parallelism_threads": 3})
        config = context.context().config
        print(json.dumps([
            config.intra_op_parallelism_threads,
            len(tf.config.list_logical_devices("CPU")),
            config.gpu_options.per_process_gpu_memory_fraction,
            [str(warning.message).split()[3] for warning in late],
        ]))
        """
    assert run("latest", program, warm=True).json == [1, 2, 0.5, ["inter_op_parallelism_threads"]]
