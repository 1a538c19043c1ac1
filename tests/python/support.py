"""What the tests share: jaxlib as an oracle, other processes, and work that stays pending."""

import functools
import inspect
import os
import subprocess
import sys
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib import xla_client


@functools.cache
def jaxlib_client():
    return xla_client.make_cpu_client()


def on_jaxlib(function, *arguments):
    """The function's results from jaxlib's own CPU client, as NumPy arrays."""
    device = jaxlib_client().devices()[0]
    with jax.default_device(device):
        results = jax.jit(function)(*jax.device_put(arguments, device))
    assert all(leaf.device.client is device.client for leaf in jax.tree.leaves(results))
    return jax.tree.map(np.asarray, results)


def assert_matches_jaxlib(function, *arguments, tolerance=0.0):
    """`tolerance` is relative to the largest value of each result."""
    results = jax.jit(function)(*arguments)
    expected = on_jaxlib(function, *arguments)
    for got, want in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        wide = np.result_type(np.complex128 if np.iscomplexobj(want) else np.float64)
        if not jnp.issubdtype(want.dtype, jnp.inexact):
            np.testing.assert_array_equal(got, want)
            continue
        got, want = np.asarray(got).astype(wide), want.astype(wide)
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)


def run(arguments, *, succeeds=True, cwd=None, **variables):
    """Runs Python in a new process, and returns all that it prints. None unsets a variable."""
    environment = {**os.environ, **variables}
    finished = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={name: str(value) for name, value in environment.items() if value is not None},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    assert finished.returncode >= 0, f"killed by a signal:\n{finished.stdout}"
    assert (finished.returncode == 0) == succeeds, finished.stdout
    return finished.stdout


def run_code(code, **options):
    prelude = "import jax, jax.numpy as jnp, numpy as np\n"
    return run(["-c", prelude + textwrap.dedent(code)], **options)


def delay(x, steps=30_000_000):
    """A copy of `x` that is pending for some tens of milliseconds at least."""

    # A new function is a new program, of which Kiln has seen no quick run.
    def wait(x, steps):
        spun = jax.lax.fori_loop(0, steps, lambda _, y: y * 0.5 + 1, jnp.float32(0))
        return jnp.where(spun >= 0, x, jnp.zeros_like(x))

    return jax.jit(wait)(x, steps)


def aligned(array, offset_bytes=0):
    """A copy at `offset_bytes` past a multiple of 64."""
    memory = np.empty(array.nbytes + 128, np.uint8)
    start = -memory.ctypes.data % 64 + offset_bytes
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def line_of(function, text):
    """The number of the first line of `function` that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)
