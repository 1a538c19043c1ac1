"""Runs a script on jaxlib and on Kiln, each in a new process, and reports the times."""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

_PLATFORMS = {"jaxlib": "cpu", "Kiln": "kiln"}
_TIMED_SCRIPT = Path(__file__).with_name("timed_script.py")


@dataclasses.dataclass(frozen=True)
class _Outcome:
    """Times are in seconds. All but the first two fields come from timed_script.py."""

    output: bytes
    whole: float
    script: float
    importing: float
    tracing: float
    compiling: float
    programs: int
    peak_bytes: int
    backends: list[str]

    @property
    def rest(self) -> float:
        return max(self.script - self.importing - self.tracing - self.compiling, 0)


class _Failure(Exception):
    pass


def _run(backend: str, command: Sequence[str], *, shows_output: bool) -> _Outcome:
    with tempfile.TemporaryDirectory(prefix="kiln-compare-") as folder:
        report = Path(folder, "report.json")
        start = time.perf_counter()
        # With -P, this package's modules do not hide the script's own.
        with subprocess.Popen(
            [sys.executable, "-P", _TIMED_SCRIPT, report, _PLATFORMS[backend], *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as process:
            output = b"".join(_echo(line, shows_output) for line in process.stdout or ())
        whole = time.perf_counter() - start
        if process.returncode:
            ending = "status" if process.returncode > 0 else "signal"
            raise _Failure(f"on {backend}, it ended with {ending} {abs(process.returncode)}")
        if not report.exists():
            raise _Failure(f"on {backend}, it left Python before its times were written")
        outcome = _Outcome(output, whole, **json.loads(report.read_text()))
    if not outcome.backends:
        raise _Failure("it ran nothing with JAX in its own process")
    if outcome.backends != [backend]:
        raise _Failure(f"it ran on {' and '.join(outcome.backends)} in place of {backend}")
    return outcome


def _echo(line: bytes, is_shown: bool) -> bytes:
    if is_shown:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    return line


def _print_table(jaxlib: _Outcome, kiln: _Outcome) -> None:
    def print_row(title: str, *cells: str) -> None:
        print(f"{title:<24}" + "".join(f"{cell:>13}" for cell in cells))

    print_row("", "jaxlib", "Kiln", "jaxlib/Kiln")
    for title, field in (
        ("whole process", "whole"),
        ("  importing JAX", "importing"),
        ("  tracing, lowering", "tracing"),
        ("  compiling", "compiling"),
        ("  running, and the rest", "rest"),
    ):
        theirs, ours = getattr(jaxlib, field), getattr(kiln, field)
        ratio = f"{theirs / ours:.2f}x" if theirs and ours else "-"
        print_row(title, f"{theirs:.3f} s", f"{ours:.3f} s", ratio)
    sizes = (f"{each.peak_bytes / 1e6:.0f} MB" for each in (jaxlib, kiln))
    print_row("peak memory", *sizes, f"{jaxlib.peak_bytes / kiln.peak_bytes:.2f}x")
    print_row("programs compiled", str(jaxlib.programs), str(kiln.programs))
    if jaxlib.output or kiln.output:
        print("Both printed the same." if jaxlib.output == kiln.output else "Their output differs.")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("python -m jax_kiln compare", description=__doc__)
    parser.add_argument(
        "--rounds", type=_positive, default=1, help="runs on each; the fastest counts (default 1)"
    )
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    parsed = parser.parse_args(arguments)
    if not Path(parsed.script).is_file():
        parser.error(f"there is no file {parsed.script!r}")
    outcomes: dict[str, list[_Outcome]] = {backend: [] for backend in _PLATFORMS}
    command = [parsed.script, *parsed.arguments]
    try:
        for number in range(1, parsed.rounds + 1):
            for backend, runs in outcomes.items():
                print(f"==> {backend}" + (f", round {number}" if number > 1 else ""), flush=True)
                runs.append(_run(backend, command, shows_output=number == 1))
    except _Failure as failure:
        print(f"cannot compare {parsed.script!r}: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print()
    _print_table(*(min(each, key=lambda outcome: outcome.whole) for each in outcomes.values()))
    return 0
