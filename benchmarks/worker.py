"""The measuring side of `backends.Process`. As a script, it runs one workload."""

import os
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import jax
import jaxlib
import numpy as np

from backends import median_seconds, send

T = TypeVar("T")


def timed(function: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    result = jax.block_until_ready(function())
    return result, time.perf_counter() - start


def memory_mib(field: str) -> float:
    """VmRSS is the resident memory of this process, and VmHWM its peak."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024


def start_backend() -> str:
    """Gets start-up out of the way of the first compilation, and returns the backend's version."""
    jax.jit(lambda x: 2 * x + 1)(np.ones(3)).block_until_ready()
    version: str = jax.devices()[0].client.platform_version
    is_kiln = "kiln" in version.lower()
    if is_kiln != os.environ["JAX_PLATFORMS"].startswith("kiln"):
        sys.exit(f"error: JAX chose another backend: {version}")
    return version.splitlines()[-1] if is_kiln else f"jaxlib {jaxlib.__version__}"


def serve_timings(call: Callable[[], Any]) -> None:
    """Answers each duration that it reads with the median time of the calls that fit in it."""
    for line in sys.stdin:
        send(median_seconds(lambda: jax.block_until_ready(call()), float(line)))


def run_workload(file: str, name: str, values_file: str) -> None:
    family = runpy.run_path(file)
    if "DEVICES" in family:
        jax.config.update("jax_num_cpu_devices", family["DEVICES"])
    version = start_backend()
    function, arguments = family[name](np.random.default_rng(0))
    arguments = jax.device_put(arguments)
    compiled, compile_seconds = timed(jax.jit(function).lower(*arguments).compile)
    values, first_call_seconds = timed(lambda: compiled(*arguments))
    peak_mib = memory_mib("VmHWM")
    np.savez(values_file, *jax.tree.leaves(values))
    del values
    send(
        {
            "version": version,
            "compile": compile_seconds,
            "first_call": first_call_seconds,
            "memory": peak_mib,
        }
    )
    serve_timings(lambda: compiled(*arguments))


if __name__ == "__main__":
    run_workload(*sys.argv[1:])
