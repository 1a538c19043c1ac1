"""kiln_cuda through JAX, on the simulator in tests/cuda, which the C tests' build makes."""

from pathlib import Path

import pytest

from support import run_code

ROOT = Path(__file__).parents[2]
BUILDS = [ROOT / name / "tests/cuda/libcuda_simulator.so" for name in ("build-test", "build")]
SIMULATOR = next((path for path in BUILDS if path.exists()), None)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not SIMULATOR, reason="the CUDA simulator is not built"),
]


@pytest.fixture
def simulate(tmp_path):
    """Runs code, and returns what it prints and the kinds of work that the libraries did."""

    def run(code, **options):
        log = tmp_path / "work"
        log.write_text("")
        usual = {
            "JAX_PLATFORMS": "kiln_cuda",
            "JAX_NUM_CPU_DEVICES": None,
            "LD_LIBRARY_PATH": f"{tmp_path}:{SIMULATOR.parent}",
            "SIMULATED_LOG": log,
            "KILN_KERNEL_CACHE": tmp_path / "kernels",
        }
        return run_code(code, **{**usual, **options}), set(log.read_text().splitlines())

    return run


def break_library(folder, name):
    """Puts a library without NVIDIA's functions under one of their names."""
    maps = Path("/proc/self/maps").read_text().split()
    (folder / name).symlink_to(next(word for word in maps if "/libm.so" in word))


NETWORK = f"""
    import sys
    sys.path.insert(0, {str(Path(__file__).parent)!r})
    from support import assert_matches_jaxlib

    def loss(parameters, x):
        first, second, dense = parameters
        layouts = ("NHWC", "HWIO", "NHWC")
        for weights, strides in ((first, (1, 1)), (second, (2, 2))):
            x = jax.lax.conv_general_dilated(x, weights, strides, "SAME", dimension_numbers=layouts)
            x = jnp.tanh(x)
        return jnp.mean(jnp.tanh(x.reshape(-1, 64) @ dense))

    rng = np.random.default_rng(0)
    shapes = [(3, 3, 16, 32), (3, 3, 32, 64), (64, 256), (4, 16, 16, 16)]
    *parameters, x = (rng.normal(0, 0.2, shape).astype(np.float32) for shape in shapes)
    assert_matches_jaxlib(jax.grad(loss), parameters, x, tolerance=1e-5)
"""


def test_a_network_trains_through_cublas_and_cudnn_and_then_compiles_from_the_cache(simulate):
    libraries = {"cublas", "cudnn forward", "cudnn data", "cudnn filter"}
    assert simulate(NETWORK)[1] == libraries | {"nvrtc"}
    assert simulate(NETWORK)[1] == libraries


def test_a_missing_library_is_named_once_and_kilns_kernels_do_its_work(simulate, tmp_path):
    break_library(tmp_path, "libcudnn.so.9")
    output, work = simulate(NETWORK)
    assert output.count("warning: this cuDNN 9 lacks") == 1
    assert work == {"cublas", "nvrtc"}


def test_no_device_and_no_compiler_say_so(simulate, tmp_path):
    output, _ = simulate("jax.devices()", succeeds=False, SIMULATED_DEVICES=0)
    assert "CUDA has no device" in output
    break_library(tmp_path, "libnvrtc.so.13")
    assert "NVRTC lacks" in simulate("jax.devices()", succeeds=False)[0]


def test_loops_donation_callbacks_and_a_lack_of_memory(simulate):
    code = """
        import pytest

        x = np.arange(40_000, dtype=np.int32)
        turn = lambda _, y: jnp.roll(y, 1) + y.max() % 3
        expected = x
        for _ in range(20):
            expected = np.roll(expected, 1) + expected.max() % 3
        loop = jax.jit(lambda y: jax.lax.fori_loop(0, 20, turn, y), donate_argnums=0)
        given = jax.device_put(x)
        np.testing.assert_array_equal(loop(given), expected)
        assert given.is_deleted()

        for gibibytes in (5, 50):
            with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
                jnp.zeros((gibibytes, 1 << 28), jnp.float32).block_until_ready()
        negated = jax.jit(lambda y: jax.pure_callback(np.negative, y, y + 1))(x)
        np.testing.assert_array_equal(negated, -x - 1)
    """
    assert "graph" in simulate(code)[1]


COLLECTIVES = """
    import pytest
    from jax.sharding import Mesh, PartitionSpec as P

    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
    both = ("a", "b")

    def sharded(function):
        return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=P(both), out_specs=P(both)))

    def exchange(x):
        row = x[0]
        results = (
            jax.lax.psum(row, "b"),
            jax.lax.pmax(row, both),
            jax.lax.pmin(row.astype(jnp.int32), "a"),
            jax.lax.all_gather(row, both),
            jax.lax.psum_scatter(row, both, tiled=True),
            jax.lax.all_to_all(row, both, 0, 0, tiled=True),
            jax.lax.ppermute(row, both, [(0, 1), (1, 3), (2, 2)]),
        )
        return [result[None] for result in results]

    x = np.arange(32, dtype=np.float32).reshape(4, 8) * 7 % 11
    grid = x.reshape(2, 2, 8)
    expected = (
        grid.sum(1).repeat(2, 0),
        np.tile(x.max(0), (4, 1)),
        np.tile(grid.min(0), (2, 1)),
        np.tile(x, (4, 1, 1)),
        x.sum(0).reshape(4, 2),
        x.reshape(4, 4, 2).swapaxes(0, 1).reshape(4, 8),
        np.stack([0 * x[0], x[0], x[2], x[1]]),
    )
    for got, want in zip(sharded(exchange)(x), expected, strict=True):
        np.testing.assert_array_equal(got, want)

    def check(y):
        if y[0, 0] < 0:
            raise ValueError("one device fails")
        return y

    fragile = sharded(lambda y: jax.lax.psum(jax.pure_callback(check, y, y), both))
    for _ in range(2):
        np.testing.assert_array_equal(fragile(x)[0], x.sum(0))
        with pytest.raises(Exception, match="one device fails"):
            fragile(x - (np.arange(4) == 2)[:, None] * np.float32(100)).block_until_ready()
"""


def test_collectives_go_to_nccl_and_survive_a_failing_device(simulate):
    work = simulate(COLLECTIVES, SIMULATED_DEVICES=4)[1]
    assert {"nccl all-reduce", "nccl all-gather", "nccl reduce-scatter", "nccl send"} <= work


def test_devices_that_share_a_card_exchange_through_the_host(simulate):
    assert simulate(COLLECTIVES, JAX_NUM_CPU_DEVICES=4)[1] == {"nvrtc"}
