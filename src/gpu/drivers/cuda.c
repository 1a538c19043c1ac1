// NVIDIA's GPUs, through the driver API. Kiln shares each one's primary context with the rest of
// the process, and leaves every thread's current context as it found it.
#include "gpu/drivers/cuda.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"
#include "gpu/drivers/nvrtc.h"
#include "gpu/program.h"

enum { MAX_ARGUMENTS = KILN_GPU_MAX_MEMORIES + KILN_GPU_MAX_NUMBERS };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static kiln_cuda_t cu;
static struct {
  kiln_status_t failure;
  int count;
} found;

typedef kiln_cuda_device_t device_t;

static const char *describe_error(int code) {
  const char *text = NULL;
  return cu.GetErrorString(code, &text) == 0 && text ? text : "an unknown error";
}

static kiln_status_t check(int code, const char *call) {
  if (!code) return KILN_OK;
  return kiln_errorf(
      code == KILN_CUDA_ERROR_OUT_OF_MEMORY ? KILN_RESOURCE_EXHAUSTED : KILN_INTERNAL,
      "CUDA's %s fails with error %d: %s", call, code, describe_error(code));
}
#define CALL(name, ...) check(cu.name(__VA_ARGS__), "cu" #name)

static int leave_context(int code) {
  void *context;
  cu.CtxPopCurrent_v2(&context);
  return code;
}

static kiln_status_t lost_context(void) {
  return kiln_errorf(KILN_INTERNAL, "CUDA no longer has the device's context");
}
#define CALL_ON(device, name, ...)         \
  (cu.CtxPushCurrent_v2((device)->context) \
       ? lost_context()                    \
       : check(leave_context(cu.name(__VA_ARGS__)), "cu" #name))

kiln_status_t kiln_cuda_enter(const kiln_cuda_device_t *device) {
  return cu.CtxPushCurrent_v2(device->context) ? lost_context() : KILN_OK;
}

kiln_status_t kiln_cuda_leave(kiln_status_t status) {
  leave_context(0);
  return status;
}

kiln_status_t kiln_cuda_side_init(kiln_cuda_side_t *side) {
  *side = (kiln_cuda_side_t){0};
  KILN_TRY(CALL(StreamCreate, &side->stream, KILN_CU_STREAM_NON_BLOCKING));
  return CALL(EventCreate, &side->event, KILN_CU_EVENT_DISABLE_TIMING);
}

void kiln_cuda_side_deinit(kiln_cuda_side_t *side) {
  if (side->event) cu.EventDestroy_v2(side->event);
  if (side->stream) cu.StreamDestroy_v2(side->stream);
}

kiln_status_t kiln_cuda_side_follow(const kiln_cuda_side_t *side,
                                    const kiln_cuda_device_t *device) {
  KILN_TRY(CALL(EventRecord, side->event, device->stream));
  return CALL(StreamWaitEvent, side->stream, side->event, 0);
}

kiln_status_t kiln_cuda_side_clear(const kiln_cuda_side_t *side, void *data, size_t size_bytes) {
  return CALL(MemsetD8Async, (uintptr_t)data, 0, size_bytes, side->stream);
}

kiln_status_t kiln_cuda_side_poll(const kiln_cuda_side_t *side, bool *out_is_done) {
  int code = cu.StreamQuery(side->stream);
  *out_is_done = code != KILN_CUDA_ERROR_NOT_READY;
  return *out_is_done ? check(code, "cuStreamQuery") : KILN_OK;
}

static kiln_status_t list_devices(void) {
  static const kiln_library_t library = {
      "NVIDIA's driver, 525 or later,", "kiln_cuda", "nvidia-driver", {"libcuda.so.1"}};
  static const kiln_symbol_t symbols[] = {
#define X(name, parameters) {"cu" #name, offsetof(kiln_cuda_t, name)},
      KILN_CUDA_FUNCTIONS(X)
#undef X
  };
  KILN_TRY(kiln_library_load(&library, symbols, KILN_COUNTOF(symbols), &cu, NULL));
  int code = cu.Init(0);
  if (!code) code = cu.DeviceGetCount(&found.count);
  if (!code && found.count) return KILN_OK;
  return kiln_errorf(KILN_UNAVAILABLE,
                     "CUDA has no device (%s). Check nvidia-smi and CUDA_VISIBLE_DEVICES",
                     code ? describe_error(code) : "the driver lists none");
}

static void load_library(void) { found.failure = list_devices(); }

static kiln_status_t count_devices(int *out_count) {
  pthread_once(&once, load_library);
  *out_count = found.count;
  return kiln_status_clone(found.failure);
}

static kiln_status_t describe(device_t *device, kiln_gpu_facts_t *out_facts) {
  int version, major, minor;
  size_t memory_bytes;
  KILN_TRY(kiln_nvrtc_version(&version));
  KILN_TRY(CALL(DeviceGetName, out_facts->name, sizeof out_facts->name - 1, device->id));
  KILN_TRY(CALL(DeviceTotalMem_v2, &memory_bytes, device->id));
  KILN_TRY(CALL(DeviceGetAttribute, &major, KILN_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                device->id));
  KILN_TRY(CALL(DeviceGetAttribute, &minor, KILN_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                device->id));
  KILN_TRY(CALL(DeviceGetUuid_v2, &device->uuid, device->id));
  out_facts->has_tensor_cores = major >= 8;
  device->capability = 10 * major + minor;
  out_facts->memory_bytes = (int64_t)memory_bytes;
  snprintf(out_facts->compiler, sizeof out_facts->compiler, "sm_%d; NVRTC %d", device->capability,
           version);
  return KILN_OK;
}

static kiln_status_t open_device(int ordinal, kiln_gpu_facts_t *out_facts, void **out_state) {
  device_t *device = *out_state = calloc(1, sizeof *device);
  if (!device) return kiln_out_of_memory();
  KILN_TRY(CALL(DeviceGet, &device->id, ordinal));
  KILN_TRY(describe(device, out_facts));
  KILN_TRY(CALL(DevicePrimaryCtxRetain, &device->context, device->id));
  return CALL_ON(device, StreamCreate, &device->stream, KILN_CU_STREAM_NON_BLOCKING);
}

// Only a device that failed to open is closed, and that has no stream.
static void close_device(void *state) {
  device_t *device = state;
  if (device->context) cu.DevicePrimaryCtxRelease_v2(device->id);
  free(device);
}

static kiln_status_t wait_for_stream(void *state) {
  const device_t *device = state;
  return CALL_ON(device, StreamSynchronize, device->stream);
}

static kiln_cuda_address_t address_of(void *memory, int64_t offset) {
  return (uintptr_t)memory + (uint64_t)offset;
}

static kiln_status_t allocate(void *state, int64_t size_bytes, void **out_memory) {
  kiln_cuda_address_t address = 0;
  kiln_status_t status = CALL_ON((device_t *)state, MemAlloc_v2, &address, (size_t)size_bytes);
  *out_memory = (void *)(uintptr_t)address;
  return status;
}

// CUDA does not promise to wait for the work that uses it.
static void free_memory(void *state, void *memory) {
  kiln_status_free(wait_for_stream(state));
  kiln_status_free(CALL_ON((device_t *)state, MemFree_v2, address_of(memory, 0)));
}

static kiln_status_t write_memory(void *state, const void *data, int64_t size_bytes, void *memory,
                                  int64_t offset) {
  const device_t *device = state;
  KILN_TRY(CALL_ON(device, MemcpyHtoDAsync_v2, address_of(memory, offset), data, (size_t)size_bytes,
                   device->stream));
  return wait_for_stream(state);
}

static kiln_status_t read_memory(void *state, void *memory, int64_t offset, int64_t size_bytes,
                                 void *out_data) {
  const device_t *device = state;
  KILN_TRY(CALL_ON(device, MemcpyDtoHAsync_v2, out_data, address_of(memory, offset),
                   (size_t)size_bytes, device->stream));
  return wait_for_stream(state);
}

static kiln_status_t copy_memory(void *state, void *source, int64_t size_bytes, void *target) {
  const device_t *device = state;
  return CALL_ON(device, MemcpyDtoDAsync_v2, address_of(target, 0), address_of(source, 0),
                 (size_t)size_bytes, device->stream);
}

static kiln_status_t load(void *state, kiln_gpu_binary_t binary, void **out_module) {
  void *module = NULL;
  KILN_TRY(CALL_ON((device_t *)state, ModuleLoadData, &module, binary.data));
  *out_module = module;
  return KILN_OK;
}

static kiln_status_t compile(void *state, const char *source, bool keep_subnormals,
                             void **out_module, kiln_gpu_binary_t *out_binary) {
  kiln_gpu_binary_t cubin;
  KILN_TRY(kiln_nvrtc_compile(source, ((device_t *)state)->capability, keep_subnormals, &cubin));
  kiln_status_t status = load(state, cubin, out_module);
  if (out_binary && !status) {
    *out_binary = cubin;
  } else {
    free(cubin.data);
  }
  return status;
}

static kiln_status_t find_kernel(void *state, void *module, const char *name, void **out_kernel) {
  return CALL_ON((device_t *)state, ModuleGetFunction, out_kernel, module, name);
}

static void unload(void *state, void *module, size_t kernel_count, void *const *kernels) {
  (void)kernel_count, (void)kernels;
  kiln_status_free(wait_for_stream(state));
  kiln_status_free(CALL_ON((device_t *)state, ModuleUnload, module));
}

// CUDA takes the address of each argument, and copies it before it returns.
static void list_arguments(const kiln_gpu_call_t *call, void **out_arguments) {
  for (size_t i = 0; i < call->memory_count; i++) *out_arguments++ = (void *)&call->memories[i];
  for (size_t i = 0; i < call->number_count; i++) *out_arguments++ = (void *)&call->numbers[i];
}

static kiln_status_t check_groups(const kiln_gpu_call_t *call) {
  if (call->groups <= INT32_MAX) return KILN_OK;
  return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "a kernel has more groups than CUDA can start");
}

static kiln_status_t launch(void *state, const kiln_gpu_call_t *call) {
  const device_t *device = state;
  void *arguments[MAX_ARGUMENTS];
  KILN_TRY(check_groups(call));
  list_arguments(call, arguments);
  return CALL_ON(device, LaunchKernel, call->kernel, (unsigned)call->groups, 1, 1,
                 (unsigned)call->threads, 1, 1, 0, device->stream, arguments, NULL);
}

static kiln_status_t add_chain(const device_t *device, void *graph, const kiln_gpu_call_t *calls,
                               size_t count) {
  void *arguments[MAX_ARGUMENTS], *last = NULL;
  for (const kiln_gpu_call_t *call = calls; call < calls + count; call++) {
    KILN_TRY(check_groups(call));
    list_arguments(call, arguments);
    kiln_cuda_node_t node = {.function = call->kernel,
                             .grid = {(unsigned)call->groups, 1, 1},
                             .block = {(unsigned)call->threads, 1, 1},
                             .arguments = arguments};
    void *before = last;
    KILN_TRY(CALL_ON(device, GraphAddKernelNode_v2, &last, graph, before ? &before : NULL,
                     before != NULL, &node));
  }
  return KILN_OK;
}

static kiln_status_t record(void *state, const kiln_gpu_call_t *calls, size_t count,
                            void **out_recording) {
  const device_t *device = state;
  void *graph = NULL;
  KILN_TRY(CALL_ON(device, GraphCreate, &graph, 0));
  kiln_status_t status = add_chain(device, graph, calls, count);
  if (!status) status = CALL_ON(device, GraphInstantiateWithFlags, out_recording, graph, 0);
  kiln_status_free(CALL_ON(device, GraphDestroy, graph));
  return status;
}

static kiln_status_t replay(void *state, void *recording) {
  const device_t *device = state;
  return CALL_ON(device, GraphLaunch, recording, device->stream);
}

// CUDA keeps it until its launches have run.
static void forget(void *state, void *recording) {
  kiln_status_free(CALL_ON((device_t *)state, GraphExecDestroy, recording));
}

const kiln_gpu_driver_t kiln_cuda_driver = {
    .name = "cuda",
    .dialect = KILN_CUDA,
    .count_devices = count_devices,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .write = write_memory,
    .read = read_memory,
    .copy = copy_memory,
    .wait = wait_for_stream,
    .compile = compile,
    .load = load,
    .find_kernel = find_kernel,
    .unload = unload,
    .launch = launch,
    .record = record,
    .replay = replay,
    .forget = forget,
};
