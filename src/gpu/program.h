// A program for a GPU: one text of kernels, and the commands that the host follows to run them.
// It is plain data, and the same for every driver.
#ifndef KILN_GPU_PROGRAM_H
#define KILN_GPU_PROGRAM_H

#include "graph/graph.h"

// OpenCL promises room for 128 arguments.
enum { KILN_GPU_MAX_MEMORIES = 100, KILN_GPU_MAX_NUMBERS = 24 };
// What every device of the last ten years offers one group.
enum { KILN_GPU_MAX_THREADS = 256, KILN_GPU_SHARED_BYTES = 32 * 1024 };

// A memory is one allocation on the device: these two, or from 0 on the parameters and results.
enum { KILN_GPU_SLAB = -1, KILN_GPU_CONSTANTS = -2 };

typedef enum kiln_gpu_command_kind_t {
  KILN_GPU_BLOCK,   // runs its children in order
  KILN_GPU_LAUNCH,  // of kernel `number`; the words are `count` memories, then numbers
  // The children are blocks, and the words are the memory and the offset of a 32-bit integer.
  KILN_GPU_WHILE,   // the first block, and the second unless the integer is 0, again and again
  KILN_GPU_CASE,    // the block that the integer picks, or the last
  KILN_GPU_REPEAT,  // its one block, `count` times
  // Routine `number` of the CPU, on copies in the host's memory. The words are the memory, offset
  // and size of `count` operands and `result_count` results, and then the routine's descriptor.
  KILN_GPU_HOST_CALL,
  // Library `number` of gpu/libraries/library.h, with the same words, and its problem last.
  KILN_GPU_LIBRARY_CALL,
} kiln_gpu_command_kind_t;

// Three words of a call.
typedef struct kiln_gpu_place_t {
  int64_t memory, offset, size_bytes;
} kiln_gpu_place_t;

// Commands are listed in preorder.
typedef struct kiln_gpu_command_t {
  kiln_gpu_command_kind_t kind;
  uint32_t end;  // the position after its last descendant
  uint32_t first_word, word_count;
  int64_t number, count, result_count;
  int64_t groups, threads;  // of a launch
} kiln_gpu_command_t;

typedef struct kiln_gpu_program_t {
  const char *text;  // needs a prelude; the kernels are named k0, k1 and so on
  size_t kernel_count, library_call_count;
  KILN_LIST(kiln_gpu_command_t) commands;  // the first is a block of all the others
  KILN_LIST(int64_t) words;
  int64_t slab_bytes, constant_bytes;
} kiln_gpu_program_t;

#endif
