"""Asynchronous dispatch, threads, fork and exit."""

import concurrent.futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from support import delay, run_code

ENDLESS = """
def endless():
    return jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, lambda x: x * 0.5 + 1, x))(1.0)
"""


@pytest.mark.processes
def test_a_call_returns_before_its_program_ends_and_exit_does_not_wait():
    output = run_code(ENDLESS + "x = endless(); print(x.is_ready(), (x + 1).is_ready())")
    assert output.split() == ["False", "False"]


@pytest.mark.processes
def test_an_interrupt_ends_a_wait():
    code = """
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
x = endless()
try:
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    x.block_until_ready()
except KeyboardInterrupt:
    print("interrupted")
"""
    assert run_code(ENDLESS + code) == "interrupted\n"


PRESS = """
import os, signal, threading, time
def press(times=1):
    for i in range(times):
        threading.Timer(0.2 + 0.1 * i, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
count_up = jax.jit(lambda step: jax.lax.while_loop(lambda x: x < 9, lambda x: x + step, 0.0))
"""


@pytest.mark.processes
@pytest.mark.parametrize(
    "wait",
    ["x = count_up(0.0); x.block_until_ready()", "count_up(0.0).item()", "at_once(0.0)"],
    ids=["waiting", "converting", "running it"],
)
def test_ctrl_c_stops_an_endless_loop(wait):
    code = f"""
at_once = jax.jit(lambda step: jax.debug.callback(lambda: None) or count_up(step))
at_once.lower(0.0).compile(), count_up.lower(0.0).compile()
try:
    press()
    {wait}
except BaseException as error:
    print(type(error).__name__)
print(jax.jit(lambda step: count_up(step) + 1)(2.0))  # behind it on the queue
"""
    assert run_code(PRESS + code) == "KeyboardInterrupt\n11.0\n"


@pytest.mark.processes
def test_a_loop_of_known_length_takes_a_second_ctrl_c_and_other_handlers_stop_nothing():
    code = """
def survives(x, times):
    press(times)
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        try:
            time.sleep(0.05)
        except KeyboardInterrupt:
            pass
    return not x.is_ready()
step = lambda _, x: jax.lax.fori_loop(0, 2**30, lambda _, y: jnp.sin(y), x)
counted = jax.jit(lambda x: jax.lax.fori_loop(0, 2**30, step, x))(1.0)
print(survives(counted, 1))
press()
try:
    time.sleep(60)
except KeyboardInterrupt:
    pass
try:
    counted.block_until_ready()
except jax.errors.JaxRuntimeError as error:
    print(error)
signal.signal(signal.SIGINT, lambda *_: None)
print(survives(count_up(0.0), 2))
"""
    assert run_code(PRESS + code) == "True\nCANCELLED: the execution was cancelled\nTrue\n"


@pytest.mark.processes
def test_dispatch_can_be_made_synchronous():
    code = """
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        spin = lambda n: jax.lax.fori_loop(0, n, lambda _, y: y * 0.5 + 1, 0.0)
        assert jax.jit(spin)(30_000_000).is_ready()
    """
    run_code(code)


def test_more_calls_than_the_queue_holds_keep_their_order():
    x = delay(jnp.int32(0))
    expected = 0
    for i in range(200):
        x = (x * 3 + i) % 1009
        expected = (expected * 3 + i) % 1009
    assert x == expected


def test_a_deleted_argument_lives_until_its_program_ends():
    x = jnp.arange(100_000.0)
    y = delay(x)
    x.delete()
    jnp.zeros(100_000).block_until_ready()
    np.testing.assert_array_equal(y, np.arange(100_000))


@pytest.mark.parametrize("size", [4, 200])
def test_threads_share_programs_and_compile_their_own(size):
    shared = jax.jit(lambda x: x @ jnp.eye(size) + 1, donate_argnums=0)

    def work(seed):
        x = jax.device_put(np.full((size, size), seed, np.float32), jax.devices()[seed % 2])
        for _ in range(30):
            x = shared(x)
        return np.asarray(jax.jit(lambda x: x - seed)(x))

    with concurrent.futures.ThreadPoolExecutor(6) as threads:
        assert all((result == 30).all() for result in threads.map(work, range(12)))


@pytest.mark.processes
def test_a_forked_child_has_pending_results_and_runs_compiled_programs():
    code = """
        import os, signal
        jax.jit(jnp.sort)(jax.nn.relu(jnp.ones(3)))  # several functions start the threads of MLIR
        square = jax.jit(lambda x: x @ x / 256)
        pending = square(square(jnp.ones((512, 512))))
        child = os.fork()
        signal.alarm(200)  # a child that hangs must not outlive the test
        assert (np.asarray(square(pending)) == 128).all()
        try:
            print("parent compiles", jax.jit(jnp.max)(pending))
        except RuntimeError as error:
            print(error)
        assert child == 0 or os.waitpid(child, 0)[1] == 0
    """
    output = run_code(code)
    assert "parent compiles 8.0" in output
    assert "in a forked process" in output


def test_transfer_guard():
    double = jax.jit(lambda x: x * 2)
    x = jax.device_put(np.ones(3))
    with jax.transfer_guard("disallow"):
        y = double(x)
        with pytest.raises(Exception, match="Disallowed host-to-device transfer"):
            double(np.ones(3))
    assert y.tolist() == [2, 2, 2]


def test_debug_nans_names_the_op():
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match=r"nan.* in log"):
        jax.jit(lambda x: jnp.log(x - 2) + 1)(1.0)


def test_pytrees_and_the_fast_path():
    traces = []

    @jax.jit
    def swap(tree):
        traces.append(tree)
        return {"a": tree["b"][0], "b": (tree["a"] + 1, None)}

    tree = {"a": jnp.zeros(2), "b": (jnp.zeros(2), None)}
    for _ in range(6):
        tree = swap(tree)
    assert tree["a"].tolist() == tree["b"][0].tolist() == [3, 3]
    assert len(traces) == 1
