// What NVIDIA's libraries need of the CUDA driver. Its memories are device addresses.
#ifndef KILN_GPU_DRIVERS_CUDA_H
#define KILN_GPU_DRIVERS_CUDA_H

#include "gpu/drivers/cuda_api.h"
#include "gpu/drivers/driver.h"

// The driver's `state`.
typedef struct kiln_cuda_device_t {
  int id, capability;
  kiln_cuda_uuid_t uuid;
  void *context, *stream;
} kiln_cuda_device_t;

// Makes the device this thread's, until it leaves. Leaving passes a status through.
KILN_MUST_USE kiln_status_t kiln_cuda_enter(const kiln_cuda_device_t *device);
kiln_status_t kiln_cuda_leave(kiln_status_t status);

// A stream beside the device's own, for work that waits for other devices. Its functions are for a
// thread that has entered the device.
typedef struct kiln_cuda_side_t {
  void *stream, *event;
} kiln_cuda_side_t;

// It needs deinit after a failure too.
KILN_MUST_USE kiln_status_t kiln_cuda_side_init(kiln_cuda_side_t *side);
void kiln_cuda_side_deinit(kiln_cuda_side_t *side);
// Its next work starts after all that the device's own stream has now.
KILN_MUST_USE kiln_status_t kiln_cuda_side_follow(const kiln_cuda_side_t *side,
                                                  const kiln_cuda_device_t *device);
KILN_MUST_USE kiln_status_t kiln_cuda_side_clear(const kiln_cuda_side_t *side, void *data,
                                                 size_t size_bytes);
KILN_MUST_USE kiln_status_t kiln_cuda_side_poll(const kiln_cuda_side_t *side, bool *out_is_done);

#endif
