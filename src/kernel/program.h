// The kernel IR of a whole program: steps that read and write buffers, with no target in them.
#ifndef KILN_KERNEL_PROGRAM_H
#define KILN_KERNEL_PROGRAM_H

#include "base/text.h"
#include "kernel/product.h"
#include "kernel/stage.h"

typedef KILN_LIST(kiln_buffer_t *) kiln_buffer_list_t;

// Stages under one loop over tiles. A tile is an equal share of each stage's outermost loops, and
// reads nothing that another tile writes, so tiles run in any order and on any thread.
typedef struct kiln_kernel_t {
  kiln_stage_list_t stages;
  int64_t tile_count;
  int64_t frame_bytes;  // for the buffers that live in a tile
  double cycles;        // an estimate for all tiles
  bool is_copy;         // of one whole buffer into another
} kiln_kernel_t;

typedef enum kiln_step_kind_t {
  KILN_STEP_KERNEL,
  KILN_STEP_PRODUCT,  // `inputs` are a and b, and the output is c, of those that are stored
  KILN_STEP_ROUTINE,  // of `node`
  KILN_STEP_WHILE,    // blocks: condition, body; `outputs` are the carries
  KILN_STEP_CASE,     // a block for each branch, which assigns the outputs
  KILN_STEP_FENCE,    // nothing to run; no work moves across it
  // One block that runs once per tile of `kernel`. Each of its kernels has either that many tiles,
  // and does one, or one tile, and writes what is private to the task.
  KILN_STEP_BATCH,
} kiln_step_kind_t;

typedef struct kiln_step_t kiln_step_t;
typedef KILN_LIST(kiln_step_t *) kiln_block_t;

struct kiln_step_t {
  kiln_step_kind_t kind;
  const kiln_node_t *node;  // null for a kernel
  kiln_kernel_t kernel;
  kiln_buffer_list_t inputs, outputs;
  // Scalars, as the stores of a stage with no loops and no buffers: a loop's condition (after its
  // first block), a case's index, or the elements at which a product's a and b start.
  kiln_stage_t *scalars;
  const kiln_product_t *product;
  // Stages that a product or a routine evaluates in its own loops; any may be null. The epilogue
  // finds the step's result in its one slot, and stores what follows from it. A source gives an
  // element of an operand, as a store with no buffer.
  kiln_stage_t *epilogue, *sources[2];
  // Of a `tasks` routine: what each task runs, and on at most how many threads.
  struct kiln_program_t *body;
  int64_t worker_count;
  size_t block_count;
  kiln_block_t *blocks;
  bool is_in_batch;
  bool is_inline;      // a kernel that is part of the function around it, and may use its registers
  int64_t trip_count;  // of a loop; -1 if unknown
  // Null unless the program is profiled; see schedule/sections.h.
  struct kiln_section_t *section;  // that begins here
  struct kiln_counters_t *counters;
};

typedef struct kiln_program_t {
  kiln_expr_pool_t pool;
  const char *name;
  kiln_block_t block;
  kiln_buffer_list_t buffers;  // by id
  kiln_buffer_list_t results;
  int64_t *result_parameters;  // the parameter whose memory each result takes, or -1
  int64_t slab_bytes, constant_bytes;
  bool is_task;  // the body of a step, which one thread runs
} kiln_program_t;

kiln_buffer_t *kiln_program_add_buffer(kiln_program_t *program, kiln_type_t type);

// A stage that copies the bytes of one buffer to another.
kiln_stage_t *kiln_copy_stage(kiln_program_t *program, kiln_buffer_t *to, kiln_buffer_t *from);

// One use of a buffer by a step.
typedef struct kiln_access_t {
  kiln_buffer_t *buffer;
  bool is_write;
  // Within a stage of a kernel or of scalars; otherwise null. An epilogue's have only an index.
  const kiln_stage_t *stage;
  const kiln_index_t *index;
  kiln_dtype_t dtype;
} kiln_access_t;
typedef KILN_LIST(kiln_access_t) kiln_access_list_t;

// Both replace what the list holds, and give a stage's loads before its stores. Of control flow,
// only the scalars count.
void kiln_stage_accesses(kiln_arena_t *arena, const kiln_stage_t *stage,
                         kiln_access_list_t *out_accesses);
void kiln_step_accesses(kiln_arena_t *arena, const kiln_step_t *step,
                        kiln_access_list_t *out_accesses);

// Visits every step, each after those in its own blocks.
void kiln_block_visit(const kiln_block_t *block, void (*visit)(void *state, kiln_step_t *step),
                      void *state);

// The extent of each loop of a stage within one of `tile_count` tiles, by position. False if the
// stage cannot be cut so.
bool kiln_stage_tile_extents(const kiln_stage_t *stage, int64_t tile_count, int64_t *out_extents);
// The most tiles for which each one's part of an access stays in its equal share of the buffer. Any
// factor of it into which the stage can be cut has that property too.
int64_t kiln_access_tile_limit(const kiln_access_t *access);

void kiln_program_print(kiln_text_t *text, const kiln_program_t *program);
// Fails on the pool's arena.
void kiln_program_verify(const kiln_program_t *program);

#endif
