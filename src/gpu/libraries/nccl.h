// Collectives between CUDA devices, by NCCL.
#ifndef KILN_GPU_LIBRARIES_NCCL_H
#define KILN_GPU_LIBRARIES_NCCL_H

#include "gpu/device.h"
#include "routines/collective.h"

// KILN_UNAVAILABLE says what to install.
KILN_MUST_USE kiln_status_t kiln_nccl_load(void);

typedef struct kiln_nccl_call_t {
  kiln_gpu_t *gpu;
  kiln_context_t *context;
  const kiln_collective_t *collective;
  void *input, *output;  // on the device
  bool is_allowed;       // if not, this rank only tells the others so
} kiln_nccl_call_t;

// Every rank of the group must call it, and it returns when the output is whole. It leaves the work
// to the host, on all ranks alike, if one lacks NCCL, if two share a device, or if NCCL would not
// give Kiln's result.
KILN_MUST_USE kiln_status_t kiln_nccl_exchange(const kiln_nccl_call_t *call, bool *out_is_done);

#endif
