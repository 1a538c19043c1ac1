// The driver's modules, launches and graphs.
#include <dlfcn.h>
#include <unistd.h>

#include "runtime/float_mode.h"
#include "simulator.h"

enum { MAX_ARGUMENTS = 4096 / sizeof(uint64_t) };

struct CUfunc_st {
  CUfunction next;
  CUmodule module;
  const sim_kernel_t *kernel;
};
struct CUmod_st {
  void *library;
  int device;
  bool flushes_subnormals;
  CUfunction functions;
};

struct CUgraphNode_st {
  CUgraphNode next;
  CUfunction function;
  unsigned groups, threads;
  uint64_t arguments[MAX_ARGUMENTS];
};
// Only a chain is taken: any other graph would let its kernels run in another order.
struct CUgraph_st {
  CUgraphNode first, last;
  int references;
};

// The loader knows a library by its name, so no name is used twice.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  static _Atomic int count;
  const sim_cubin_t *cubin = image;
  char path[64];
  snprintf(path, sizeof path, P_tmpdir "/kiln-module-%d-XXXXXX", count++);
  int file = mkstemp(path);
  REQUIRE(write(file, cubin + 1, cubin->size_bytes) == (ssize_t)cubin->size_bytes);
  close(file);
  *module = sim_new(sizeof **module);
  **module =
      (struct CUmod_st){dlopen(path, RTLD_NOW), sim_device(), cubin->flushes_subnormals, NULL};
  unlink(path);
  REQUIRE((*module)->library || !fputs(dlerror(), stderr));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "simulated_%s", name);
  const sim_kernel_t *kernel = dlsym(hmod->library, symbol);
  if (!kernel) return CUDA_ERROR_NOT_FOUND;
  *hfunc = sim_new(sizeof **hfunc);
  **hfunc = (struct CUfunc_st){hmod->functions, hmod, kernel};
  hmod->functions = *hfunc;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
  REQUIRE(hmod->device == sim_device());
  for (CUfunction f = hmod->functions, next; f; f = next) {
    next = f->next;
    free(f);
  }
  dlclose(hmod->library);
  free(hmod);
  return CUDA_SUCCESS;
}

static void describe(const CUDA_KERNEL_NODE_PARAMS *p, CUgraphNode out_node) {
  const sim_kernel_t *kernel = p->func->kernel;
  REQUIRE(p->gridDimX >= 1 && p->gridDimX <= INT32_MAX && p->gridDimY == 1 && p->gridDimZ == 1);
  REQUIRE(p->blockDimX >= 1 && p->blockDimX <= kernel->max_threads);
  REQUIRE(p->blockDimY == 1 && p->blockDimZ == 1 && !p->sharedMemBytes && !p->extra);
  REQUIRE(kernel->argument_count <= MAX_ARGUMENTS);
  out_node->function = p->func;
  out_node->groups = p->gridDimX;
  out_node->threads = p->blockDimX;
  for (unsigned i = 0; i < kernel->argument_count; i++) {
    memcpy(&out_node->arguments[i], p->kernelParams[i], sizeof(uint64_t));
  }
}

static void run(const struct CUgraphNode_st *node, CUstream stream) {
  CUmodule module = node->function->module;
  sim_check_stream(stream);
  REQUIRE(module->device == sim_device());
  kiln_float_mode_t mode =
      kiln_float_mode_set(kiln_float_mode_standard(module->flushes_subnormals));
  sim_run_kernel(node->function->kernel, node->groups, node->threads, node->arguments);
  kiln_float_mode_set(mode);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
  struct CUgraphNode_st node;
  describe(&(CUDA_KERNEL_NODE_PARAMS){f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY,
                                      blockDimZ, sharedMemBytes, kernelParams, .extra = extra},
           &node);
  run(&node, hStream);
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags) {
  REQUIRE(flags == 0);
  *phGraph = sim_new(sizeof **phGraph);
  (*phGraph)->references = 1;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
  REQUIRE(hGraph->last ? numDependencies == 1 && *dependencies == hGraph->last : !numDependencies);
  *phGraphNode = sim_new(sizeof **phGraphNode);
  describe(nodeParams, *phGraphNode);
  *(hGraph->last ? &hGraph->last->next : &hGraph->first) = *phGraphNode;
  hGraph->last = *phGraphNode;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
  REQUIRE(flags == 0);
  hGraph->references++;
  *phGraphExec = (CUgraphExec)hGraph;
  sim_log("graph");
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  for (CUgraphNode node = ((CUgraph)hGraphExec)->first; node; node = node->next) run(node, hStream);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  if (--hGraph->references) return CUDA_SUCCESS;
  for (CUgraphNode node = hGraph->first, next; node; node = next) {
    next = node->next;
    free(node);
  }
  free(hGraph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) { return cuGraphDestroy((CUgraph)hGraphExec); }
