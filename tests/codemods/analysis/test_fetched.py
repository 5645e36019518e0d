from tests.support import migrate


def test_a_session_may_come_from_a_caller_that_is_not_seen():
    code = "import tensorflow as tf\n\n\ndef f(sess, x):\n    return float(sess.run(tf.log(x)))\n"
    assert "IN001" not in migrate(code).codes
