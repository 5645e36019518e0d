"""The last phase, on code that uses TensorFlow's modules in unusual ways."""

import pytest

from tests.support import migrate, printed_before, run
from tfshim.tables.tensorflow_private import LOST

STAYS = "tf.train.start_queue_runners"
SWITCH = "disable_v2_behavior()"
LISTS_DEVICES = """
def devices():
    from tensorflow.python.client import device_lib

    return [each.device_type for each in device_lib.list_local_devices()]
"""


def test_a_function_that_imports_a_part_of_tensorflow_needs_no_switch_of_its_own():
    code = f"""import json
import tensorflow as tf
{LISTS_DEVICES}
with tf.Session() as sess:
    {STAYS}(sess)
    print(json.dumps([devices()[0], float(sess.run(tf.log(1.0)))]))
"""
    result = migrate(code)
    assert result.text.count(SWITCH) == 1
    assert run("latest", result, warm=True).json == run("tf115-ray085", code, warm=True).json


@pytest.mark.parametrize("top", ["", "import tensorflow as tf\n"])
def test_a_file_whose_only_use_is_such_a_function_gets_one_switch(top):
    main = f"import tensorflow as tf\nimport other\n\n{STAYS}(tf.Session())\n"
    assert migrate({"legacy.py": main, "other.py": top + LISTS_DEVICES}).files["other.py"].count(SWITCH) == 1


@pytest.mark.parametrize("header", ["def main():", "if True:"])
@pytest.mark.parametrize("guard", ["try:\n{}    except ImportError:\n        pass", "if json:\n{}"])
def test_the_switch_follows_an_import_that_shares_its_block_with_the_first_use(header, guard):
    lines = [
        "import tensorflow as tf",
        f"{STAYS}(tf.Session())",
        "print([float(tf.Session().run(tf.log(1.0)))])",
    ]
    guarded = guard.format("".join(f"        {line}\n" for line in lines))
    code = f"import os\n{header}\n    import json\n    {guarded}\n" + "main()\n" * ("main" in header)
    assert run("latest", migrate(code), warm=True).json == run("tf115-ray113", code, warm=True).json


def test_a_name_that_the_program_attaches_to_tf_is_not_missing():
    code = """
        import json
        import tensorflow as tf

        tf.history = []
        tf.history.append(tf.contrib.util.make_ndarray(tf.contrib.util.make_tensor_proto([1, 2])).tolist())
        tf.history.append(tf.contrib.util.constant_value(tf.constant([3])).tolist())
        print(json.dumps(tf.history))
    """
    result = migrate(code)
    assert not result.left
    assert run("latest", result, warm=True).json == run("tf115-ray085", code, warm=True).json


def test_an_unused_import_goes_from_a_module_that_others_take_everything_from():
    files = {
        "helper.py": "import tensorflow.contrib.slim as slim\n\nWIDTH = 3\n",
        "legacy.py": """
            import tensorflow as tf
            import tensorflow.contrib.slim as slim
            from helper import *

            x = tf.placeholder(tf.float32, [None, 2])
            y = slim.fully_connected(x, WIDTH, weights_initializer=tf.ones_initializer())
            with tf.Session() as sess:
                sess.run(tf.global_variables_initializer())
                print(sess.run(y, {x: [[1, 2]]}).tolist())
            """,
    }
    result = migrate(files)
    assert not result.left
    assert run("latest", result, warm=True).json == run("tf115-ray113", files, warm=True).json


def same_on_the_newest_stack(program, **options):
    result = migrate(program, **options)
    assert run("latest", result, warm=True).json == run("tf115-ray113", program, warm=True).json
    return result


def test_the_switch_follows_an_import_below_the_function_that_first_uses_it():
    program = f"""
        import os

        def one():
            return tf.exp(0.0)

        import tensorflow as tf

        {STAYS}(tf.Session())
        print([float(tf.Session().run(one()))])
        """
    assert same_on_the_newest_stack(program).text.count(SWITCH) == 1


def test_a_helper_of_an_eager_script_gets_no_switch_from_a_graph_script():
    files = {
        "helper.py": "import tensorflow as tf\n\n\ndef one():\n    return tf.exp(0.0)\n",
        "legacy.py": f"""
            import tensorflow as tf
            import helper

            {STAYS}(tf.Session())
            print([float(tf.Session().run(helper.one()))])
            """,
        "eager.py": "import tensorflow as tf\ntf.enable_eager_execution()\nimport helper\n",
    }
    assert SWITCH not in same_on_the_newest_stack(files).files["helper.py"]


@pytest.mark.parametrize("stays", ["", f"{STAYS}(sess)"])
def test_aliases_that_serve_two_versions_of_tensorflow(stays):
    files = {
        "ops.py": """
            import tensorflow as tf

            try:
                image = tf.image_summary
                times = tf.mul
            except:
                image = tf.summary.image
                times = tf.multiply
            """,
        "legacy.py": f"""
            import tensorflow as tf
            from ops import *

            x = tf.placeholder(tf.float32, [])
            y = times(x, 3.0)
            sess = tf.Session()
            {stays}
            print([float(sess.run(y, {{x: 2}}))])
            """,
    }
    assert {each.code for each in same_on_the_newest_stack(files).left} <= {"GR201"}


@pytest.mark.parametrize("stays", ["", f"{STAYS}(sess)"])
def test_slim_lists_the_variables(stays):
    program = f"""
        import contextlib, io, json
        import tensorflow as tf
        import tensorflow.contrib.slim as slim

        def show():
            return slim.model_analyzer.analyze_vars(tf.trainable_variables(), print_info=True)

        x = tf.placeholder(tf.float32, [None, 2])
        y = slim.fully_connected(x, 3, scope="out") * tf.get_variable("gain", initializer=0.0)
        with contextlib.redirect_stdout(io.StringIO()) as listing:
            totals = show()
        sess = tf.Session()
        {stays}
        sess.run(tf.global_variables_initializer())
        print(json.dumps([listing.getvalue().replace("_ref", ""), totals, sess.run(y, {{x: [[1, 2]]}}).size]))
        """
    assert bool(same_on_the_newest_stack(program).left) == bool(stays)


def test_a_script_for_tensorflow_2_stays_eager_beside_one_that_stays_in_graph_mode():
    files = {
        "library.py": """
            import tensorflow as tf

            def one():
                return tf.exp(0.0)

            def feed():
                return tf.placeholder(tf.float32, [])
            """,
        "legacy.py": """
            import tensorflow as tf
            import library

            print([float(tf.exp(library.one()).numpy())])
            """,
        "old.py": f"import tensorflow as tf\nimport library\n\nlibrary.feed()\n{STAYS}(tf.Session())\n",
    }
    result = migrate(files)
    assert SWITCH in result.files["old.py"]
    assert run("latest", result, warm=True).json == run("latest", files, warm=True).json


def test_tf_that_comes_from_rllib_or_else_from_an_import():
    program = """
        try:
            from ray.rllib.utils.framework import try_import_tf
            tf = try_import_tf()
        except ImportError:
            import tensorflow as tf

        print([float(tf.Session().run(tf.log(2.0)))])
        """
    assert not same_on_the_newest_stack(program.replace("ray.rllib", "absent.rllib")).left


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ops.math_ops.less", None),
        ("framework.tensor_shape.scalar", "has lost"),
        ("ops.losses.util.x", "may lack"),
    ],
)
def test_a_private_name_passes_only_if_every_target_has_it(name, reason):
    module, _, member = name.rpartition(".")
    code = f"import tensorflow as tf\nfrom tensorflow.python.{module} import {member}\ntf.log({member}())\n"
    assert [reason in finding.message for finding in migrate(code).left] == ([True] if reason else [])


def test_the_table_of_private_names_holds_on_the_targets():
    program = f"""
        import importlib, inspect, json
        def members(module):
            found = vars(importlib.import_module("tensorflow." + module))
            return [name for name in found if name[0] != "_" and not inspect.ismodule(found[name])]
        print(json.dumps({{module: members(module) for module in {list(LOST)}}}))
        """
    noise = {"absolute_import", "division", "print_function", "xrange", "zip", "iteritems", "LazyLoader"}
    old = printed_before("private_names", "tf115-ray113", program, warm=True)
    for stack in ("tf29-ray113", "latest"):
        for module, names in run(stack, program, warm=True).json.items():
            lost = set(old[module]) - set(names) - noise
            assert lost <= set(LOST[module].split()), (stack, module)


BUILD = "y = 2 * tf.Variable(1.0)\n"
RUN = "sess.run(tf.global_variables_initializer())\nprint(sess.run(y))\n"


@pytest.mark.parametrize(
    ("code", "call"),
    [
        (
            BUILD + "gpus = tf.GPUOptions(visible_device_list='1')\n"
            "sess = tf.Session(config=tf.ConfigProto(gpu_options=gpus, allow_soft_placement=True))\n",
            "configure(visible_device_list='1')",
        ),
        (
            "n = int(input())\n" + BUILD + "config = tf.ConfigProto()\n"
            "config.inter_op_parallelism_threads = n\nsess = tf.Session(config=config)\n",
            "configure(inter_op_parallelism_threads=n)",
        ),
        (
            "config = tf.ConfigProto()\nif input():\n    config.device_count['GPU'] = 0\n"
            "sess = tf.Session(config=config)\n" + BUILD,
            "configure(config)",
        ),
        (
            "config = tf.ConfigProto()\nconfig.gpu_options.allow_growth = True\n"
            "tf.keras.backend.set_session(tf.Session(config=config))\n" + BUILD + "sess = tf.Session()\n",
            "configure(allow_growth=True)",
        ),
    ],
    ids=["constant", "computed", "conditional", "keras"],
)
def test_session_options_are_applied_before_the_first_variable(code, call):
    text = migrate("import tensorflow as tf\n" + code + RUN).text
    assert text.count("configure(") == 1
    assert text.index(call) < text.lower().index("variable(")
    assert "Session" not in text


def test_session_options_that_come_too_late_keep_their_session():
    late = "n = int(input())\nsess = tf.Session(config=tf.ConfigProto(inter_op_parallelism_threads=n))\n"
    result = migrate("import tensorflow as tf\n" + BUILD + late + RUN)
    assert "TF305" in [finding.code for finding in result.left]
    assert "Session(config=" in result.text
