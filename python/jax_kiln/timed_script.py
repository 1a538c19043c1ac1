"""One side of `compare`: timed_script.py REPORT PLATFORM SCRIPT [ARGUMENT ...].

The script imports JAX itself, since it may first set variables that JAX reads on import.
"""

import importlib.util
import json
import os
import resource
import runpy
import sys
import time
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

_COMPILING = "/jax/core/compile/backend_compile_duration"
_TRACING = (
    "/jax/core/compile/jaxpr_trace_duration",
    "/jax/core/compile/jaxpr_to_mlir_module_duration",
)


def _covered_seconds(spans: Iterable[tuple[float, float]]) -> float:
    """Spans nest, as when one jitted function calls another, and threads overlap them."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


class _Watcher:
    """An import hook that chooses JAX's platform, and then listens to what JAX reports."""

    def __init__(self, platform: str) -> None:
        self.platform = platform
        self.importing = 0.0
        self.compiling: list[tuple[float, float]] = []
        self.tracing: list[tuple[float, float]] = []
        self._is_searching = False

    def find_spec(self, name: str, *unused: Any) -> ModuleSpec | None:
        if name != "jax" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_listen(jax: ModuleType) -> None:
            os.environ["JAX_PLATFORMS"] = self.platform
            start = time.perf_counter()
            execute(jax)
            self.importing += time.perf_counter() - start
            jax.monitoring.register_event_time_span_listener(self._note)

        spec.loader.exec_module = execute_and_listen
        return spec

    def _note(self, event: str, start_time: float, end_time: float, **unused: Any) -> None:
        if event == _COMPILING:
            self.compiling.append((start_time, end_time))
        elif event in _TRACING:
            self.tracing.append((start_time, end_time))


def _finish_work() -> list[str]:
    """Waits for what the script left pending, and returns the backends that it used."""
    if "jax" not in sys.modules:
        return []
    import jax
    from jax._src import xla_bridge

    if not xla_bridge.backends_are_initialized():
        return []
    for array in jax.live_arrays():
        if not array.is_deleted():
            array.block_until_ready()
    names = {
        "Kiln" if "kiln" in client.platform_version else "jaxlib" if name == "cpu" else name
        for name, client in xla_bridge.backends().items()
    }
    return sorted(names)


def main() -> None:
    report, platform, script = sys.argv[1:4]
    sys.argv = sys.argv[3:]
    sys.path.insert(0, str(Path(script).resolve().parent))
    os.environ["JAX_PLATFORMS"] = platform
    watcher = _Watcher(platform)
    sys.meta_path.insert(0, watcher)
    start, process = time.perf_counter(), os.getpid()
    try:
        # Its globals keep its arrays alive until they are ready.
        _globals = runpy.run_path(script, run_name="__main__")
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
        _globals = {"frames": leaving}
    if os.getpid() != process:
        return
    backends = _finish_work()
    compiling = _covered_seconds(watcher.compiling)
    facts = {
        "script": time.perf_counter() - start,
        "importing": watcher.importing,
        "tracing": _covered_seconds(watcher.tracing + watcher.compiling) - compiling,
        "compiling": compiling,
        "programs": len(watcher.compiling),
        "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        "backends": backends,
    }
    Path(report).write_text(json.dumps(facts))


if __name__ == "__main__":
    main()
