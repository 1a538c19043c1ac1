// What makes Kiln's CUDA text a C program. It stands in for CUDA's own names, and for those of the
// prelude that hold PTX.
#ifndef KILN_TESTS_INTRINSICS_H
#define KILN_TESTS_INTRINSICS_H

#include <stdbool.h>

typedef struct sim_position_t {
  unsigned x;
} sim_position_t;
sim_position_t sim_thread(void), sim_group(void);
void sim_barrier(void);

float from_half(unsigned short code);
unsigned to_half(float x);
float sim_round_to_tf32(float x);  // to the nearest, with ties away from zero
void start_copy(void *to, const void *from, bool has_source);
void sim_end_copies(void);
void sim_await_copies(int left);
void sim_load_fragment(const char *order, unsigned *out_registers, const void *from);
void sim_multiply(const char *shape, const char *type, float *c, const unsigned *a, unsigned b0,
                  unsigned b1);

#ifdef __CUDA_ARCH__
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static _Thread_local
#define threadIdx sim_thread()
#define blockIdx sim_group()
#define __syncthreads sim_barrier
#define SIM_CAST(from, to, x) \
  (((union {                  \
     from given;              \
     to made;                 \
   }){x})                     \
       .made)
#define __uint_as_float(x) SIM_CAST(unsigned, float, x)
#define __float_as_uint(x) SIM_CAST(float, unsigned, x)
#define __longlong_as_double(x) SIM_CAST(long long, double, x)
#define __double_as_longlong(x) SIM_CAST(double, long long, x)
#define __umul64hi(x, y) (unsigned long long)((unsigned __int128)(x) * (y) >> 64)

#define FENCE() __asm__ volatile("" ::: "memory")
#define END_COPIES sim_end_copies
#define AWAIT_COPIES sim_await_copies
#define LOAD_FRAGMENT sim_load_fragment
#define MULTIPLY sim_multiply
#define ROUND_TO_TF32(x) ((x) = __float_as_uint(sim_round_to_tf32(__uint_as_float(x))))
#endif

#endif
