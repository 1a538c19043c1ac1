"""The names that users' code may rely on. Add to them on purpose, and never remove one.

tests/exports.txt does the same for the C libraries.
"""

import dataclasses
import inspect
import re
import tomllib
from pathlib import Path

import pytest

import jax_kiln
import jax_plugins.kiln
from command import kiln
from support import run


def members(cls: type) -> list[str]:
    names = [field.name for field in dataclasses.fields(cls)] + list(vars(cls))
    return sorted({name for name in names if not name.startswith("_")})


def test_the_package() -> None:
    assert jax_kiln.__all__ == ["Explanation", "explain"]
    public = [
        name
        for name, value in vars(jax_kiln).items()
        if not name.startswith("_") and not inspect.ismodule(value)
    ]
    assert sorted(public) == jax_kiln.__all__
    assert list(inspect.signature(jax_kiln.explain).parameters) == ["function", "args", "kwargs"]


def test_an_explanation() -> None:
    from jax_kiln.explanation import Kernel, Op

    assert " ".join(members(jax_kiln.Explanation)) == (
        "kernels limits machine_was_busy name seconds write_html"
    )
    assert members(Op) == ["file", "line", "name"]
    assert " ".join(members(Kernel)) == (
        "bytes calls file flops form limit line name notes ops seconds share_of_limit"
    )


def test_the_hook_that_jax_finds() -> None:
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["name"] == "jax-kiln"
    assert project["entry-points"] == {"jax_plugins": {"kiln": jax_plugins.kiln.__name__}}
    assert not inspect.signature(jax_plugins.kiln.initialize).parameters


@pytest.mark.processes
def test_the_commands() -> None:
    flags = set(re.findall(r"--(\w+)", run(["-m", "jax_kiln", "--help"])))
    assert flags == {"help", "cflags", "libs", "prefix", "pkgconfigdir"}
    assert "jax_kiln compare" in run(["-m", "jax_kiln", "compare", "--help"])
    commands = re.findall(r"^  (\w+) ", kiln("--help"), re.MULTILINE)
    assert " ".join(sorted(commands)) == "bench collectives driver explain gemm info run tune"
