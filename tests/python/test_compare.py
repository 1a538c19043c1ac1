"""python -m jax_kiln compare."""

import re

import pytest

from support import run

pytestmark = pytest.mark.processes


def compare(folder, source, *arguments, **options):
    (folder / "my script.py").write_text(source)
    return run(["-m", "jax_kiln", "compare", folder / "my script.py", *arguments], **options)


def test_a_script_runs_on_both_backends_as_it_would_alone(tmp_path):
    (tmp_path / "backend.py").write_text("NAME = 'its own module'")
    source = """
import os, sys
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["JAX_PLATFORMS"] = "cpu"
import backend, jax
total = jax.jit(lambda: jax.numpy.arange(5).sum())()
print(__name__, sys.argv[1:], backend.NAME, total, total.dtype)
print("kiln" in total.device.client.platform_version)
sys.exit(0)
"""
    output = compare(tmp_path, source, "--rounds", "a; b")
    said = "__main__ ['--rounds', 'a; b'] its own module 10 int64"
    assert f"==> jaxlib\n{said}\nFalse\n==> Kiln\n{said}\nTrue\n" in output
    assert re.search(r"compiling +\d+\.\d+ s +\d+\.\d+ s +\d+\.\d+x", output)
    assert re.search(r"programs compiled +1 +1\n", output)
    assert output.endswith("Their output differs.\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("raise ValueError('mine')", "on jaxlib, it ended with status 1"),
        ("import os; os._exit(0)", "on jaxlib, it left Python before"),
        ("print('hello')", "it ran nothing with JAX"),
        (
            "import jax; jax.config.update('jax_platforms', 'kiln'); jax.devices()",
            "it ran on Kiln in place of jaxlib",
        ),
    ],
)
def test_a_run_that_shows_nothing_is_no_comparison(tmp_path, source, message):
    output = compare(tmp_path, source, succeeds=False)
    assert message in output
    assert "jaxlib/Kiln" not in output


def test_a_missing_script_is_named(tmp_path):
    output = run(["-m", "jax_kiln", "compare", "absent.py"], succeeds=False, cwd=tmp_path)
    assert "there is no file 'absent.py'" in output
