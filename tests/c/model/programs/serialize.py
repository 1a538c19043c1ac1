"""Rewrites the saved programs in this folder. Run it after editing one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# Source locations would hold this checkout's path.
jax.config.update("jax_traceback_in_locations_limit", 0)


def affine(w: Array, x: Array) -> Any:
    y = x @ w + jnp.arange(x.shape[0], dtype=x.dtype)[:, None]
    return {"sums": y.sum(0), "y": y}


def routines(a: Array) -> Any:
    """One of each kind of step that has working memory."""
    image = lax.conv(a[None, None], a[None, None, :3, :3], (1, 1), "SAME")[0, 0]
    return a @ a, jnp.sort(image), abs(jnp.fft.fft(a[:, :32])), jnp.linalg.solve(a, a)


def custom(x: Array) -> Array:
    call = jax.ffi.ffi_call("scale", jax.ShapeDtypeStruct(x.shape, x.dtype))
    return call(x, factor=np.float32(3), label="abc", offsets=np.int32([10, 20])) + 1


def write(function: Callable[..., Any], *shapes: str) -> None:
    scope = jax.export.SymbolicScope()
    specs = [
        jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), jnp.float32)
        for shape in shapes
    ]
    checks = [jax.export.DisabledSafetyCheck.custom_call("scale")]
    exported = jax.export.export(jax.jit(function), disabled_checks=checks)(*specs)
    Path(__file__).with_name(f"{function.__name__}.bin").write_bytes(exported.serialize())


write(affine, "3, 2", "batch, 3")
write(routines, "n + 32, n + 32")
write(custom, "n")
