"""Programs exported with symbolic shapes, compared with the same ones traced for fixed shapes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import Array, lax

from command import assert_close, export, kiln, run_saved, save


def views(x: Array) -> Any:
    b, n = x.shape
    return (
        x.T.reshape(-1),
        x[1:, ::2],
        x[::-1, -1],
        jnp.pad(x, ((1, n), (0, 2))),
        lax.pad(x, 0.0, ((0, 0, n), (-1, 0, 0))),
        jnp.concatenate([x, x[:1], x]),
        jnp.tile(x, (2, 1)),
        jnp.roll(x, 2, 0),
        jnp.tril(x),
        jnp.arange(b * n // 2 + b % 2) + jnp.int32(n),
        lax.bitcast_convert_type(x, jnp.uint8),
        lax.optimization_barrier(x),
    )


def reductions(x: Array) -> Any:
    return (
        x.mean(0),
        x.argmax(1),
        jax.nn.softmax(x),
        jnp.cumsum(x, 0),
        lax.cummax(x, 1, reverse=True),
        lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (2, 1), "SAME"),
        jnp.sort(x, 0),
        jnp.argsort(x),
    )


def largest(x: Array) -> Any:
    return lax.top_k(x, 2), lax.top_k(x, x.shape[1] - 1)


def roughly_largest(x: Array) -> Any:
    return lax.approx_max_k(x, 2), lax.approx_max_k(x, x.shape[1] - 1)


def indexing(x: Array) -> Any:
    rows, start = x.argmin(0), x.argmax() % 3
    return (
        x[rows],
        jnp.take_along_axis(x, jnp.argsort(x), 1),
        x.at[rows].add(1.0),
        lax.dynamic_slice(x, (start, start), (x.shape[0] - 1, 2)),
        lax.dynamic_slice(x, (start, start), (2, 2)),
        lax.dynamic_update_slice(x, -x[1:], (start, 0)),
        jax.vmap(lambda row: row[row.argmax()])(x),
    )


def control_flow(x: Array) -> Any:
    return (
        lax.scan(lambda total, row: (total + row, total * row.shape[0]), x[0], x),
        lax.while_loop(lambda y: abs(y).sum() < 1000, lambda y: y * 2 + jnp.ones_like(y), x),
        lax.cond(x[0, 0] > 0, lambda: x[1:], lambda: jnp.zeros_like(x)[:-1]),
        lax.fori_loop(0, x.shape[0], lambda i, y: y.at[i].mul(i + 1.0), x),
    )


def functions(x: Array) -> Any:
    return lax.erf(x), jnp.arcsinh(x), jnp.log2(jnp.exp2(x)), jnp.tan(x), x.clip(0, 1)


def network(x: Array) -> Any:
    def loss(x: Array) -> Array:
        kernel = jnp.linspace(-1, 1, 18).reshape(2, 1, 3, 3)
        y = lax.conv(x[None, None], kernel, (1, 1), "SAME")
        y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 1, 1), "VALID")
        return jnp.tanh(y).sum() + jax.nn.gelu(x @ x.T).sum()

    strided = lax.conv(x[None, None], x[None, None, :3, :3], (2, 2), "SAME")
    return jax.value_and_grad(loss)(x), strided


def attention(x: Array) -> Any:
    heads = jnp.stack([x, -x], 1)[None]
    return jax.nn.dot_product_attention(heads, heads, heads, scale=0.5, is_causal=True)


def random_numbers(x: Array) -> Any:
    keys = jax.random.key(1), jax.random.key(1, impl="rbg")
    return [jax.random.normal(key, x.shape) for key in keys]


def transforms(x: Array) -> Any:
    y = jnp.stack([x, 2 * x, -x, x * x], -1)
    return jnp.fft.fft(y), jnp.fft.irfft(jnp.fft.rfft(y))


def linear_algebra(x: Array) -> Any:
    a = x @ x.T + 4 * jnp.eye(x.shape[0])
    return jnp.linalg.cholesky(a), jnp.linalg.solve(a, x)


def matrix(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    "function",
    [
        views,
        reductions,
        largest,
        roughly_largest,
        indexing,
        control_flow,
        functions,
        network,
        attention,
        random_numbers,
        transforms,
        linear_algebra,
    ],
)
def test_sizes_come_from_the_arguments(tmp_path: Path, function: Callable[..., Any]) -> None:
    model = export(tmp_path, function, [matrix(4, 4)], "b + 3, n + 3")
    for x in matrix(17, 6), matrix(4, 9):
        assert_close(run_saved(model, x), jax.jit(function)(x), 1e-4)


def test_a_program_of_fixed_shapes_may_call_a_symbolic_one(tmp_path: Path) -> None:
    x = matrix(5, 3)
    inner = jax.export.deserialize(
        bytearray(export(tmp_path, lambda x: x.mean(0), [x], "b, _").read_bytes())
    )
    model = export(tmp_path, lambda x: (inner.call(x), inner.call(x[:2])), [x])
    assert_close(run_saved(model, x), (x.mean(0), x[:2].mean(0)))


def test_a_symbol_has_one_size(tmp_path: Path) -> None:
    model = export(tmp_path, lambda x, y: x + y, [matrix(2, 3)] * 2, "batch, 3")
    message = kiln("run", model, *save(tmp_path, [matrix(2, 3), matrix(4, 3)]), status=2)
    assert (
        "argument 1 (y) should be f32[batch,3], but it is f32[4,3], "
        "and batch is 2 in argument 0 (x)"
    ) in message


@pytest.mark.parametrize(
    ("size", "words"),
    [(7, "Division had remainder 1"), (0, "Expected value >= 1 for dimension variable 'b'")],
)
def test_constraints_hold(tmp_path: Path, size: int, words: str) -> None:
    model = export(tmp_path, lambda x: x.reshape(-1, 2), [matrix(4)], "2 * b")
    assert words in kiln("run", model, *save(tmp_path, [matrix(size)]), status=2)
