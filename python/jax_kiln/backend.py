"""Loads the PJRT plugin, and creates its client."""

import functools
import os
import re
from pathlib import Path

import jax
import jaxlib
from jax._src import distributed
from jax._src.lib import _profiler
from jaxlib import xla_client

from jax_kiln import callbacks, dlpack, ffi, fork, inspection, interrupts, lowerings

LIBRARY = Path(__file__).with_name("libkiln_pjrt.so")
PLUGIN_NAME = "kiln"
# Keep these in step with the dependencies in pyproject.toml.
OLDEST_JAX = (0, 10, 2)
NEWEST_JAX = (0, 12)


def make_client(gpu: str | None = None) -> xla_client.Client:
    """The factory of the backend. JAX shows the user whatever it raises.

    `gpu` is "cuda" or "opencl".
    """
    _check_version("jax", jax.__version__)
    _check_version("jaxlib", jaxlib.__version__)
    _load_plugin()
    options = {
        **_device_count(),
        **({gpu: True} if gpu else {}),
        "asynchronous": jax.config.values["jax_cpu_enable_async_dispatch"],
        **_place_in_job(),
    }
    client = xla_client.make_c_api_client(PLUGIN_NAME, options, distributed.global_state.client)
    fork.guard_children(client)
    return client


def _check_version(package: str, version: str) -> None:
    numbers = tuple(int(number) for number in re.findall(r"\d+", version)[:3])
    if numbers < OLDEST_JAX or numbers[:2] > NEWEST_JAX:
        oldest, newest = (".".join(map(str, bound)) for bound in (OLDEST_JAX, NEWEST_JAX))
        raise RuntimeError(
            f"Kiln supports jax and jaxlib from {oldest} to {newest}.x, "
            f"but {package} {version} is installed"
        )


@functools.cache
def _load_plugin() -> None:
    try:
        api = xla_client.load_pjrt_plugin_dynamically(PLUGIN_NAME, str(LIBRARY))
    except RuntimeError as error:
        raise RuntimeError(f"Kiln cannot load {LIBRARY}: {error}") from error
    xla_client.initialize_pjrt_plugin(PLUGIN_NAME)
    _profiler.register_plugin_profiler(api)
    registry = ffi.Registry(LIBRARY)
    callbacks.register(registry)
    inspection.register(registry)
    registry.receive_from_jax()
    dlpack.mend_copying_imports()
    lowerings.register()
    interrupts.register(LIBRARY)


def _device_count() -> dict[str, int]:
    """The client's option, as for jaxlib: from JAX's option, or else XLA's flag."""
    count: int = jax.config.values["jax_num_cpu_devices"]
    if count >= 0:
        return {"device_count": count}
    flags = os.environ.get("XLA_FLAGS", "")
    counts = re.findall(r"--xla_force_host_platform_device_count=(\d+)", flags)
    return {"device_count": int(counts[-1])} if counts else {}


def _place_in_job() -> dict[str, int]:
    """The client's options for what `jax.distributed.initialize` has found."""
    job = distributed.global_state
    if job.client is None:
        return {}
    host = (job.coordinator_address or "").rpartition(":")[0]
    minutes = jax.config.values["jax_cpu_get_global_topology_timeout_minutes"]
    return {
        "process_index": job.process_id,
        "process_count": job.num_processes,
        "timeout_ms": min(minutes * 60_000, 2**31 - 1),
        # If all reach the coordinator through loopback, Kiln listens nowhere else.
        "one_host": host in ("localhost", "127.0.0.1", "[::1]"),
    }
