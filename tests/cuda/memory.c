// The driver's memory. An allocation starts as junk, and ends at a page that faults.
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulator.h"

// Others are taken to hold half of it, so that the driver refuses what Kiln would allow.
#define TOTAL_BYTES ((size_t)8 << 30)
enum { ALIGNMENT = 256, JUNK = 0xfd };

typedef struct block_t {
  struct block_t *next;
  char *mapping, *data;
  size_t mapped_bytes, size_bytes;
  int device;
} block_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block_t *blocks;
static _Atomic size_t used_bytes;

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// -1 unless the bytes lie in one allocation.
static int device_of(const char *data, size_t size_bytes) {
  pthread_mutex_lock(&lock);
  const block_t *b = blocks;
  while (b && (data < b->data || data + size_bytes > b->data + b->size_bytes)) b = b->next;
  int device = b ? b->device : -1;
  pthread_mutex_unlock(&lock);
  return device;
}

void sim_check_memory(const void *data, size_t size_bytes, size_t alignment) {
  REQUIRE(device_of(data, size_bytes) == sim_device());
  REQUIRE((uintptr_t)data % alignment == 0);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
  (void)dev;
  *bytes = TOTAL_BYTES;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
  REQUIRE(bytesize > 0);
  if (used_bytes + bytesize > TOTAL_BYTES / 2) return CUDA_ERROR_OUT_OF_MEMORY;
  size_t page_bytes = (size_t)getpagesize(), open_bytes = round_up(bytesize, page_bytes);
  block_t *b = sim_new(sizeof *b);
  *b = (block_t){.mapped_bytes = open_bytes + page_bytes, bytesize, sim_device()};
  b->mapping = mmap(NULL, b->mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(b->mapping, open_bytes, PROT_READ | PROT_WRITE) == 0);
  b->data = memset(b->mapping + open_bytes - round_up(bytesize, ALIGNMENT), JUNK, bytesize);
  *dptr = (uintptr_t)b->data;
  used_bytes += bytesize;
  pthread_mutex_lock(&lock);
  b->next = blocks;
  blocks = b;
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
  pthread_mutex_lock(&lock);
  block_t **link = &blocks;
  while (*link && (uintptr_t)(*link)->data != dptr) link = &(*link)->next;
  block_t *b = *link;
  REQUIRE(b && b->device == sim_device());
  *link = b->next;
  pthread_mutex_unlock(&lock);
  used_bytes -= b->size_bytes;
  munmap(b->mapping, b->mapped_bytes);
  free(b);
  return CUDA_SUCCESS;
}

static void *checked(CUdeviceptr address, size_t size_bytes, CUstream stream) {
  sim_check_stream(stream);
  sim_check_memory((void *)address, size_bytes, 1);
  return (void *)address;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
  REQUIRE(device_of(srcHost, 1) < 0);
  memcpy(checked(dstDevice, ByteCount, hStream), srcHost, ByteCount);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  REQUIRE(device_of(dstHost, 1) < 0);
  memcpy(dstHost, checked(srcDevice, ByteCount, hStream), ByteCount);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  memcpy(checked(dstDevice, ByteCount, hStream), checked(srcDevice, ByteCount, hStream), ByteCount);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  memset(checked(dstDevice, N, hStream), uc, N);
  return CUDA_SUCCESS;
}
