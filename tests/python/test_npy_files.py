"""The .npy files that NumPy writes, through `kiln run` and back."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import pytest

from command import export, kiln, run_files, save

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def numbers(dtype: Any, *shape: int) -> np.ndarray:
    values = np.random.default_rng(0).integers(0, 100, shape)
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(values % 2 == 0)
    return np.asarray(values * (1 - 0.5j) if kind == "c" else values).astype(dtype)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_type_order_and_shape(tmp_path: Path, version: tuple[int, int]) -> None:
    arrays = [
        np.asarray(numbers(byte_order + code, *shape), order=order)
        for code in TYPES
        for byte_order in "<>"
        for shape, order in [
            ((), "C"),
            ((5,), "C"),
            ((2, 0, 3), "F"),
            ((2, 3, 4), "F"),
            ((3, 2), "C"),
        ]
    ]
    paths = [tmp_path / f"{i}.npy" for i in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version)
    native = [array.astype(array.dtype.newbyteorder("=")) for array in arrays]
    results = run_files(export(tmp_path, lambda *xs: xs, native), paths)
    for result, array in zip(results, native, strict=True):
        np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int4])
def test_types_that_numpy_lacks(tmp_path: Path, dtype: Any) -> None:
    x = np.arange(-3, 3).astype(dtype)
    model = export(tmp_path, lambda x: (x[::-1], x.astype("f4")), [x])
    same, wide = run_files(model, save(tmp_path, [x]))
    np.testing.assert_array_equal(same.view(dtype).astype("f4"), np.arange(2, -4, -1))
    np.testing.assert_array_equal(wide, np.arange(-3, 3))


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array(["a", "b"]), "the array holds NumPy's '<U1'"),
        (np.array([None, 1]), "the array holds NumPy's '|O'"),
        (np.zeros(2, [("a", "f4")]), "the array holds records"),
        (np.zeros(2, "datetime64[s]"), "'<M8[s]', which is not one of JAX's number types"),
        (np.zeros(2, jnp.bfloat16), "holds 2-byte elements of a type that NumPy lacks"),
    ],
)
def test_other_contents_are_refused(tmp_path: Path, array: np.ndarray, words: str) -> None:
    model = export(tmp_path, jnp.negative, [np.zeros(2, np.uint16)])
    assert words in kiln("run", model, *save(tmp_path, [array]), status=2)


def test_archives_and_parts_of_files_are_refused(tmp_path: Path) -> None:
    x = np.zeros(4, np.float32)
    model = export(tmp_path, jnp.negative, [x])
    np.savez(tmp_path / "x.npz", x)
    assert "save each array with numpy.save" in kiln("run", model, tmp_path / "x.npz", status=2)
    (path,) = save(tmp_path, [x])
    path.write_bytes(path.read_bytes()[:-1])
    assert "f32[4] takes 16 bytes, but the file holds 15" in kiln("run", model, path, status=2)
