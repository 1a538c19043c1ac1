"""`kiln run` and `kiln bench`, on the kinds of files that JAX saves."""

import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import Array, lax
from jaxlib.mlir.dialects import stablehlo

from command import assert_close, export, kiln, run_saved, save
from support import on_jaxlib

X = np.arange(6, dtype=np.float32).reshape(2, 3)
PARAMETERS = {"w": np.ones((3, 4), np.float32), "b": np.arange(4, dtype=np.float32)}


def layer(parameters: dict[str, Array], x: Array) -> dict[str, Array]:
    y = jnp.tanh(x @ parameters["w"] / 8) + parameters["b"]
    return {"y": y, "best": y.argmax(1)}


@pytest.mark.parametrize("shapes", [None, (None, "batch, _")])
def test_trees_are_their_leaves_and_keep_their_names(tmp_path: Path, shapes: Any) -> None:
    model = export(tmp_path, layer, [PARAMETERS, X], shapes)
    assert_close(run_saved(model, PARAMETERS, X), on_jaxlib(layer, PARAMETERS, X))
    b, w, x = save(tmp_path, [PARAMETERS, X])
    assert kiln("run", model, b, w, x).startswith("result['best']: s32[2] = 3 3\nresult['y']: ")
    expected = f"argument 1 (parameters['w']) should be f32[3,4], but {x} is f32[2,3]"
    assert expected in kiln("run", model, b, x, w, status=2)
    assert re.search(
        r"layer\(parameters\['b'\]: f32\[4\], .*x: f32\[\w+,3\]\) takes 3 arguments, but got 1",
        kiln("run", model, x, status=2),
    )


def test_a_wrong_type_is_not_converted(tmp_path: Path) -> None:
    model = export(tmp_path, lambda x: -x, [X])
    message = kiln("run", model, *save(tmp_path, [X.astype(np.float64)]), status=2)
    assert "argument 0 (x) should be f32[2,3], but " in message
    assert "argument0.npy is f64[2,3]" in message


def test_unused_donated_and_returned_arguments(tmp_path: Path) -> None:
    def function(unused: Array, x: Array, y: Array) -> Any:
        return x.at[0].add(1), y, y, jnp.float32(2)

    arguments = np.int8([1, 2]), X, -X
    model = tmp_path / "model.bin"
    model.write_bytes(
        jax.export.export(jax.jit(function, donate_argnums=1))(*arguments).serialize()
    )
    assert_close(run_saved(model, *arguments), on_jaxlib(function, *arguments))
    message = kiln("run", model, *save(tmp_path, [X, X, X]), status=2)
    assert "argument 0 should be s8[2]" in message


def test_a_key_is_its_words(tmp_path: Path) -> None:
    key = jax.random.key(7)
    model = export(tmp_path, lambda key: (jax.random.bits(key, (5,)), jax.random.split(key)), [key])
    expected = jax.random.bits(key, (5,)), jax.random.key_data(jax.random.split(key))
    assert_close(run_saved(model, jax.random.key_data(key)), expected)


@pytest.mark.parametrize("shapes", [None, "b, _"])
def test_the_cpu_is_chosen_among_platforms(tmp_path: Path, shapes: str | None) -> None:
    def function(x: Array) -> Array:
        return lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x - 1)

    model = export(tmp_path, function, [X], shapes, platforms=["tpu", "cpu", "cuda"])
    assert_close(run_saved(model, X), X + 1)


def test_another_platform_is_refused_as_jax_refuses_it(tmp_path: Path) -> None:
    model = export(tmp_path, jnp.negative, [X], platforms=["cuda"])
    assert 'exported for cuda; export it with "cpu"' in kiln("bench", model, status=2)
    unchecked = [jax.export.DisabledSafetyCheck.platform()]
    model = export(tmp_path, jnp.negative, [X], platforms=["cuda"], disabled_checks=unchecked)
    assert_close(run_saved(model, X), -X)


def test_several_devices_are_refused(tmp_path: Path) -> None:
    sharding = jax.NamedSharding(jax.make_mesh((2,), ("i",)), jax.P("i"))
    model = export(tmp_path, jnp.negative, [jax.device_put(X, sharding)])
    assert "the program is for 2 devices" in kiln("bench", model, status=1)


@pytest.mark.parametrize("version", ["0.9.0", "0.15.0", "1.0.0", "1.8.0", "1.12.0"])
def test_plain_bytecode_of_older_versions(tmp_path: Path, version: str) -> None:
    def function(x: Array) -> Any:
        return jax.nn.softmax(x @ x.T), x[x.argmax(1) % 2], jnp.cumsum(x, 0)

    specs = jax.export.symbolic_args_specs((X,), "b, _")
    text = jax.export.export(jax.jit(function))(*specs).mlir_module()
    model = tmp_path / "model.mlirbc"
    model.write_bytes(stablehlo.serialize_portable_artifact_str(text, version))
    x = np.tile(X, (3, 1))
    assert_close(run_saved(model, x), on_jaxlib(function, x))
    assert "should be f32[?,3]" in kiln("run", model, *save(tmp_path, [x.T]), status=2)


def test_the_sharding_marks_of_older_exports_change_nothing(tmp_path: Path) -> None:
    target = "xla.sdy.FuncResultSharding"
    checks = [jax.export.DisabledSafetyCheck.custom_call(target)]
    model = export(tmp_path, jax.ffi.ffi_call(target, X), [X], disabled_checks=checks)
    assert_close(run_saved(model, X), X)


def test_other_files_are_refused(tmp_path: Path) -> None:
    model = export(tmp_path, jnp.negative, [X])
    (x,) = save(tmp_path, [X])
    assert f"{x}: this is neither a program that jax.export" in kiln("run", x, model, status=2)
    assert f"{model}: this is not a .npy file" in kiln("run", model, model, status=2)
    assert "No such file" in kiln("run", tmp_path / "absent", status=2)
    assert "name the program's file" in kiln("run", status=2)
    assert f"cannot write {x}/result0.npy" in kiln("run", model, x, "--output", x, status=1)
    model.write_bytes(model.read_bytes()[:-200])
    assert "cut short or damaged" in kiln("run", model, x, status=2)


def test_bench_takes_files_shapes_or_nothing(tmp_path: Path) -> None:
    model = export(tmp_path, layer, [PARAMETERS, X])
    report = kiln("bench", model, "--runs=3")
    assert "Arguments  f32[4] f32[3,4] f32[2,3]\nResults    s32[2] f32[2,4]\n" in report
    assert "Later runs 3\n" in report
    for label in "Load", "Compile", "First run", "Best", "Mean":
        assert re.search(rf"^{label} +[0-9.]+ [um]s$", report, re.MULTILINE)

    model = export(tmp_path, layer, [PARAMETERS, X], (None, "batch, _"))
    message = kiln("bench", model, status=2)
    assert "argument 2 (x) is f32[batch,3], so the arguments' shapes are needed" in message
    b, w, _ = save(tmp_path, [PARAMETERS, X])
    assert "Results    s32[9] f32[9,4]\n" in kiln("bench", model, b, w, "9x3", "--seconds=0.01")
    assert "but it is f32[]" in kiln("bench", model, "4", "3x4", "scalar", status=2)
