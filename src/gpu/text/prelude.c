#include "gpu/text/prelude.h"

// For a processor, LLVM merges the barriers that end two branches, and PoCL 3 then aborts or writes
// out of bounds. It merges nothing across assembly.
static const char opencl[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "typedef double f64;\n"
    "#endif\n"
    "typedef char s8; typedef long s64; typedef ulong u64;\n"
    "#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void\n"
    "#define FUNCTION static inline\n"
    "#define GLOBAL __global\n"
    "#define SHARED __local\n"
    "#define CONSTANT __constant\n"
    "#define GROUP_ID get_group_id(0)\n"
    "#define THREAD_ID get_local_id(0)\n"
    "#if defined(__x86_64__) || defined(__aarch64__)\n"
    "#define KEEP_APART __asm__ volatile(\"\")\n"
    "#else\n"
    "#define KEEP_APART\n"
    "#endif\n"
    "#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); KEEP_APART\n"
    "#define FENCE() mem_fence(CLK_GLOBAL_MEM_FENCE)\n"
    "#define MATH_f32(name) name\n"
    "#define MATH_f64(name) name\n"
    "#define F32(bits) as_float((uint)(bits))\n"
    "#define F64(bits) as_double((ulong)(bits))\n"
    "#define BITS_f32 as_uint\n"
    "#define BITS_f64 as_ulong\n"
    "#define HIGH_u64(x, y) mul_hi((ulong)(x), (ulong)(y))\n"
    "FUNCTION float from_half(uint x) { ushort h = x; return vload_half(0, (half *)&h); }\n"
    "FUNCTION uint to_half(float x) { ushort h; vstore_half_rte(x, 0, (half *)&h); return h; }\n";

// Products fuse into sums only where the text says so: NVRTC is told that by an option.
static const char cuda[] =
    "typedef double f64; typedef signed char s8;\n"
    "typedef long long s64; typedef unsigned long long u64;\n"
    "#define KERNEL(threads) extern \"C\" __global__ __launch_bounds__(threads) void\n"
    "#define FUNCTION static __device__ __forceinline__\n"
    "#define GLOBAL\n"
    "#define SHARED __shared__\n"
    "#define CONSTANT static __device__ const\n"
    "#define GROUP_ID blockIdx.x\n"
    "#define THREAD_ID threadIdx.x\n"
    "#define BARRIER() __syncthreads()\n"
    "#define FENCE() asm volatile(\"\" ::: \"memory\")\n"
    "#define MATH_f32(name) name##f\n"
    "#define MATH_f64(name) name\n"
    "#define F32 __uint_as_float\n"
    "#define F64(bits) __longlong_as_double((s64)(bits))\n"
    "#define BITS_f32 __float_as_uint\n"
    "#define BITS_f64 (u64)__double_as_longlong\n"
    "#define HIGH_u64 __umul64hi\n"
    "FUNCTION float from_half(unsigned short h) {\n"
    "  float x; asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(x) : \"h\"(h)); return x;\n"
    "}\n"
    "FUNCTION unsigned to_half(float x) {\n"
    "  unsigned short h; asm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(h) : \"f\"(x)); return h;\n"
    "}\n";

// The text uses these only under TENSOR_CORES, and has plain code otherwise. A copy without a
// source gives zeros. A fragment is four matrices of 8 lines by 16 bytes, spread over a warp.
static const char tensor_cores[] =
    "#if __CUDA_ARCH__ >= 800\n"
    "#define TENSOR_CORES\n"
    "FUNCTION void start_copy(void *to, const void *from, bool has_source) {\n"
    "  asm volatile(\"cp.async.cg.shared.global [%0], [%1], 16, %2;\" ::\n"
    "    \"r\"((unsigned)__cvta_generic_to_shared(to)), \"l\"(__cvta_generic_to_global(from)),\n"
    "    \"r\"(has_source ? 16 : 0) : \"memory\");\n"
    "}\n"
    "#define END_COPIES() asm volatile(\"cp.async.commit_group;\" ::: \"memory\")\n"
    "#define AWAIT_COPIES(left) asm volatile(\"cp.async.wait_group \" #left \";\" ::: \"memory\")\n"
    "#define LOAD_FRAGMENT(order, x, from) asm volatile( \\\n"
    "  \"ldmatrix.sync.aligned.m8n8.x4\" order \".shared.b16 {%0, %1, %2, %3}, [%4];\" : \\\n"
    "  \"=r\"(x[0]), \"=r\"(x[1]), \"=r\"(x[2]), \"=r\"(x[3]) : \\\n"
    "  \"r\"((unsigned)__cvta_generic_to_shared(from)) : \"memory\")\n"
    "#define MULTIPLY(shape, type, c, a, b0, b1) asm volatile( \\\n"
    "  \"mma.sync.aligned.\" shape \".row.col.f32.\" type \".\" type \".f32 \" \\\n"
    "  \"{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\" : \\\n"
    "  \"+f\"(c[0]), \"+f\"(c[1]), \"+f\"(c[2]), \"+f\"(c[3]) : \\\n"
    "  \"r\"(a[0]), \"r\"(a[1]), \"r\"(a[2]), \"r\"(a[3]), \"r\"(b0), \"r\"(b1))\n"
    "#define ROUND_TO_TF32(x) asm(\"cvt.rna.tf32.f32 %0, %1;\" : \"=r\"(x) : \"f\"(F32(x)))\n"
    "#endif\n";

static const char hip[] =
    "#pragma clang fp contract(off)\n"
    "typedef double f64; typedef signed char s8;\n"
    "typedef long long s64; typedef unsigned long long u64;\n"
    "#define KERNEL(threads) \\\n"
    "  extern \"C\" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void\n"
    "#define FUNCTION static inline __attribute__((device, always_inline))\n"
    "#define GLOBAL\n"
    "#define SHARED __attribute__((shared))\n"
    "#define CONSTANT static __attribute__((device)) const\n"
    "#define GROUP_ID __builtin_amdgcn_workgroup_id_x()\n"
    "#define THREAD_ID __builtin_amdgcn_workitem_id_x()\n"
    "#define BARRIER() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, \"workgroup\"), \\\n"
    "  __builtin_amdgcn_s_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, \"workgroup\"))\n"
    "#define FENCE() asm volatile(\"\" ::: \"memory\")\n"
    "#define MATH_f32(name) __builtin_##name##f\n"
    "#define MATH_f64(name) __builtin_##name\n"
    "#define F32(bits) __builtin_bit_cast(float, (unsigned)(bits))\n"
    "#define F64(bits) __builtin_bit_cast(double, (u64)(bits))\n"
    "#define BITS_f32(x) __builtin_bit_cast(unsigned, x)\n"
    "#define BITS_f64(x) __builtin_bit_cast(u64, x)\n"
    "#define HIGH_u64(x, y) (u64)((unsigned __int128)(x) * (y) >> 64)\n"
    "FUNCTION float from_half(unsigned short h) { return __builtin_bit_cast(_Float16, h); }\n"
    "FUNCTION unsigned to_half(float x) {\n"
    "  return __builtin_bit_cast(unsigned short, (_Float16)x);\n"
    "}\n";

static const char common[] =
    "typedef unsigned char u8; typedef short s16; typedef unsigned short u16;\n"
    "typedef int s32; typedef unsigned u32; typedef float f32;\n"
    "#define HIGH_u32(x, y) (u32)((u64)(x) * (y) >> 32)\n"
    "#define ALIGNED(bytes) __attribute__((aligned(bytes)))\n"
    "#ifndef TENSOR_CORES\n"
    "#define END_COPIES()\n"
    "#define AWAIT_COPIES(left)\n"
    "#endif\n"
    "#define ROLLED _Pragma(\"unroll 1\")\n"
    "#ifndef UNROLL\n"
    "#define UNROLL _Pragma(\"unroll\")\n"
    "#endif\n\n";

void kiln_gpu_print_prelude(kiln_text_t *text, kiln_gpu_dialect_t dialect) {
  static const char *const preludes[] = {
      [KILN_CUDA] = cuda, [KILN_HIP] = hip, [KILN_OPENCL] = opencl};
  kiln_text_printf(text, "%s%s%s", preludes[dialect], dialect == KILN_CUDA ? tensor_cores : "",
                   common);
}
