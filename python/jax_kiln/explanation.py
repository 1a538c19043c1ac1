"""Says where the time of a jitted function goes.

The package imports this module, and `python -m jax_kiln` must not wait for JAX. So JAX is imported
only on use.
"""

import ctypes
import dataclasses
import functools
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

_SECONDS, _LEAST_RUNS, _MOST_RUNS = 0.3, 3, 200
_Receive = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


@dataclasses.dataclass(frozen=True)
class Op:
    """An op of the user's program. The file is empty if it is unknown."""

    name: str
    file: str
    line: int


@dataclasses.dataclass(frozen=True)
class Kernel:
    """Its figures are for all its calls in one run."""

    name: str
    file: str
    line: int
    form: str
    calls: int
    seconds: float
    bytes: int
    flops: int
    limit: str | None
    share_of_limit: float | None
    notes: tuple[str, ...]
    ops: tuple[Op, ...]


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as a table. `limits` are in flops or bytes per second."""

    name: str
    seconds: float
    limits: Mapping[str, int]
    machine_was_busy: bool
    kernels: tuple[Kernel, ...]
    _table: str
    _page: str

    def __repr__(self) -> str:
        return self._table.rstrip("\n")

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained page, with the fused graph and a roofline plot."""
        Path(path).write_text(self._page, encoding="utf-8")


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Calls `function(*args, **kwargs)` several times, and times each of its kernels.

    A function that is neither jitted nor compiled is jitted first. Donated arguments stay usable.
    """
    import jax

    if "kiln" not in jax.devices("cpu")[0].client.platform_version:
        raise RuntimeError("JAX is not running on Kiln; set JAX_PLATFORMS=kiln")
    if not (hasattr(function, "lower") or isinstance(function, jax.stages.Compiled)):
        function = jax.jit(function)
    plugin = _set_up()
    run = _make_repeatable(function, args, kwargs)
    _ask(plugin.kiln_plugin_start_explaining)
    try:
        for _ in _runs(are_in_step=jax.process_count() > 1):
            run()
    except BaseException:
        plugin.kiln_plugin_finish_explaining(None)
        raise
    table, facts, page = _ask(plugin.kiln_plugin_finish_explaining)
    fields = json.loads(facts)
    fields["kernels"] = tuple(_read_kernel(**kernel) for kernel in fields["kernels"])
    return Explanation(**fields, _table=table, _page=page)


@functools.cache
def _set_up() -> ctypes.CDLL:
    from jax.extend import source_info_util

    from jax_kiln.backend import LIBRARY

    # The ops of a library's function get the line of whoever asked, not one here.
    source_info_util.register_exclusion(__file__)
    return ctypes.CDLL(str(LIBRARY))


def _make_repeatable(function: Callable[..., Any], args: Any, kwargs: Any) -> Callable[[], object]:
    """Calls it once on copies, which shows the arguments that every call needs copied."""
    import jax
    import numpy as np

    leaves, tree = jax.tree.flatten((args, kwargs))
    leaves = [jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
    copied = {i for i, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}

    def copy(array: Any) -> Any:
        # Naming the sharding would commit an array that is still free to move.
        return jax.device_put(array, array.sharding if array.committed else None, may_alias=False)

    def run() -> list[Any]:
        given = [copy(leaf) if i in copied else leaf for i, leaf in enumerate(leaves)]
        positional, named = jax.tree.unflatten(tree, jax.block_until_ready(given))
        jax.block_until_ready(function(*positional, **named))
        jax.effects_barrier()
        return given

    first = run()
    copied = {i for i in copied if first[i].is_deleted()}
    return run


def _runs(*, are_in_step: bool) -> Iterator[int]:
    """The processes of a job must all make the same number of calls."""
    deadline = time.monotonic() + _SECONDS
    for number in range(_MOST_RUNS):
        if number >= _LEAST_RUNS and (are_in_step or time.monotonic() > deadline):
            return
        yield number


def _ask(call: Any) -> list[str]:
    """Calls a function of src/pjrt/explain.h."""
    texts: list[str] = []
    call.restype = ctypes.c_bool
    if not call(_Receive(lambda text: texts.append(text.decode(errors="replace")))):
        raise RuntimeError(*texts)
    return texts


def _read_kernel(notes: list[str], ops: list[dict[str, Any]], **fields: Any) -> Kernel:
    return Kernel(**fields, notes=tuple(notes), ops=tuple(Op(**op) for op in ops))
