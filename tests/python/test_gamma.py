"""lgamma and digamma, as the custom calls that JAX 0.12.2 and later lower them to."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax import lax

import jax_kiln
from command import assert_close, export, run_saved

EXACT = {"lgamma": lambda x: mpmath.loggamma(x).real, "digamma": mpmath.digamma}
INF, NAN = np.inf, np.nan


def call(name, x):
    """What JAX's lowering gives, on any version of JAX."""
    return jax.ffi.ffi_call(f"cpu_{name}_ffi", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)


def errors(name, x):
    """The absolute errors, and the exact values."""
    got = np.asarray(call(name, x), np.float64)
    with mpmath.workprec(120):
        exact = [EXACT[name](mpmath.mpf(float(value))) for value in x]
        return np.float64([abs(e - g) for e, g in zip(exact, got, strict=True)]), np.float64(exact)


def around(points):
    steps = 2.0 ** -np.arange(1, 53, 3)
    return np.add.outer(points, np.concatenate([steps, [0], -steps])).ravel()


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1), (np.float64, 8)])
@pytest.mark.parametrize("name", EXACT)
def test_positive_arguments_have_small_relative_errors(name, dtype, bound, x64):
    rng = np.random.default_rng(0)
    edges = around([1.4616321449683623, *np.arange(1, 7, 0.5)])
    x = np.concatenate([edges, rng.uniform(0, 8, 400), 10 ** rng.uniform(-30, 30, 100)])
    error, exact = errors(name, x.astype(dtype))
    assert np.all(error <= bound * np.spacing(abs(exact).astype(dtype)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", EXACT)
def test_negative_arguments_are_reflected(name, dtype, x64):
    rng = np.random.default_rng(0)
    x = [around([0.5, 1, 2, 30]), rng.uniform(0, 9, 200), 10 ** rng.uniform(-30, 6, 100)]
    x = -np.concatenate(x).astype(dtype)
    error, exact = errors(name, x[x != np.floor(x)])
    assert np.all(error <= 8 * np.finfo(dtype).eps * np.maximum(abs(exact), 1))


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32, np.float64])
def test_poles_and_infinities(dtype, x64):
    x = np.array([0.0, -0.0, -1, -2, -4096, INF, -INF, NAN], dtype)
    np.testing.assert_array_equal(np.float64(call("lgamma", x)), [*[INF] * 7, NAN])
    np.testing.assert_array_equal(
        np.float64(call("digamma", x)), [-INF, INF, NAN, NAN, NAN, INF, NAN, NAN]
    )


def test_they_fuse_and_call_no_handler():
    def function(x):
        return lax.lgamma(x + 1) * call("digamma", x) + call("lgamma", 2 * x)

    kernels = jax_kiln.explain(function, jnp.linspace(1, 9, 4096)).kernels
    assert len(kernels) == 1


def test_integers_are_refused():
    with pytest.raises(jax.errors.JaxRuntimeError, match="takes real floats"):
        call("lgamma", np.arange(3, dtype=np.int32))


def test_they_run_without_python_at_any_size(tmp_path):
    def function(x):
        return call("lgamma", x), call("digamma", x)

    x = np.linspace(0.1, 9, 15, dtype=np.float32).reshape(5, 3)
    checks = [jax.export.DisabledSafetyCheck.custom_call(f"cpu_{name}_ffi") for name in EXACT]
    model = export(tmp_path, function, [x], "b, _", disabled_checks=checks)
    assert_close(run_saved(model, x), (lax.lgamma(x), lax.digamma(x)))
