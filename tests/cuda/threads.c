// Runs a kernel's groups in turn, and each group's threads as coroutines.
//
// To make races show, a warp runs as far ahead of the others as its barriers allow, warps take
// turns in alternating order, and an asynchronous copy writes junk when it starts and its data only
// when it is awaited. Fragments follow the figures of the PTX manual, element by element.
#include <ucontext.h>

#include "simulator.h"

enum { WARP = 32, STACK_BYTES = 128 << 10, MAX_COPIES = 128, COPY_BYTES = 16 };

typedef struct copy_t {
  void *to;
  const void *from;  // null for zeros
  int batch;
} copy_t;

typedef enum state_t { READY, AT_WARP_STEP, AT_BARRIER, DONE } state_t;

typedef struct thread_t {
  ucontext_t context;
  state_t state;
  int copy_count, batch;
  copy_t copies[MAX_COPIES];
  // What it brings to a step of its warp, and gets from it.
  const void *row;
  const unsigned *a;
  unsigned b[2], *fragment;
  float *c;
  char stack[STACK_BYTES];
} thread_t;

static _Thread_local struct {
  const sim_kernel_t *kernel;
  const uint64_t *arguments;
  unsigned group, thread;
  thread_t *threads;
  ucontext_t scheduler;
} now;

sim_position_t sim_thread(void) { return (sim_position_t){now.thread}; }
sim_position_t sim_group(void) { return (sim_position_t){now.group}; }

static thread_t *self(void) { return &now.threads[now.thread]; }

static void pause_at(state_t state) {
  self()->state = state;
  swapcontext(&self()->context, &now.scheduler);
}

void sim_barrier(void) { pause_at(AT_BARRIER); }

static void run_thread(void) {
  now.kernel->run(now.arguments);
  REQUIRE(!self()->copy_count);
  self()->state = DONE;
}

// Returns the state in which all its threads have stopped.
static state_t run_warp(unsigned first, unsigned end) {
  for (;;) {
    for (now.thread = first; now.thread < end; now.thread++) {
      swapcontext(&now.scheduler, &self()->context);
      REQUIRE(self()->state == now.threads[first].state);
    }
    if (now.threads[first].state != AT_WARP_STEP) return now.threads[first].state;
    REQUIRE(end - first == WARP);
  }
}

static void start_thread(thread_t *t) {
  getcontext(&t->context);
  t->context.uc_stack = (stack_t){.ss_sp = t->stack, .ss_size = sizeof t->stack};
  t->context.uc_link = &now.scheduler;
  makecontext(&t->context, run_thread, 0);
}

static void run_group(unsigned count) {
  for (unsigned i = 0; i < count; i++) start_thread(&now.threads[i]);
  unsigned warps = (count + WARP - 1) / WARP;
  for (state_t state = READY; state != DONE;) {
    for (unsigned i = 0; i < warps; i++) {
      unsigned first = WARP * (now.group % 2 ? warps - 1 - i : i);
      state_t stop = run_warp(first, first + WARP < count ? first + WARP : count);
      REQUIRE(i == 0 || stop == state);
      state = stop;
    }
  }
}

void sim_run_kernel(const sim_kernel_t *kernel, unsigned groups, unsigned threads,
                    const uint64_t *arguments) {
  now.kernel = kernel;
  now.arguments = arguments;
  now.threads = kernel->has_barriers ? sim_new(threads * sizeof(thread_t)) : NULL;
  for (now.group = groups; now.group-- > 0;) {
    if (now.threads) run_group(threads);
    for (now.thread = 0; !now.threads && now.thread < threads; now.thread++) kernel->run(arguments);
  }
  free(now.threads);
}

float from_half(unsigned short code) { return (float)sim_load((sim_type_t){2, false}, &code, 0); }

unsigned to_half(float x) {
  uint16_t code;
  sim_store((sim_type_t){2, false}, &code, 0, x);
  return code;
}

void start_copy(void *to, const void *from, bool has_source) {
  thread_t *t = self();
  REQUIRE((uintptr_t)to % COPY_BYTES == 0 && t->copy_count < MAX_COPIES);
  sim_check_memory(from, COPY_BYTES, COPY_BYTES);
  t->copies[t->copy_count++] =
      (copy_t){memset(to, 0x7f, COPY_BYTES), has_source ? from : NULL, t->batch};
}

void sim_end_copies(void) { self()->batch++; }

void sim_await_copies(int left) {
  static const char zeros[COPY_BYTES];
  thread_t *t = self();
  int kept = 0;
  for (const copy_t *copy = t->copies; copy < t->copies + t->copy_count; copy++) {
    if (copy->batch >= t->batch - left) {
      t->copies[kept++] = *copy;
    } else {
      memcpy(copy->to, copy->from ? copy->from : zeros, COPY_BYTES);
    }
  }
  t->copy_count = kept;
}

// Waits for the warp, and returns its lanes to the first of them, which does the step for all.
static thread_t *gather_warp(void) {
  pause_at(AT_WARP_STEP);
  return now.thread % WARP ? NULL : self();
}

void sim_load_fragment(const char *order, unsigned *out_registers, const void *from) {
  REQUIRE((uintptr_t)from % 16 == 0);
  self()->row = from;
  self()->fragment = out_registers;
  thread_t *lanes = gather_warp();
  bool transposes = strcmp(order, ".trans") == 0;
  for (int lane = 0; lanes && lane < WARP; lane++) {
    uint16_t halves[4][2];
    for (int i = 0; i < 8; i++) {
      int matrix = i / 2, row = lane / 4, column = lane % 4 * 2 + i % 2;
      const uint16_t *source = lanes[8 * matrix + (transposes ? column : row)].row;
      halves[matrix][i % 2] = source[transposes ? row : column];
    }
    memcpy(lanes[lane].fragment, halves, sizeof halves);
  }
}

static void multiply(thread_t *lanes, sim_type_t type) {
  int per_register = 4 / (int)type.bytes, depth = 8 * per_register;
  float a[16][16], b[16][8];
  for (int lane = 0; lane < WARP; lane++) {
    int group = lane / 4, first = lane % 4 * per_register;
    for (int i = 0; i < 4 * per_register; i++) {
      int number = i / per_register, k = first + i % per_register;
      a[group + number % 2 * 8][k + number / 2 * depth / 2] =
          (float)sim_load(type, lanes[lane].a, i);
      if (number < 2) b[k + number * depth / 2][group] = (float)sim_load(type, lanes[lane].b, i);
    }
  }
  for (int i = 0; i < 4 * WARP; i++) {
    int lane = i / 4, row = lane / 4 + i % 4 / 2 * 8, column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < depth; k++) lanes[lane].c[i % 4] += a[row][k] * b[k][column];
  }
}

void sim_multiply(const char *shape, const char *type, float *c, const unsigned *a, unsigned b0,
                  unsigned b1) {
  bool is_tf32 = strcmp(type, "tf32") == 0;
  REQUIRE(strcmp(shape, is_tf32 ? "m16n8k8" : "m16n8k16") == 0);
  REQUIRE(!is_tf32 || !((a[0] | a[1] | a[2] | a[3] | b0 | b1) & 0x1fff));
  thread_t *t = self();
  t->a = a, t->b[0] = b0, t->b[1] = b1, t->c = c;
  thread_t *lanes = gather_warp();
  if (lanes) multiply(lanes, (sim_type_t){is_tf32 ? 4 : 2, strcmp(type, "bf16") == 0});
}
