"""Checkpoints are read as data, in little memory, and bad ones give a clear error."""

import collections
import os
import pickle
import random
import tracemalloc
import zipfile

import numpy as np
import pytest

from tests.support import run
from tfshim import weights
from tfshim.weights import npz_format

ARRAYS = {
    "p/fc/kernel": np.arange(6, dtype="float32").reshape(2, 3),
    "p/fc/transposed": np.arange(6.0).reshape(2, 3).T,
    "p/permuted": np.arange(24.0).reshape(2, 3, 4).transpose(1, 0, 2),
    "p/big_endian": np.arange(3, dtype=">i4"),
    "p/empty": np.zeros((0, 2), "float16"),
    "p/log_alpha": np.float32(0.5),
}
SAVER = """
import os
import numpy as np
import tensorflow as tf

tf.set_random_seed(0)
tf.get_variable("net/w", initializer=np.arange(6, dtype="float32").reshape(2, 3))
tf.get_variable("flag", initializer=np.array([True, False]))
tf.get_variable("text", initializer=tf.constant("x"))
parts = tf.get_variable("table", [300, 2], partitioner=tf.fixed_size_partitioner(3))
for index in range(400):  # More than one restart of the index's prefix compression.
    tf.Variable(np.float64(index), name="many/v%d" % index)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    np.save("table.npy", session.run(tf.convert_to_tensor(parts)))
    tf.train.Saver(sharded=True).save(session, "model", global_step=3)
    for prefix in ("slash/", "accent/first", "accent/\\u00e9t\\u00e9"):
        os.makedirs(os.path.dirname(prefix), exist_ok=True)
        tf.train.Saver(tf.global_variables()[:1]).save(session, os.path.abspath(".") + "/" + prefix)
"""


def old_checkpoint(path, state, protocol=3):
    worker = pickle.dumps({"filters": {}, "state": {"p": state}}, protocol)
    path.write_bytes(pickle.dumps({"worker": worker}, protocol))
    return path


def assert_same_arrays(got, want):
    assert list(got) == list(want)
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], strict=True)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("layout", ["0.8", "1.0", "1.13"])
def test_layouts_and_protocols(tmp_path, protocol, layout):
    arrays = {name: array for name, array in ARRAYS.items() if protocol == 5 or "endian" not in name}
    arrays = {name: array for name, array in arrays.items() if protocol > 2 or array.size}
    slots = {"_optimizer_variables": {"p/fc/kernel/Adam": np.ones(3)}}
    state = {
        "0.8": collections.OrderedDict(arrays),
        "1.0": arrays | slots,
        "1.13": {"weights": arrays} | slots,
    }
    policy = weights.read(old_checkpoint(tmp_path / "checkpoint-1", state[layout], protocol)).policies["p"]
    assert_same_arrays(policy.weights, arrays)
    assert policy.unread == ([] if layout == "0.8" else ["optimizer state"])


@pytest.mark.parametrize("state", [np.arange(4.0), [np.arange(4.0), 0.1]], ids=["ppo", "dqn"])
def test_flat_vector_of_ray_0_7(tmp_path, state):
    policy = weights.read(old_checkpoint(tmp_path / "checkpoint-1", state)).policies["p"]
    assert policy.keyed_by == "flat"
    assert_same_arrays(policy.weights, {"flat": np.arange(4.0)})


@pytest.mark.parametrize("saved, key", [(ARRAYS, ""), ({"p": ARRAYS}, "p")])
def test_pickled_get_weights(tmp_path, saved, key):
    (tmp_path / "w.pkl").write_bytes(pickle.dumps(saved, 5))
    assert_same_arrays(weights.read(tmp_path / "w.pkl").policies[key].weights, ARRAYS)


def test_an_entry_that_is_no_array_is_listed_as_unread(tmp_path):
    (tmp_path / "w.pkl").write_bytes(pickle.dumps({"w": np.ones(2), "critic": {"w": np.ones(2)}}))
    assert weights.read(tmp_path / "w.pkl").policies[""].unread == ["critic (it is no array of numbers)"]


def test_nothing_that_the_pickle_names_is_called(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = old_checkpoint(tmp_path / "checkpoint-1", {"weights": {"w": np.ones(2)}, "extra": MakesFolder()})
    assert list(weights.read(path).policies["p"].weights) == ["w"]
    assert not (tmp_path / "made").exists()


def test_memory_is_that_of_the_weights(tmp_path):
    kernel = np.ones(1 << 20, "float32")
    state = {"weights": {"w": kernel}, "_optimizer_variables": {"m": kernel + 1, "v": kernel + 2}}
    path = old_checkpoint(tmp_path / "checkpoint-1", state)
    tracemalloc.start()
    weights.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * kernel.nbytes


def test_every_truncation_is_refused(tmp_path):
    whole = old_checkpoint(tmp_path / "whole", {"w": np.ones(3)}).read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(weights.WeightsError, match="cannot read .*cut"):
            weights.read(tmp_path / "cut")


def assert_damage_is_survived(path, prefix, rounds):
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(rounds):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            weights.read(prefix)
        except weights.WeightsError:
            refused += 1
    assert refused


def test_damage_raises_no_other_error(tmp_path):
    path = old_checkpoint(tmp_path / "checkpoint-1", {"weights": ARRAYS}, 4)
    assert_damage_is_survived(path, path, 2000)


@pytest.mark.parametrize(
    "content", [b"hello\n", b"PK\x03\x04", pickle.dumps({"a": 1}), pickle.dumps(None), b"\x89HDF\r\n"]
)
def test_foreign_files(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(weights.WeightsError, match="cannot read"):
        weights.read(tmp_path / "file")


def test_a_folder_of_several_checkpoints_lists_them(tmp_path):
    for number in (1, 2):
        (tmp_path / f"checkpoint_{number}").mkdir()
    with pytest.raises(weights.WeightsError, match="checkpoint_1, checkpoint_2"):
        weights.read(tmp_path)


def test_a_damaged_export_raises_no_other_error(tmp_path):
    npz_format.write(weights.read(old_checkpoint(tmp_path / "old", {"w": np.ones(2)})), tmp_path / "out.npz")
    assert_damage_is_survived(tmp_path / "out.npz", tmp_path / "out.npz", 1000)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("shape", [(10**13,), (10**8,), (2**40, 2**40), (-1,)])
def test_a_huge_header_allocates_nothing(tmp_path, method, shape):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w", method) as archive, archive.open("w.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(weights.WeightsError, match="too small to hold"):
        weights.read(tmp_path / "huge.npz")


def test_export_round_trip_and_version(tmp_path, monkeypatch):
    checkpoint = weights.read(old_checkpoint(tmp_path / "checkpoint-1", ARRAYS, 5))
    npz_format.write(checkpoint, tmp_path / "out.npz")
    assert_same_arrays(weights.read(tmp_path / "out.npz").policies["p"].weights, ARRAYS)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["p/fc/kernel"], ARRAYS["p/fc/kernel"])
    monkeypatch.setattr(npz_format, "VERSION", 0)
    with pytest.raises(weights.WeightsError, match="needs a newer tfshim"):
        weights.read(tmp_path / "out.npz")


def test_saver(tmp_path):
    run("tf115-ray085", SAVER, cwd=tmp_path, warm=True)
    for spelling in (tmp_path, tmp_path / "model-3", tmp_path / "model-3.index"):
        policy = weights.read(spelling).policies[""]
        np.testing.assert_array_equal(policy.weights["net/w"], np.arange(6, dtype="float32").reshape(2, 3))
        np.testing.assert_array_equal(policy.weights["table"], np.load(tmp_path / "table.npy"), strict=True)
        assert policy.weights["flag"].tolist() == [True, False]
        assert [policy.weights[f"many/v{index}"] for index in range(400)] == list(range(400))
        assert policy.unread == ["text (its dtype is not NumPy's)"]
    for spelling in ("slash", "slash/", "slash/.index", "accent"):
        assert list(weights.read(f"{tmp_path}/{spelling}").policies[""].weights) == ["net/w"]
    assert weights.read(tmp_path / "accent").path.endswith("été")
    data = tmp_path / "model-3.data-00000-of-00001"
    whole = data.read_bytes()
    data.write_bytes(whole[:100])
    with pytest.raises(weights.WeightsError, match="cut short"):
        weights.read(tmp_path)
    data.write_bytes(bytes([whole[0] ^ 1]) + whole[1:])
    with pytest.raises(weights.WeightsError, match="is damaged"):
        weights.read(tmp_path)
    data.write_bytes(whole)
    assert_damage_is_survived(tmp_path / "model-3.index", tmp_path, 60)
