"""Users' own handlers, through jax.ffi."""

import ctypes
import gc
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable

import command

HERE = Path(__file__).parent
FLOAT = jax.ShapeDtypeStruct((), np.float32)
INT = jax.ShapeDtypeStruct((), np.int32)
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3) * 10


def compile_c(*arguments, source=None):
    includes = [
        "-I",
        jax.ffi.include_dir(),
        *(f"-I{HERE.parents[1] / name}" for name in ("src", "include")),
    ]
    subprocess.run(["cc", *includes, *arguments], input=source, text=True, check=True)


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    compile_c("-shared", "-fPIC", HERE / "ffi_handlers.c", "-o", path)
    library = ctypes.CDLL(str(path))

    def capsule(name):
        return jax.ffi.pycapsule(library[name])

    for name in ["describe", "add_position", "keeps_subnormals", "double_later"]:
        jax.ffi.register_ffi_target(name, capsule(name))
    jax.devices()  # the rest register with a running backend
    counter = {"type_id": capsule("counter_id"), "type_info": capsule("counter_info")}
    jax.ffi.register_ffi_type("counter", counter)
    stages = {"instantiate": capsule("create_counter"), "execute": capsule("count")}
    jax.ffi.register_ffi_target("count", stages)
    jax.ffi.register_ffi_target("untyped", capsule("untyped_sum_and_difference"), api_version=0)
    return library


# Kiln's struct, XLA's, and pairs of fields.
LAYOUTS = """
version Api_Version major=major_version minor=minor_version
string ByteSpan data=ptr size_bytes=len
scalar Scalar dtype data=value
array Array dtype count=size data
buffer Buffer dtype data rank dims
buffers Args count=size kinds=types items=args
buffers Rets count=size kinds=types items=rets
attributes Attrs count=size kinds=types names items=attrs
frame CallFrame api call=ctx stage operands=args results=rets attributes=attrs future
metadata Metadata version=api_version traits state_type=state_type_id
metadata_request Metadata_Extension kind=extension_base.type metadata
type_info TypeInfo deleter
new_error_args Error_Create_Args message code=errc
handler_args Handler_Register_Args name platform stages[3]=bundle.execute
type_args Type_Register_Args name type=type_id info=type_info
user_data_args ExecutionContext_Get_Args call=ctx type=type_id data
state_args State_Set_Args call=ctx stage type=type_id state
state_args State_Get_Args call=ctx stage type=type_id state
allocate_args DeviceMemory_Allocate_Args size_bytes=size alignment data
free_args DeviceMemory_Free_Args data
task_args ThreadPool_Schedule_Args task data
query_args ThreadPool_NumThreads_Args thread_count=num_threads
query_args RunId_Get_Args call=ctx run_id
query_args DeviceOrdinal_Get_Args device_id=device_ordinal
future_args Future_SetError_Args future error
api Api version=api_version create_error=XLA_FFI_Error_Create get_state=XLA_FFI_State_Get
api Api get_user_data=XLA_FFI_ExecutionContext_Get count_threads=XLA_FFI_ThreadPool_NumThreads
api Api fail_future=XLA_FFI_Future_SetError get_device_id=XLA_FFI_DeviceOrdinal_Get
"""
if "Error_GetDetails" in Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text():
    LAYOUTS = LAYOUTS.replace("ExecutionContext_Get", "InvokeContext_Get")
    LAYOUTS += "error_args Error_GetDetails_Args error message code=errc\n"
    LAYOUTS += "api Api find_extension=XLA_FFI_InvokeContext_FindExtension\n"
else:
    LAYOUTS += "error_args Error_GetMessage_Args error message\n"


def test_declarations_match_the_header_that_jaxlib_ships():
    lines = ['#include "routines/ffi/abi.h"', '#include "xla/ffi/api/c_api.h"']
    for ours, theirs, *fields in map(str.split, LAYOUTS.strip().splitlines()):
        for names in (field.split("=") for field in fields):
            pair = f"kiln_ffi_{ours}_t, {names[0]}", f"XLA_FFI_{theirs}, {names[-1]}"
            for measure in ["offsetof", "KILN_FFI_SIZE"]:
                lines.append(f'_Static_assert({measure}({pair[0]}) == {measure}({pair[1]}), "");')
    compile_c("-fsyntax-only", "-xc", "-", source="\n".join(lines))


def describe(x, options=None, **attributes):
    call = jax.ffi.ffi_call("describe", jax.ShapeDtypeStruct((200,), np.uint8), **options or {})
    return bytes(np.asarray(call(x, **attributes))).rstrip(b"\0").decode()


def test_a_handler_gets_every_kind_of_attribute_in_order():
    text = describe(
        MATRIX,
        word="kiln",
        flag=True,
        number=np.uint16(7),
        array=np.array([5, 6, 7], np.int32),
        nested={"y": np.int8(2), "x": "a"},
    )
    assert text == "11,2,3 array=4:3x5 flag=1:1 nested={ x=a y=2:2 } number=7:7 word=kiln"


@pytest.mark.parametrize(
    ("dtype", "code"), [(bool, 1), (jnp.bfloat16, 16), (np.complex64, 15), (jnp.float8_e5m2, 19)]
)
def test_a_handler_gets_element_types(dtype, code):
    assert describe(np.ones((0, 2), dtype)) == f"{code},0,2"


def test_layouts_move_elements_but_keep_the_dimensions():
    assert describe(MATRIX, {"input_layouts": [(1, 0)]}) == "11,2,3"
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    call = jax.ffi.ffi_call("add_position", x, input_layouts=[(1, 0)], output_layouts=(1, 0))
    np.testing.assert_array_equal(call(x), x + np.arange(24).reshape(6, 4).T)


def test_an_aliased_operand_survives_for_its_other_uses():
    add = jax.ffi.ffi_call("add_position", MATRIX, input_output_aliases={0: 0})
    got = jax.jit(lambda x: jax.lax.fori_loop(0, 3, lambda _, y: add(y), x) - x)(MATRIX)
    np.testing.assert_array_equal(got, 3 * np.arange(6).reshape(2, 3))


def test_an_error_reaches_the_caller_and_the_next_call_works():
    add = jax.jit(jax.ffi.ffi_call("add_position", MATRIX))
    with pytest.raises(jax.errors.JaxRuntimeError, match="OUT_OF_RANGE: a negative start"):
        add(MATRIX - 1).block_until_ready()
    assert add(MATRIX)[1, 2] == 55


def test_a_handler_may_finish_on_another_thread():
    double = jax.ffi.ffi_call("double_later", FLOAT)
    assert double(np.float32(21)) == 42
    with pytest.raises(Exception, match="a late failure"):
        double(np.float32(-1)).block_until_ready()


def test_a_handler_runs_in_the_floating_point_mode_of_the_caller():
    assert jax.ffi.ffi_call("keeps_subnormals", INT)() == 1


def test_state_lives_as_long_as_its_executable(library):
    live = ctypes.c_int.in_dll(library, "live_counters")
    count = jax.jit(jax.ffi.ffi_call("count", INT, has_side_effect=True))
    assert [int(count()) for _ in range(3)] == [1, 2, 3]
    assert live.value == 1
    del count
    jax.clear_caches()
    gc.collect()
    assert live.value == 0


def test_an_untyped_target_gets_plain_pointers():
    call = jax.ffi.ffi_call("untyped", (FLOAT, FLOAT), custom_call_api_version=1)
    assert [float(y) for y in call(np.float32(5), np.float32(3))] == [8, 2]


def test_a_deserialized_executable_finds_its_handlers():
    compiled = jax.jit(jax.ffi.ffi_call("add_position", MATRIX)).lower(MATRIX).compile()
    stored = serialize_executable.serialize(compiled)
    loaded = serialize_executable.deserialize_and_load(*stored, execution_devices=jax.devices()[:1])
    np.testing.assert_array_equal(loaded(MATRIX), compiled(MATRIX))


def test_the_command_takes_the_same_handlers(library: ctypes.CDLL, tmp_path: Path) -> None:
    def function(x: jax.Array) -> jax.Array:
        shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
        return jax.ffi.ffi_call("add_position", shape, input_output_aliases={0: 0})(x)

    checks = [jax.export.DisabledSafetyCheck.custom_call("add_position")]
    model = command.export(tmp_path, function, [MATRIX], "b, _", disabled_checks=checks)
    paths = command.save(tmp_path, [MATRIX])
    assert "registered for add_position" in command.kiln("run", model, *paths, status=1)
    flag = f"--handlers=other={library._name}:count,add_position={library._name}:add_position"
    command.assert_close(command.run_files(model, paths, flag), function(MATRIX))
    assert "undefined symbol" in command.kiln("run", model, *paths, flag + "s", status=2)
    assert "NAME=LIBRARY:SYMBOL" in command.kiln("bench", model, "--handlers=a", status=2)


def test_an_unknown_target_fails_to_compile_by_name():
    with pytest.raises(jax.errors.JaxRuntimeError, match="No FFI handler registered for absent"):
        jax.jit(jax.ffi.ffi_call("absent", INT)).lower().compile()
