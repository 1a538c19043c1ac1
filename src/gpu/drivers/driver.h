// What Kiln needs of a GPU's driver. Each is loaded when first needed. All calls are thread-safe.
//
// A device has one stream: work starts in the order of the calls. `state` is what `open` gave.
#ifndef KILN_GPU_DRIVERS_DRIVER_H
#define KILN_GPU_DRIVERS_DRIVER_H

#include "gpu/text/prelude.h"

typedef struct kiln_gpu_facts_t {
  char name[128];
  // The device, driver and compiler: all that decides what `compile` makes of a text.
  char compiler[256];
  int64_t memory_bytes;
  bool has_tensor_cores;  // those of sm_80 and later, with asynchronous copies
} kiln_gpu_facts_t;

// Its data comes from malloc.
typedef struct kiln_gpu_binary_t {
  size_t size_bytes;
  void *data;
} kiln_gpu_binary_t;

// A kernel's arguments are its memories, and then its numbers.
typedef struct kiln_gpu_call_t {
  void *kernel;
  int64_t groups, threads;
  size_t memory_count, number_count;
  void *const *memories;
  const int64_t *numbers;
} kiln_gpu_call_t;

typedef struct kiln_gpu_driver_t {
  const char *name;
  kiln_gpu_dialect_t dialect;
  // Gives at least 1, or an error that says what is missing and what to install.
  kiln_status_t (*count_devices)(int *out_count);
  // *out_state needs `close` after a failure too, unless it is null.
  kiln_status_t (*open)(int ordinal, kiln_gpu_facts_t *out_facts, void **out_state);
  void (*close)(void *state);

  // Memory is aligned to 256 bytes. A lack of it is KILN_RESOURCE_EXHAUSTED. Work that was started
  // may still be using what is freed.
  kiln_status_t (*allocate)(void *state, int64_t size_bytes, void **out_memory);
  void (*free)(void *state, void *memory);
  // No size is zero. The first two return once the host's bytes are free, or filled.
  kiln_status_t (*write)(void *state, const void *data, int64_t size_bytes, void *memory,
                         int64_t offset);
  kiln_status_t (*read)(void *state, void *memory, int64_t offset, int64_t size_bytes,
                        void *out_data);
  kiln_status_t (*copy)(void *state, void *source, int64_t size_bytes, void *target);
  // Until all that was started is done.
  kiln_status_t (*wait)(void *state);

  // `source` starts with the prelude. Unless `out_binary` is null, it gets what `load` can take
  // later, or stays empty if the driver keeps a cache of its own.
  kiln_status_t (*compile)(void *state, const char *source, bool keep_subnormals, void **out_module,
                           kiln_gpu_binary_t *out_binary);
  kiln_status_t (*load)(void *state, kiln_gpu_binary_t binary, void **out_module);
  kiln_status_t (*find_kernel)(void *state, void *module, const char *name, void **out_kernel);
  // Takes all the kernels that were found, of which some may be null.
  void (*unload)(void *state, void *module, size_t kernel_count, void *const *kernels);
  kiln_status_t (*launch)(void *state, const kiln_gpu_call_t *call);

  // Optional: launches that run in order, and start again for less than each would cost.
  kiln_status_t (*record)(void *state, const kiln_gpu_call_t *calls, size_t count,
                          void **out_recording);
  kiln_status_t (*replay)(void *state, void *recording);
  void (*forget)(void *state, void *recording);
} kiln_gpu_driver_t;

extern const kiln_gpu_driver_t kiln_cuda_driver, kiln_opencl_driver;

#endif
