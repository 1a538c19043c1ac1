// The driver's devices, contexts, streams and events.
#include "simulator.h"

enum { MAX_DEVICES = 16, MAX_DEPTH = 8 };

struct CUctx_st {
  _Atomic int references;
};
struct CUstream_st {
  int device;
  bool was_polled;
};
struct CUevent_st {
  int device;
  bool was_recorded;
};

static struct CUctx_st contexts[MAX_DEVICES];
static _Atomic bool has_started;
static _Thread_local int depth;
static _Thread_local CUcontext stack[MAX_DEPTH];

static int device_count(void) {
  const char *text = getenv("SIMULATED_DEVICES");
  long count = text ? strtol(text, NULL, 10) : 1;
  REQUIRE(count <= MAX_DEVICES);
  return (int)count;
}

int sim_device(void) {
  REQUIRE(depth > 0);
  return (int)(stack[depth - 1] - contexts);
}

void sim_check_stream(CUstream stream) { REQUIRE(stream && stream->device == sim_device()); }

CUresult cuInit(unsigned flags) {
  REQUIRE(flags == 0);
  has_started = device_count() > 0;
  return has_started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
  *pStr = error == CUDA_ERROR_NO_DEVICE ? "no device is simulated" : "a simulated error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  REQUIRE(has_started);
  *count = device_count();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  REQUIRE(has_started && ordinal >= 0 && ordinal < device_count());
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  REQUIRE(dev < device_count());
  snprintf(name, (size_t)len, "Simulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
  memset(uuid, 1 + dev, sizeof *uuid);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
  REQUIRE(dev < device_count());
  REQUIRE(attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ||
          attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  *pi = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
  *pctx = &contexts[dev];
  contexts[dev].references++;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  REQUIRE(contexts[dev].references-- > 0);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  REQUIRE(ctx->references > 0 && depth < MAX_DEPTH);
  stack[depth++] = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
  REQUIRE(depth > 0);
  *pctx = stack[--depth];
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
  REQUIRE(Flags == CU_STREAM_NON_BLOCKING);
  *phStream = sim_new(sizeof **phStream);
  (*phStream)->device = sim_device();
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
  sim_check_stream(hStream);
  return CUDA_SUCCESS;
}

// Every other answer is that it is still busy.
CUresult cuStreamQuery(CUstream hStream) {
  sim_check_stream(hStream);
  hStream->was_polled = !hStream->was_polled;
  return hStream->was_polled ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
  sim_check_stream(hStream);
  REQUIRE(hEvent->was_recorded && Flags == CU_EVENT_WAIT_DEFAULT);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
  sim_check_stream(hStream);
  free(hStream);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
  REQUIRE(Flags == CU_EVENT_DISABLE_TIMING);
  *phEvent = sim_new(sizeof **phEvent);
  (*phEvent)->device = sim_device();
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  sim_check_stream(hStream);
  REQUIRE(hEvent->device == hStream->device);
  hEvent->was_recorded = true;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
  free(hEvent);
  return CUDA_SUCCESS;
}
