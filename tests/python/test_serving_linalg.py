"""Linear algebra in saved programs, where there are none of JAX's LAPACK handlers."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import pytest
from jax import Array, lax

from command import assert_close, export, kiln, run_saved
from support import on_jaxlib

pytestmark = pytest.mark.usefixtures("x64")
TOLERANCES = {"f4": 1e-3, "c8": 1e-3, "f8": 1e-11, "c16": 1e-11}


def matrices(dtype: str, *shape: int) -> np.ndarray:
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imaginary if dtype[0] == "c" else real).astype(dtype)


def check(folder: Path, function: Any, *arguments: np.ndarray) -> None:
    results = run_saved(export(folder, function, arguments), *arguments)
    assert_close(results, on_jaxlib(function, *arguments), TOLERANCES[arguments[0].dtype.str[1:]])


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("f4", (5, 5)),
        ("f4", (13, 13)),
        ("f8", (150, 150)),
        ("f8", (2, 3, 70, 33)),
        ("f8", (20, 90)),
        ("f8", (60, 1)),
        ("c8", (1, 1)),
        ("c16", (2, 40, 45)),
        ("f4", (2, 0, 0)),
    ],
)
def test_lu_has_lapacks_factors_and_pivots(tmp_path: Path, dtype: str, shape: tuple) -> None:
    check(tmp_path, lax.linalg.lu, matrices(dtype, *shape))


def test_a_singular_matrix_has_factors_and_no_determinant(tmp_path: Path) -> None:
    a = matrices("f8", 40, 40)
    a[:, 7] = 0
    check(tmp_path, lambda a: (lax.linalg.lu(a), jnp.linalg.det(a)), a)


@pytest.mark.parametrize(("dtype", "size"), [("f4", 4), ("f8", 300), ("c8", 3), ("c16", 140)])
def test_cholesky_and_its_failure(tmp_path: Path, dtype: str, size: int) -> None:
    x = matrices(dtype, size, size)
    definite = x @ x.conj().T + np.eye(size, dtype=dtype)
    fails_first = np.diag(np.arange(size)).astype(dtype)
    fails_last = fails_first[::-1, ::-1]
    check(tmp_path, jnp.linalg.cholesky, np.stack([definite, -definite, fails_first, fails_last]))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_triangular_solves(tmp_path: Path, dtype: str) -> None:
    def solves(a: Array, b: Array) -> list[Array]:
        solve = lax.linalg.triangular_solve
        return [
            solve(a, b, left_side=True, lower=True),
            solve(a, b, left_side=True, transpose_a=True, conjugate_a=True),
            solve(a, b.T, lower=True, transpose_a=True, unit_diagonal=True),
        ]

    check(tmp_path, solves, matrices(dtype, 35, 35) / 8 + np.eye(35), matrices(dtype, 35, 3))


def test_other_factorizations_are_refused_by_name(tmp_path: Path) -> None:
    model = export(tmp_path, jnp.linalg.eigvalsh, [matrices("f4", 4, 4)])
    assert "No FFI handler registered for lapack_ssyevd_ffi" in kiln("bench", model, status=1)
