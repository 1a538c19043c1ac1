"""What the wheel holds for C programs."""

import importlib.metadata
import subprocess
import sysconfig
import zlib
from pathlib import Path

import numpy as np
import pytest

import jax_kiln
from support import run

ROOT = Path(__file__).parents[2]
PREFIX = Path(jax_kiln.__file__).parent

pytestmark = [
    pytest.mark.processes,
    pytest.mark.skipif(
        PREFIX.parent == ROOT / "python", reason="a checkout is in use, not a wheel"
    ),
]


def ask(*flags):
    return run(["-m", "jax_kiln", *flags]).split()


@pytest.mark.slow
def test_examples_build_through_pkg_config_and_cmake():
    assert (Path(*ask("--pkgconfigdir")) / "kiln.pc").is_file()
    subprocess.run(
        [ROOT / "tests/installed/check-package", "--prefix", *ask("--prefix")], check=True
    )


def test_the_printed_flags_build_a_program(tmp_path):
    source, program = ROOT / "examples/c/classify.c", tmp_path / "classify"
    subprocess.run(["cc", source, *ask("--cflags", "--libs"), "-o", program], check=True)
    assert subprocess.check_output(program, text=True).startswith("0.736 0.164 0.100")


@pytest.mark.slow
def test_a_trained_model_is_served_from_c(tmp_path: Path) -> None:
    model, program = tmp_path / "spirals.bin", tmp_path / "serve"
    run([ROOT / "examples/train_spirals.py", model])
    source = ROOT / "examples/c/serve.c"
    subprocess.run(["cc", source, *ask("--cflags", "--libs"), "-o", program], check=True)
    on_each_arm = ["-0.5", "0", "0.25", "-0.43", "0.25", "0.43"]
    odds = subprocess.check_output([program, model, *on_each_arm], text=True, env={})
    np.testing.assert_allclose(np.loadtxt(odds.splitlines()), np.eye(3), atol=0.1)


def test_the_command_is_installed():
    command = Path(sysconfig.get_path("scripts")) / "kiln"
    version = importlib.metadata.version("jax-kiln")
    assert subprocess.check_output([command, "--version"], text=True) == f"kiln {version}\n"


def test_the_wheel_is_small():
    files = importlib.metadata.files("jax-kiln")
    assert sum(len(zlib.compress(file.read_binary())) for file in files if file.hash) < 5e6
