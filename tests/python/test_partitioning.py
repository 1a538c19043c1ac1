"""Shardings that JAX's programs carry, and what the partitioner makes of each kind of op."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

A = np.arange(16 * 12, dtype=np.float32).reshape(16, 12) % 23 - 9


def grid(axis_type=AxisType.Auto):
    return jax.make_mesh((4, 2), ("x", "y"), axis_types=(axis_type,) * 2)


def place(array, *spec):
    return jax.device_put(array, NamedSharding(grid(), P(*spec)))


def constrain(array, *spec):
    return lax.with_sharding_constraint(array, NamedSharding(grid(), P(*spec)))


def along_x(function, **options):
    specs = {"in_specs": P("x"), "out_specs": P("x"), "check_vma": False}
    return jax.jit(jax.shard_map(function, mesh=grid(), **(specs | options)))


def convolve(a):
    image, kernel = a.reshape(1, 1, 16, 12), jnp.arange(18.0).reshape(2, 1, 3, 3)
    return lax.conv(image, kernel, (1, 1), "SAME")


def factor(a):
    matrices = a.reshape(8, 4, 6)
    return jnp.linalg.qr(matrices @ matrices.mT + 1000 * jnp.eye(4))[1]


# Each takes an array that is cut along ("x", "y"). The sharding of its result follows.
PROGRAMS = {
    "transpose": (lambda a: a.T, P("y", "x")),
    "product": (lambda a: a @ jnp.ones((12, 4)), P("x")),
    "split": (lambda a: a.reshape(4, 4, 12), P("x", None, "y")),
    "join": (lambda a: a.reshape(-1), P("x")),
    "part of an axis": (lambda a: a.reshape(2, 8, 12), P(None, None, "y")),
    "uneven slice": (lambda a: a[3:, 2:] * 2, P(None, "y")),
    "uneven sum": (lambda a: (1 / (a[:13] + 10)).sum(0), P("y")),
    "argmax": (lambda a: a.argmax(0), P("y")),
    "cumsum": (lambda a: a.cumsum(0), P("x", "y")),
    "sort": (lambda a: jnp.sort(a, axis=1), P("x", "y")),
    "top_k": (lambda a: lax.top_k(a, 2)[0], P("x")),
    "fft": (lambda a: jnp.fft.rfft(a), P("x")),
    "roll": (lambda a: jnp.roll(a, 5, 0), P("x", "y")),
    "lookup": (lambda a: a[jnp.array([15, 0, 7])], P(None, "y")),
    "update": (lambda a: a.at[jnp.array([3, 3, 9])].add(1), P("x", "y")),
    "convolution": (convolve, P(None, None, "x", "y")),
    "lapack": (factor, P("x")),
    "random": (lambda a: a + jax.random.randint(jax.random.key(1), a.shape, 0, 99), P("x", "y")),
    "scan": (lambda a: lax.scan(lambda c, row: (c + row, None), a[0], a)[0], P("y")),
    "cond": (lambda a: lax.cond(a.sum() > 0, jnp.negative, jnp.zeros_like, a), P("x", "y")),
    "open dimension": (lambda a: constrain(a + 1, P.UNCONSTRAINED, None), P("x")),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_results_and_their_shardings(name):
    function, spec = PROGRAMS[name]
    result = jax.jit(function)(place(A, "x", "y"))
    assert result.sharding.is_equivalent_to(NamedSharding(grid(), spec), result.ndim)
    if name != "open dimension":
        np.testing.assert_allclose(result, jax.jit(function)(A), rtol=1e-5, atol=1e-4)


def test_shard_alike_passes_a_sharding_on():
    module = pytest.importorskip("jax.experimental.shard_alike", reason="this JAX has dropped it")
    result = jax.jit(lambda a: module.shard_alike(a, jnp.ones_like(a))[1])(place(A, "x", "y"))
    assert result.sharding.is_equivalent_to(NamedSharding(grid(), P("x", "y")), result.ndim)
    np.testing.assert_array_equal(result, np.ones_like(A))


def test_a_parameter_without_a_sharding_gets_one():
    compiled = jax.jit(jnp.add).lower(place(A, "y", "x"), A).compile()
    assert compiled.input_shardings[0][1].is_equivalent_to(NamedSharding(grid(), P("y", "x")), 2)


def test_two_meshes_in_one_program():
    other = jax.make_mesh((2, 4), ("a", "b"), axis_types=(AxisType.Auto,) * 2)
    sharding = NamedSharding(other, P("b", "a"))
    result = jax.jit(lambda a: a * 2, out_shardings=sharding)(place(A, "x", "y"))
    assert result.sharding == sharding
    np.testing.assert_array_equal(result, A * 2)


def test_unreduced_axes_keep_each_device_its_own_addend():
    with jax.set_mesh(grid(AxisType.Explicit)):
        a = jax.device_put(A, P(None, "y"))
        partial = jnp.einsum("ik,jk->ij", a, a, out_sharding=P(unreduced={"y"}))
        doubled = partial + partial
        np.testing.assert_array_equal(jax.reshard(doubled, P("x")), 2 * A @ A.T)
    np.testing.assert_array_equal(doubled.addressable_shards[1].data, 2 * A[:, 6:] @ A[:, 6:].T)


def test_shard_map_nested_and_partly_manual():
    def inner(block):
        return block + 100 * lax.axis_index("y")

    def outer(rows):
        rows = jax.shard_map(
            inner, in_specs=P(None, "y"), out_specs=P(None, "y"), axis_names={"y"}
        )(rows)
        return lax.all_gather(rows.sum(1, keepdims=True) + rows, "x", axis=0, tiled=True)[::4]

    result = along_x(outer, axis_names={"x"})(place(A, "x", "y"))
    whole = A + np.repeat([0, 100], 6)
    np.testing.assert_array_equal(
        result, np.tile((whole.sum(1, keepdims=True) + whole)[::4], (4, 1))
    )


@pytest.mark.parametrize(
    "dtype", [jnp.bool_, jnp.int4, jnp.bfloat16, jnp.float8_e4m3fn, jnp.complex64]
)
def test_collectives_on_types_that_kernels_lack(dtype):
    def exchange(block):
        swapped = lax.all_to_all(block, "x", 1, 0, tiled=True)
        return swapped, lax.ppermute(block, "x", [(0, 1)]), lax.pmax(block, "x")

    values = np.abs(A) % 7
    swapped, sent, largest = along_x(exchange)(values.astype(dtype))
    blocks = values.reshape(4, 4, 12)
    np.testing.assert_array_equal(swapped, np.vstack(np.hsplit(values, 4)).astype(dtype))
    np.testing.assert_array_equal(sent, np.pad(blocks[0], [(4, 8), (0, 0)]).astype(dtype))
    np.testing.assert_array_equal(largest, np.tile(blocks.max(0), (4, 1)).astype(dtype))


def test_groups_of_different_sizes():
    total = jax.pmap(lambda x: lax.psum(x, "i", axis_index_groups=[[0, 2, 3], [1]]), "i")
    np.testing.assert_array_equal(total(np.array([1, 10, 100, 1000])), [1101, 10, 1101, 1101])


def test_ragged_all_to_all():
    sizes = np.array([[1, 0, 2, 1], [0, 0, 1, 3], [2, 1, 0, 0], [1, 1, 1, 0]])  # [from, to]
    sent_from, received_at = sizes.cumsum(1) - sizes, sizes.cumsum(0) - sizes

    def exchange(rows, *lists):
        return lax.ragged_all_to_all(rows, jnp.full((5, 12), -99.0), *lists, axis_name="x")

    lists = [table.ravel() for table in (sent_from, sizes, received_at, sizes.T)]
    expected = np.full((4, 5, 12), -99.0)
    for (i, j), size in np.ndenumerate(sizes):
        rows = A[4 * i + sent_from[i, j] :][:size]
        expected[j, received_at[i, j] :][:size] = rows
    np.testing.assert_array_equal(along_x(exchange)(A, *lists), expected.reshape(20, 12))


def test_loops_whose_trips_differ_between_groups():
    def count(block):
        trips = lax.axis_index("x")
        return lax.fori_loop(0, trips, lambda _, total: total + lax.psum(block, "y"), 0 * block)

    result = along_x(count, in_specs=P("x", "y"), out_specs=P("x"))(A)
    trips = np.repeat(np.arange(4), 4)[:, None]
    np.testing.assert_array_equal(result, trips * (A[:, :6] + A[:, 6:]))


@pytest.fixture
def without_shardy():
    jax.config.update("jax_use_shardy_partitioner", False)
    try:
        if "sdy." in jax.jit(jnp.negative).lower(place(A, "x")).as_text():
            pytest.skip("this JAX always uses Shardy")
        yield
    finally:
        jax.config.update("jax_use_shardy_partitioner", True)


@pytest.mark.usefixtures("without_shardy")
def test_the_older_annotations():
    def function(a):
        return along_x(lambda block: lax.psum(block, "x"))(constrain(a.T, "y", P.UNCONSTRAINED))

    expected = np.tile(A.T.reshape(4, 3, 16).sum(0), (4, 1))
    np.testing.assert_array_equal(jax.jit(function)(place(A, "y", "x")), expected)
    with pytest.raises(jax.errors.JaxRuntimeError, match="jax_use_shardy_partitioner"):
        along_x(jnp.sin, axis_names={"x"})(place(A, "x", "y"))


@pytest.mark.skipif(jax.__version_info__ >= (0, 12, 2), reason="JAX deletes it on any backend")
def test_a_donated_array_that_no_result_fits_stays():
    a = place(A, "x")
    jax.jit(lambda a: a @ a.T, donate_argnums=0)(a)
    np.testing.assert_array_equal(a, A)
