"""Runs a script on each backend, in processes of their own, and talks to them in lines of JSON.

Kiln takes the place of jaxlib's CPU backend, so the two cannot share a process. They need not share
a Python either.
"""

import argparse
import json
import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

# Long enough for the threads of the backend that ran last to stop spinning.
SETTLE_SECONDS = 0.15


class BenchmarkError(Exception):
    """A process failed, or the backends disagree."""


@dataclass(frozen=True)
class Backend:
    name: str
    python: str
    variables: dict[str, str]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peer-python",
        default=sys.executable,
        metavar="PYTHON",
        help="run jaxlib in this interpreter, to compare with another version of it",
    )
    parser.add_argument(
        "--peer-flags", default="", metavar="FLAGS", help="jaxlib's XLA_FLAGS: --peer-flags=--xla_…"
    )
    parser.add_argument("--platform", default="kiln", help="Kiln's: kiln, kiln_cuda or kiln_opencl")
    parser.add_argument("--peer-platform", default="cpu", help="jaxlib's: cpu, or cuda")
    parser.add_argument(
        "--timeout", type=float, default=300, metavar="SECONDS", help="limit for any one step"
    )


def from_options(options: argparse.Namespace) -> tuple[Backend, Backend]:
    """Returns jaxlib and Kiln. Every pair of figures is in this order."""
    peer = {"JAX_PLATFORMS": options.peer_platform, "XLA_FLAGS": options.peer_flags}
    if options.peer_platform == "cuda":
        # It must leave memory for Kiln, and multiply f32 as Kiln does and not as tf32.
        peer |= {
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "NVIDIA_TF32_OVERRIDE": "0",
            "JAX_DEFAULT_MATMUL_PRECISION": "highest",
        }
    return (
        Backend("jaxlib", options.peer_python, peer),
        Backend("Kiln", sys.executable, {"JAX_PLATFORMS": options.platform}),
    )


class Process:
    """A script that runs on a backend, and answers through `send`."""

    def __init__(self, backend: Backend, script: str, arguments: list[str], timeout: float) -> None:
        self.name = backend.name
        self.timeout = timeout
        # A program from the persistent cache would not be compiled at all.
        common = {"JAX_ENABLE_X64": "true", "JAX_ENABLE_COMPILATION_CACHE": "false"}
        try:
            self.child = subprocess.Popen(
                [backend.python, script, *arguments],
                env=os.environ | common | backend.variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        except OSError as error:
            raise BenchmarkError(f"{self.name}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.kill()
        self.child.communicate()

    def send(self, request: object) -> None:
        assert self.child.stdin
        self.child.stdin.write(f"{json.dumps(request)}\n".encode())

    def receive(self) -> Any:
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], self.timeout)[0]:
            raise BenchmarkError(f"{self.name} gave no answer in {self.timeout:g} s")
        line = self.child.stdout.readline()
        if not line:
            raise BenchmarkError(f"{self.name} ended with status {self.child.wait()}")
        return json.loads(line)

    def ask(self, request: object) -> Any:
        self.send(request)
        return self.receive()

    def time(self, seconds: float) -> float:
        """Has `worker.serve_timings` call for that long, and returns the median time of a call."""
        time.sleep(SETTLE_SECONDS)
        return float(self.ask(seconds))


def send(answer: object) -> None:
    """Answers the process that started this one."""
    print(json.dumps(answer), flush=True)


def median_seconds(call: Callable[[], object], seconds: float) -> float:
    """The median time of the calls that fit in that long, and of three at least."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_in_turns(processes: list[Process], rounds: int, seconds: float) -> list[float]:
    """Each process's best round. Taking turns spreads a noisy spell over all of them."""
    turns = [[process.time(seconds) for process in processes] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def check_close(expected: np.ndarray, actual: np.ndarray, tolerance: float, what: str) -> None:
    """The tolerance is relative to the largest expected value."""
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        raise BenchmarkError(f"{what} is {actual.dtype}{actual.shape} on Kiln only")
    if expected.dtype.kind in "fc":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        same = np.allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)
    else:
        same = np.array_equal(actual, expected)
    if not same:
        raise BenchmarkError(f"{what} differs between the backends")
