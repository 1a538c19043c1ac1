"""Elementary functions, conversions and the rules of docs/numbers.md, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

from support import run_code

UNARY = {
    "cbrt": np.cbrt,
    "cos": np.cos,
    "erf": scipy.special.erf,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "tan": np.tan,
    "tanh": np.tanh,
}
BINARY = {"atan2": np.arctan2, "pow": np.power, "rem": np.fmod}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -3.0, 1e30, -1e30, np.inf, -np.inf, np.nan]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def arguments(dtype, count=1001):
    rng = np.random.default_rng(0)
    spread = rng.standard_normal(count) * 10.0 ** rng.uniform(-8, 8, count)
    return np.concatenate([SPECIAL, spread, rng.uniform(-4, 4, count)]).astype(dtype)


def assert_within_bound(got, exact):
    """`exact` is in float64, so for a float64 result it has an ulp or two of error itself."""
    got = np.asarray(got)
    want = exact.astype(got.dtype)
    is_ordinary = np.isfinite(want) & (abs(want) >= np.finfo(got.dtype).tiny)
    flushed = np.where(np.isfinite(want), want * 0, want)
    np.testing.assert_array_equal(got[~is_ordinary], flushed[~is_ordinary])
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
    ulps = (abs(got - exact) / np.spacing(abs(want)))[is_ordinary]
    assert ulps.max() <= (2 if got.dtype == np.float32 else 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", UNARY)
def test_unary_functions_are_accurate(name, dtype, x64):
    x = arguments(dtype)
    assert_within_bound(getattr(lax, name)(x), UNARY[name](x.astype(np.float64)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_are_accurate(name, dtype, x64):
    x, y = np.meshgrid(arguments(dtype, 30), arguments(dtype, 31))
    exact = BINARY[name](x.astype(np.float64), y.astype(np.float64))
    assert_within_bound(getattr(lax, name)(x, y), exact)


@pytest.mark.parametrize("name", UNARY)
def test_a_result_does_not_depend_on_its_neighbours(name):
    function = getattr(lax, name)
    x = arguments(np.float32, 50)
    np.testing.assert_array_equal(lax.map(function, x), function(x))
    np.testing.assert_array_equal(jax.jit(lambda: function(jnp.asarray(x)))(), function(x))


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
def test_floats_saturate_to_integers(dtype, x64):
    x = np.array([np.nan, np.inf, 1e30, -np.inf, -1e30, 2.9, -0.9], np.float32)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert jnp.asarray(x).astype(dtype).tolist() == [0, high, high, low, low, 2, 0]


def test_extremes_keep_nan_and_order_zeros():
    x, y = np.float32([0.0, -0.0, np.nan, 1.0]), np.float32([-0.0, 0.0, 1.0, np.nan])
    assert str(lax.max(x, y).tolist()) == "[0.0, 0.0, nan, nan]"
    assert str(lax.min(x, y).tolist()) == "[-0.0, -0.0, nan, nan]"


def test_equal_products_cancel():
    x = np.random.default_rng(0).standard_normal(100, np.float32)
    assert not jax.jit(lambda a, b: a * a - b * b)(x, x).any()


def test_long_sums_stay_accurate():
    x = np.full(1 << 24, 0.1, np.float32)
    np.testing.assert_allclose(jnp.sum(x), x.sum(dtype=np.float64), rtol=1e-5)


@pytest.mark.processes
@pytest.mark.parametrize(("mode", "is_kept"), [("flush", False), ("keep", True)])
def test_subnormals_follow_the_setting(mode, is_kept):
    code = "print(float(jnp.exp(-100.0)) > 0, float(jnp.log(np.float32(1e-40))) > -100)"
    assert run_code(code, KILN_SUBNORMALS=mode).split()[-2:] == [str(is_kept)] * 2
