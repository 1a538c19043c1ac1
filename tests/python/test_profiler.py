"""jax.profiler and Linux's perf see Kiln's kernels under the user's names."""

import gzip
import inspect
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from jax.sharding import PartitionSpec

from support import line_of, run_code

FILE = Path(__file__).name


def network(x, w):
    with jax.named_scope("first"):
        x = jax.nn.relu(x @ w)
    x = jnp.sort(x)
    return jax.lax.scan(lambda x, _: (jnp.tanh(x @ w), None), x, length=4)[0]


def operands():
    return jax.device_put(list(np.random.default_rng(0).random((2, 128, 128), np.float32)))


def trace(folder, work):
    """The events of the trace that Perfetto loads: those of Kiln by line, and all others."""
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        jax.block_until_ready(work())
    (path,) = folder.rglob("perfetto_trace.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    (kiln,) = (
        event["pid"]
        for event in events
        if event.get("name") == "process_name" and "Kiln" in event["args"]["name"]
    )
    lines, others = {}, []
    for event in events:
        if event.get("ph") == "X":
            (lines.setdefault(event["tid"], []) if event["pid"] == kiln else others).append(event)
    return list(lines.values()), others


def encloses(outer, inner, slack_us=0.001):
    return (
        outer["ts"] - slack_us <= inner["ts"]
        and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"] + slack_us
    )


def test_a_trace_names_kernels_after_ops_and_lines(tmp_path):
    function, arguments = jax.jit(network), operands()
    expected = function(*arguments).block_until_ready()
    results = []

    def work():
        with jax.profiler.TraceAnnotation("step"):
            results.append(function(*arguments).block_until_ready())

    (events,), others = trace(tmp_path, work)
    np.testing.assert_array_equal(results[0], expected)
    first, sort, scan = (line_of(network, text) for text in ("relu", "sort", "scan"))
    assert [event["name"] for event in events] == [
        "jit_network",
        f"first/dot_general+max ({FILE}:{first})",
        f"jit(sort)/sort ({FILE}:{sort})",
        f"while ({FILE}:{scan})",
        *[f"while/dot_general+tanh ({FILE}:{scan})"] * 4,
    ]
    assert events[1]["args"]["source"] == f"{inspect.getfile(network)}:{first}"
    assert events[1]["args"]["op"] == "jit(network)/first/dot_general"
    assert int(events[1]["args"]["bytes_accessed"]) == 3 * 128 * 128 * 4
    assert all(encloses(events[0], event) for event in events)
    assert all(encloses(events[3], event) for event in events[4:])
    # Kiln's clock has the profiler's epoch.
    (step,) = (event for event in others if event["name"] == "step")
    assert encloses(step, events[0], slack_us=10e6)


def test_a_program_that_was_stored_is_traced_too(tmp_path):
    arguments = operands()
    compiled = jax.jit(network).lower(*arguments).compile()
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=jax.devices()[:1]
    )
    (events,), _ = trace(tmp_path, lambda: loaded(*arguments))
    assert events[1]["name"].startswith("first/dot_general+max")


def test_each_device_has_a_line(tmp_path):
    mesh = jax.make_mesh((2,), ("i",), devices=jax.devices()[:2])
    x = jax.device_put(np.ones((2, 4096), np.float32), jax.NamedSharding(mesh, PartitionSpec("i")))
    total = jax.shard_map(
        lambda x: jax.lax.psum(jnp.exp(x), "i"), mesh=mesh, out_specs=PartitionSpec()
    )
    lines, _ = trace(tmp_path, lambda: jax.jit(total)(x))
    assert len(lines) == 2
    assert all(any("psum" in event["name"] for event in line) for line in lines)


def test_a_long_loop_does_not_fill_the_trace(tmp_path):
    trips, x = 100_010, jax.device_put(np.ones(1024, np.float32))
    spin = jax.jit(lambda x: jax.lax.fori_loop(0, trips, lambda _, x: jnp.cos(x[::-1]), x))
    with jax.profiler.trace(tmp_path):
        spin(x).block_until_ready()
    (path,) = tmp_path.rglob("*.xplane.pb")
    plane = jax.profiler.ProfileData.from_file(str(path)).find_plane_with_name(
        "/device:CUSTOM:Kiln"
    )
    (line,) = plane.lines
    events = list(line.events)
    assert len(events) == 100_001
    assert dict(events[0].stats)["later kernels not shown"] >= 10


def test_a_run_that_fails_ends_its_events(tmp_path):
    def refuse(x):
        raise ValueError("refused")

    def failing(x):
        return jax.lax.fori_loop(0, 3, lambda _, x: jax.pure_callback(refuse, x, x), x)

    def work():
        with pytest.raises(Exception, match="refused"):
            jax.jit(failing)(np.float32(1)).block_until_ready()

    (events,), _ = trace(tmp_path, work)
    (loop,) = (event for event in events if event["name"].startswith("while ("))
    assert "pure_callback" in events[-1]["name"]
    assert encloses(loop, events[-1])


def protobuf_fields(message):
    """The pairs of field number and value, for varints and strings."""
    stream = iter(message)

    def varint(byte):
        return byte if byte < 128 else byte - 128 + 128 * varint(next(stream))

    for first in stream:
        number, kind = divmod(varint(first), 8)
        value = varint(next(stream))
        yield number, bytes(next(stream) for _ in range(value)) if kind == 2 else value


def test_the_memory_profile_counts_live_arrays():
    size_bytes = 4 * 123_457

    def profiled_sizes():
        profile = protobuf_fields(gzip.decompress(jax.profiler.device_memory_profile()))
        samples = (dict(protobuf_fields(value)) for number, value in profile if number == 2)
        # A sample's values are a count, here of one byte, and a size.
        return [dict(protobuf_fields(b"\x08" + sample[2][1:]))[1] for sample in samples]

    array = jax.jit(lambda: jnp.arange(size_bytes // 4))()
    assert size_bytes in profiled_sizes()
    array.delete()
    assert size_bytes not in profiled_sizes()


HOT_PROGRAM = """
import os, jax, jax.numpy as jnp
def hot(x):
    with jax.named_scope("two\\nlines"):
        return jnp.sin(jnp.sin(jnp.sin(x)))
x, hot = jnp.ones(1 << 18), jax.jit(hot)
for _ in range(300):
    hot(x).block_until_ready()
print(os.getpid())
"""
HOT_SYMBOL = "kiln:jit_hot/two?lines/sin (<string>:5)"


@pytest.mark.processes
def test_perf_resolves_generated_code(tmp_path, monkeypatch):
    record = ["perf", "record", "-qN", "-e", "cpu-clock:u", "-o", tmp_path / "perf.data"]
    if not shutil.which("perf") or subprocess.run([*record, "true"], check=False).returncode:
        pytest.skip("perf is missing, or may not record here")
    monkeypatch.setenv("KILN_PERF_MAP", "1")
    pid = int(subprocess.check_output([*record, sys.executable, "-c", HOT_PROGRAM]))
    try:
        report = subprocess.check_output(
            ["perf", "report", "--stdio", "--sort=symbol", f"--dsos=[JIT] tid {pid}"],
            cwd=tmp_path,
            text=True,
        )
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()
    assert re.findall(r"\[\.\] (.*\))", report)[0] == HOT_SYMBOL


@pytest.mark.processes
def test_the_map_for_perf_is_not_written_through_a_link(tmp_path):
    target = tmp_path / "precious"
    target.write_text("kept")
    output = run_code(
        f"""
        import os
        path = f"/tmp/perf-{{os.getpid()}}.map"
        os.symlink({str(target)!r}, path)
        try:
            jnp.arange(3)
        finally:
            os.unlink(path)
        """,
        succeeds=False,
        KILN_PERF_MAP=1,
    )
    assert "KILN_PERF_MAP: cannot write /tmp/perf-" in output
    assert target.read_text() == "kept"
