#include "runtime/stack.h"

#include <inttypes.h>

#include "runtime/team.h"
#include "runtime/threads.h"

enum {
  COMPILER_STACK_BYTES = 2 << 20,   // several times what the programs of limits_test take
  UNCHECKED_FRAME_BYTES = 8 << 10,  // small programs are spared the check
  // What the C below generated code may add: Kiln's routines, or LAPACK, Python and the user's.
  ROUTINE_STACK_BYTES = 48 << 10,
  FOREIGN_STACK_BYTES = 512 << 10,
  MOST_FRAME_BYTES = KILN_STACK_BYTES - (256 << 10),
};

typedef struct extent_t {
  uintptr_t low, high;
} extent_t;

// Empty if it cannot be found.
static extent_t thread_stack(void) {
  static _Thread_local extent_t known;
  pthread_attr_t attributes;
  if (known.high || pthread_getattr_np(pthread_self(), &attributes) != 0) return known;
  void *low;
  size_t size_bytes;
  if (pthread_attr_getstack(&attributes, &low, &size_bytes) == 0) {
    known = (extent_t){(uintptr_t)low, (uintptr_t)low + size_bytes};
  }
  pthread_attr_destroy(&attributes);
  return known;
}

// Outside its thread's stack, the caller is one of Kiln's fibers, or a coroutine of unknown size.
static bool has_room(int64_t size_bytes) {
  extent_t stack = thread_stack();
  uintptr_t here = kiln_stack_pointer();
  if (here < stack.low || here >= stack.high) return kiln_fiber_has_own_stack();
  return here - stack.low >= (uintptr_t)size_bytes;
}

typedef struct errand_t {
  kiln_status_t (*work)(void *);
  void *argument;
  kiln_status_t status;
} errand_t;

static void run_errand(void *argument, int index) {
  (void)index;
  errand_t *errand = argument;
  errand->status = errand->work(errand->argument);
}

static kiln_status_t with_stack(int64_t size_bytes, kiln_status_t (*work)(void *), void *argument) {
  if (has_room(size_bytes)) return work(argument);
  errand_t errand = {work, argument, KILN_OK};
  KILN_TRY(kiln_team_delegate(run_errand, &errand));
  return errand.status;
}

typedef struct entry_t {
  kiln_context_t *context;
  void *const *buffers;
  int64_t begin, end;
} entry_t;

static kiln_status_t enter(void *argument) {
  const entry_t *e = argument;
  return e->context->deep_entry(e->context, e->buffers, e->begin, e->end);
}

static kiln_status_t enter_deep(kiln_context_t *context, void *const *buffers, int64_t begin,
                                int64_t end) {
  return with_stack(context->stack_bytes, enter, &(entry_t){context, buffers, begin, end});
}

kiln_status_t kiln_check_frames(int64_t frame_bytes) {
  if (frame_bytes <= MOST_FRAME_BYTES) return KILN_OK;
  return kiln_errorf(KILN_RESOURCE_EXHAUSTED,
                     "the program needs %" PRId64 " bytes of stack; the limit is %d", frame_bytes,
                     MOST_FRAME_BYTES);
}

kiln_function_t kiln_guard_entry(kiln_function_t entry, int64_t frame_bytes, bool has_custom_calls,
                                 kiln_context_t *context) {
  if (frame_bytes <= UNCHECKED_FRAME_BYTES && !has_custom_calls) return entry;
  context->deep_entry = entry;
  context->stack_bytes =
      frame_bytes + (has_custom_calls ? FOREIGN_STACK_BYTES : ROUTINE_STACK_BYTES);
  return enter_deep;
}

typedef struct arena_work_t {
  kiln_arena_t *arena;
  void (*work)(void *);
  void *argument;
} arena_work_t;

static kiln_status_t run_arena_work(void *argument) {
  const arena_work_t *deep = argument;
  return kiln_arena_run(deep->arena, deep->work, deep->argument);
}

kiln_status_t kiln_arena_run_deep(kiln_arena_t *arena, void (*work)(void *), void *argument) {
  return with_stack(COMPILER_STACK_BYTES, run_arena_work, &(arena_work_t){arena, work, argument});
}
