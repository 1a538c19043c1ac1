"""Runs saved programs through the `kiln` command."""

import subprocess
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jax_kiln

PLUGIN = Path(jax_kiln.__file__).with_name("libkiln_pjrt.so")
FOLDER = PLUGIN.resolve().parent if PLUGIN.is_symlink() else Path(sysconfig.get_path("scripts"))


def kiln(*arguments: object, status: int = 0) -> str:
    """All that the command prints."""
    finished = subprocess.run(
        [FOLDER / "kiln", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        check=False,
    )
    assert finished.returncode == status, finished.stdout
    return finished.stdout


def export(
    folder: Path,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    shapes: Any = None,
    **options: Any,
) -> Path:
    """Saves the function. `shapes` are JAX's descriptions of symbolic ones, such as "b, _"."""
    specs = jax.export.symbolic_args_specs(tuple(arguments), shapes) if shapes else arguments
    path = folder / "model.bin"
    path.write_bytes(jax.export.export(jax.jit(function), **options)(*specs).serialize())
    return path


def save(folder: Path, arguments: Sequence[Any]) -> list[Path]:
    leaves = jax.tree.leaves(tuple(arguments))
    paths = [folder / f"argument{i}.npy" for i in range(len(leaves))]
    for path, leaf in zip(paths, leaves, strict=True):
        np.save(path, leaf)
    return paths


def run_files(model: Path, paths: Sequence[Path], *flags: str) -> list[np.ndarray]:
    output = model.parent / "results"
    count = len(kiln("run", model, *paths, "--output", output, *flags).splitlines())
    return [np.load(output / f"result{i}.npy") for i in range(count)]


def run_saved(model: Path, *arguments: Any) -> list[np.ndarray]:
    return run_files(model, save(model.parent, arguments))


def assert_close(results: Sequence[np.ndarray], expected: Any, tolerance: float = 1e-5) -> None:
    """`tolerance` is relative to the largest value of each result."""
    for got, want in zip(results, map(np.asarray, jax.tree.leaves(expected)), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if np.issubdtype(want.dtype, np.inexact):
            largest = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(got, want)
