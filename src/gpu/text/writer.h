// Writes the text of one kernel after another: scopes, values, indices and memory.
//
// A value is written where it is first needed, and is known until that scope closes. Loop variable
// n is called in, and its scope must not be inside that of a known value which depends on it.
#ifndef KILN_GPU_TEXT_WRITER_H
#define KILN_GPU_TEXT_WRITER_H

#include "base/options.h"
#include "gpu/program.h"
#include "gpu/text/functions.h"
#include "kernel/program.h"

// What a kernel needs from its launch.
typedef struct kiln_gpu_launch_t {
  int64_t groups, threads;
  size_t memory_count, number_count;
  int64_t memories[KILN_GPU_MAX_MEMORIES], numbers[KILN_GPU_MAX_NUMBERS];
} kiln_gpu_launch_t;

// A buffer that exists only inside the kernel, in shared memory or one thread's registers.
typedef struct kiln_gpu_local_t {
  const char *name;
  int64_t share;  // the elements of one tile
} kiln_gpu_local_t;

typedef struct kiln_gpu_writer_t {
  kiln_arena_t *arena;  // cleared after each kernel
  const kiln_options_t *options;
  kiln_gpu_functions_t *functions;
  const char **names;  // by expression id; null if it is not known here
  kiln_gpu_launch_t launch;
  // Zero if each stage is spread over all the groups of the launch. Otherwise a group does one of
  // so many tiles of each stage.
  int64_t tile_count;
  const char *index_type;  // of the stage at hand: s32 or s64

  kiln_text_t declarations, body;
  KILN_LIST(uint32_t) known;  // expression ids, in order
  KILN_LIST(size_t) scopes;   // how many were known at the start of each
  kiln_table_t pointers, locals, declared;
  int name_count;
} kiln_gpu_writer_t;

void kiln_gpu_begin_kernel(kiln_gpu_writer_t *w, int64_t threads, int64_t tile_count);
// Returns all but the kernel's name: "(parameters) { ... }". Equal kernels have equal text.
const char *kiln_gpu_end_kernel(kiln_gpu_writer_t *w);

void kiln_gpu_line(kiln_gpu_writer_t *w, const char *format, ...) KILN_PRINTF(2, 3);
// Writes the line and a brace.
void kiln_gpu_open(kiln_gpu_writer_t *w, const char *format, ...) KILN_PRINTF(2, 3);
void kiln_gpu_close(kiln_gpu_writer_t *w);
// Closes scopes until `depth` are left, which is what scopes.count was.
void kiln_gpu_close_to(kiln_gpu_writer_t *w, size_t depth);
// All that the group's threads wrote before it, they can all read after it.
void kiln_gpu_barrier(kiln_gpu_writer_t *w);
#define KILN_GPU_FORMAT(w, ...) kiln_arena_format((w)->arena, __VA_ARGS__)
const char *kiln_gpu_new_name(kiln_gpu_writer_t *w, const char *stem);
// Writes a line at the top of the kernel, unless an equal one is there.
void kiln_gpu_declare_once(kiln_gpu_writer_t *w, const char *format, ...) KILN_PRINTF(2, 3);

// Text for an argument of the kernel, which equal kernels need not share.
const char *kiln_gpu_number(kiln_gpu_writer_t *w, int64_t value);
// A typed pointer to a buffer that is not local.
const char *kiln_gpu_pointer(kiln_gpu_writer_t *w, const kiln_buffer_t *buffer, kiln_dtype_t dtype);
int64_t kiln_gpu_memory_of(const kiln_buffer_t *buffer);
int64_t kiln_gpu_offset_of(const kiln_buffer_t *buffer);
// All accesses must have this type, and stay in their tile's share.
void kiln_gpu_make_local(kiln_gpu_writer_t *w, const kiln_buffer_t *storage, kiln_dtype_t dtype);

// Chooses the type of the stage's indices.
void kiln_gpu_begin_stage(kiln_gpu_writer_t *w, const kiln_stage_t *stage);
const char *kiln_gpu_value(kiln_gpu_writer_t *w, const kiln_expr_t *expr);
// Says what stands for a slot or a load in this scope.
void kiln_gpu_bind(kiln_gpu_writer_t *w, const kiln_expr_t *expr, const char *text);
// From text for an element in memory, a value in a register.
const char *kiln_gpu_loaded(kiln_gpu_writer_t *w, kiln_dtype_t dtype, const char *element);
const char *kiln_gpu_index(kiln_gpu_writer_t *w, const kiln_index_t *index);
// Computes all that the stage stores, and then stores it. Where `targets` is not null and has an
// entry, that is assigned in place of memory.
void kiln_gpu_stores(kiln_gpu_writer_t *w, const kiln_stage_t *stage, const char *const *targets);

#endif
