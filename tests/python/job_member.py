"""One of the two processes, with two devices each, that test_processes.py starts."""

import os
import signal

import jax
import numpy as np
import pytest
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import jax_kiln

jax.distributed.initialize()
ME, DEVICES = jax.process_index(), np.array(jax.devices())
MESH = Mesh(DEVICES, ("x",))
X = np.arange(4 * 8, dtype=np.float32).reshape(4, 8)


def place(array, mesh, *spec):
    sharding = NamedSharding(mesh, P(*spec))
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__, array.dtype)


def assert_holds(array, expected):
    for shard in array.addressable_shards:
        np.testing.assert_array_equal(shard.data, expected[shard.index])


def summing(function):
    return jax.jit(
        jax.shard_map(
            lambda x: lax.psum(function(x), "x"),
            mesh=MESH,
            in_specs=P("x"),
            out_specs=P(),
            check_vma=False,
        )
    )


def check_topology():
    assert "kiln" in DEVICES[0].client.platform_version
    assert [device.process_index for device in DEVICES] == [0, 0, 1, 1]
    assert jax.local_devices() == DEVICES[2 * ME : 2 * ME + 2].tolist()
    assert (jax.numpy.ones(2) + ME).devices() == {DEVICES[2 * ME]}
    assert multihost_utils.process_allgather(np.array(ME + 5)).tolist() == [5, 6]
    assert multihost_utils.broadcast_one_to_all(np.array(ME + 5)) == 5
    multihost_utils.sync_global_devices("topology")


def check_resharding():
    x = place(X, MESH, "x")
    assert_holds(jax.jit(lambda x: x.T @ x)(x), X.T @ X)
    mixed = Mesh(DEVICES[[3, 0, 2, 1]], ("x",))
    assert_holds(jax.device_put(x, NamedSharding(mixed, P(None, "x"))), X)

    first, second = Mesh(DEVICES[:2], ("x",)), Mesh(DEVICES[2:], ("x",))
    staged = jax.jit(lambda x: x - x.max())(place(X, first, "x"))
    moved = jax.device_put(staged, NamedSharding(second, P("x")))
    assert len(moved.addressable_shards) == 2 * ME
    assert_holds(moved, X - X.max())


def check_explaining():
    explanation = jax_kiln.explain(lambda x: x.sum(0), place(X, MESH, "x"))
    assert "all_reduce of reduce_sum" in [kernel.name for kernel in explanation.kernels]


def check_failures():
    def refuse(x):
        if x.min() < 0:
            raise ValueError("a negative shard")
        return x

    total = summing(lambda x: jax.pure_callback(refuse, x, x))
    for row in (0, 3):
        bad = np.where(np.arange(4)[:, None] == row, -1, X)
        with pytest.raises(
            Exception, match="a negative shard" if row // 2 == ME else f"process {row // 2}"
        ):
            total(place(bad, MESH, "x")).block_until_ready()
        assert_holds(total(place(X, MESH, "x")), X.sum(0, keepdims=True))

    with pytest.raises(Exception, match="same programs in the same order"):
        summing(lambda x: x[:, ME:])(place(X, MESH, "x")).block_until_ready()


def check_fork_and_death():
    total, x = summing(lambda x: x), place(X, MESH, "x")
    assert_holds(total(x), X.sum(0, keepdims=True))
    if (child := os.fork()) == 0:
        with pytest.raises(Exception, match="forked child"):
            total(x)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    total(x).block_until_ready()
    multihost_utils.sync_global_devices("all done")
    print("alive", flush=True)

    def die_in_second(x):
        if ME == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    for program in (summing(lambda x: jax.pure_callback(die_in_second, x, x)), total):
        with pytest.raises(jax.errors.JaxRuntimeError, match="process 1"):
            program(x).block_until_ready()
    print("survived", flush=True)
    os._exit(0)  # JAX's own shutdown would wait for the dead


check_topology()
check_resharding()
check_explaining()
check_failures()
check_fork_and_death()
