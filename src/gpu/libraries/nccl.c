// NCCL's kernels spin until all ranks have started theirs, and nothing ends them if one never does.
// So the ranks first meet on the host, where a failure reaches them all, and keep watching the host
// while they wait. Each communicator has a stream to itself, since runs have no common order.
#include "gpu/libraries/nccl.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/library.h"
#include "gpu/drivers/cuda.h"
#include "gpu/libraries/vendor_api.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static kiln_nccl_t nccl;
static kiln_status_t load_failure;

// NCCL's counterpart of a communicator of the host.
typedef struct link_t {
  struct link_t *next;
  kiln_comm_t *group;
  const kiln_cuda_device_t *device;
  void *comm;  // null if the group does without
  kiln_cuda_side_t side;
} link_t;

// What a rank tells the others.
typedef struct offer_t {
  kiln_cuda_uuid_t uuid;
  kiln_nccl_id_t id;  // of the first
  bool is_able;
} offer_t;

static void load_library(void) {
  static const kiln_library_t library = {"NCCL",
                                         "collectives that stay on the GPUs",
                                         "NVIDIA's libnccl2",
                                         {"libnccl.so.2", "/usr/local/cuda/lib64/libnccl.so.2"}};
  static const kiln_symbol_t symbols[] = {
#define X(result, name, parameters) {"nccl" #name, offsetof(kiln_nccl_t, name)},
      KILN_NCCL_FUNCTIONS(X)
#undef X
  };
  load_failure = kiln_library_load(&library, symbols, KILN_COUNTOF(symbols), &nccl, NULL);
}

kiln_status_t kiln_nccl_load(void) {
  pthread_once(&once, load_library);
  return kiln_status_clone(load_failure);
}

static kiln_status_t check(int code, const char *call) {
  if (!code) return KILN_OK;
  return kiln_errorf(KILN_UNAVAILABLE,
                     "%s fails with error %d: %s. NCCL_DEBUG=WARN says more, and "
                     "KILN_GPU_LIBRARIES=off does without NCCL",
                     call, code, nccl.GetErrorString(code));
}
#define CALL(name, ...) check(nccl.name(__VA_ARGS__), "nccl" #name)

// Nothing is in flight unless a run has failed, and then its peers may be gone. So it aborts.
static void destroy_links(void *links) {
  for (link_t *link = links, *next; link; link = next) {
    next = link->next;
    kiln_status_t status = kiln_cuda_enter(link->device);
    if (!status) {
      if (link->comm) nccl.CommAbort(link->comm);
      kiln_cuda_side_deinit(&link->side);
      kiln_cuda_leave(KILN_OK);
    }
    kiln_status_free(status);
    free(link);
  }
}

static kiln_status_t make_offer(link_t *link, offer_t *offer) {
  static atomic_bool has_warned;
  if (kiln_warn_once(&has_warned, kiln_nccl_load())) return KILN_OK;
  KILN_TRY(kiln_cuda_side_init(&link->side));
  offer->is_able = true;
  return kiln_comm_rank(link->group) ? KILN_OK : CALL(GetUniqueId, &offer->id);
}

static bool are_all_able(const offer_t *offers, int count) {
  for (int i = 0; i < count; i++) {
    if (!offers[i].is_able) return false;
    for (int j = 0; j < i; j++) {
      if (memcmp(&offers[i].uuid, &offers[j].uuid, sizeof offers->uuid) == 0) return false;
    }
  }
  return true;
}

static kiln_status_t join(link_t *link, bool is_allowed) {
  int count = kiln_comm_size(link->group);
  offer_t own = {.uuid = link->device->uuid};
  if (is_allowed) KILN_TRY(make_offer(link, &own));
  offer_t *offers = calloc((size_t)count, sizeof *offers);
  if (!offers) return kiln_out_of_memory();
  kiln_status_t status = kiln_comm_all_gather(link->group, &own, offers, sizeof own, KILN_U8);
  if (!status && are_all_able(offers, count)) {
    void *comm;
    status = CALL(CommInitRank, &comm, count, offers->id, kiln_comm_rank(link->group));
    if (!status) link->comm = comm;
  }
  free(offers);
  return status;
}

static kiln_status_t find_link(const kiln_nccl_call_t *call, link_t **out_link) {
  kiln_comm_t *group = NULL;
  KILN_TRY(kiln_collective_group(call->context, call->collective, &group));
  kiln_peers_t *peers = call->context->peers;
  for (*out_link = peers->links; *out_link; *out_link = (*out_link)->next) {
    if ((*out_link)->group == group) return KILN_OK;
  }
  link_t *link = *out_link = malloc(sizeof *link);
  if (!link) return kiln_out_of_memory();
  *link = (link_t){.next = peers->links, .group = group, .device = call->gpu->state};
  peers->links = link;
  peers->destroy_links = destroy_links;
  return join(link, call->is_allowed);
}

static bool reduces(const kiln_collective_t *c) {
  return c->exchange == KILN_EXCHANGE_ALL_REDUCE || c->exchange == KILN_EXCHANGE_REDUCE_SCATTER;
}

// NCCL's maxima and minima of floats lose NaNs.
static bool find_reduction(const kiln_collective_t *c, int *out_type, int *out_op) {
  static const int types[][2] = {{KILN_S8, KILN_ncclInt8},     {KILN_U8, KILN_ncclUint8},
                                 {KILN_S32, KILN_ncclInt32},   {KILN_U32, KILN_ncclUint32},
                                 {KILN_S64, KILN_ncclInt64},   {KILN_U64, KILN_ncclUint64},
                                 {KILN_F32, KILN_ncclFloat32}, {KILN_F64, KILN_ncclFloat64}};
  static const int ops[] = {[KILN_COMM_SUM] = KILN_ncclSum,
                            [KILN_COMM_PRODUCT] = KILN_ncclProd,
                            [KILN_COMM_MAX] = KILN_ncclMax,
                            [KILN_COMM_MIN] = KILN_ncclMin};
  if (c->op > (kiln_is_float(c->dtype) ? KILN_COMM_PRODUCT : KILN_COMM_MIN)) return false;
  *out_op = ops[c->op];
  for (size_t i = 0; i < KILN_COUNTOF(types); i++) {
    *out_type = types[i][1];
    if (types[i][0] == (int)c->dtype) return true;
  }
  return false;
}

static kiln_status_t send_and_receive(const link_t *link, const kiln_nccl_call_t *call,
                                      size_t size_bytes) {
  const kiln_collective_t *c = call->collective;
  bool is_to_all = c->exchange == KILN_EXCHANGE_ALL_TO_ALL;
  int self = kiln_comm_rank(link->group);
  void *stream = link->side.stream;
  for (int peer = 0; peer < kiln_comm_size(link->group); peer++) {
    size_t offset = is_to_all ? (size_t)peer * size_bytes : 0;
    if (is_to_all || c->devices[peer] == self) {
      KILN_TRY(CALL(Send, (char *)call->input + offset, size_bytes, KILN_ncclUint8, peer,
                    link->comm, stream));
    }
    if (is_to_all || c->devices[self] == peer) {
      KILN_TRY(CALL(Recv, (char *)call->output + offset, size_bytes, KILN_ncclUint8, peer,
                    link->comm, stream));
    }
  }
  return KILN_OK;
}

static kiln_status_t start(const link_t *link, const kiln_nccl_call_t *call, int type, int op) {
  const kiln_collective_t *c = call->collective;
  size_t size_bytes = c->count * (size_t)kiln_dtype_bytes(c->dtype);
  void *stream = link->side.stream;
  if (c->exchange == KILN_EXCHANGE_ALL_REDUCE) {
    return CALL(AllReduce, call->input, call->output, c->count, type, op, link->comm, stream);
  }
  if (c->exchange == KILN_EXCHANGE_REDUCE_SCATTER) {
    return CALL(ReduceScatter, call->input, call->output, c->count, type, op, link->comm, stream);
  }
  if (c->exchange == KILN_EXCHANGE_ALL_GATHER) {
    return CALL(AllGather, call->input, call->output, size_bytes, KILN_ncclUint8, link->comm,
                stream);
  }
  if (c->exchange == KILN_EXCHANGE_PERMUTE && c->devices[kiln_comm_rank(link->group)] < 0) {
    KILN_TRY(kiln_cuda_side_clear(&link->side, call->output, size_bytes));
  }
  KILN_TRY(check(nccl.GroupStart(), "ncclGroupStart"));
  kiln_status_t status = send_and_receive(link, call, size_bytes);
  int code = nccl.GroupEnd();
  return status ? status : check(code, "ncclGroupEnd");
}

static kiln_status_t finish(const link_t *link) {
  for (bool is_done;; sched_yield()) {
    int code;
    KILN_TRY(CALL(CommGetAsyncError, link->comm, &code));
    KILN_TRY(check(code, "A collective of NCCL"));
    KILN_TRY(kiln_cuda_side_poll(&link->side, &is_done));
    if (is_done) return KILN_OK;
    KILN_TRY(kiln_comm_check(link->group));
  }
}

static kiln_status_t exchange(const kiln_nccl_call_t *call, int type, int op, bool *out_is_done) {
  link_t *link;
  KILN_TRY(find_link(call, &link));
  if (!link->comm) return KILN_OK;
  *out_is_done = true;
  KILN_TRY(kiln_cuda_side_follow(&link->side, link->device));
  KILN_TRY(kiln_comm_barrier(link->group));
  kiln_status_t status = start(link, call, type, op);
  if (!status) status = finish(link);
  if (!status) return KILN_OK;
  // Its kernels must be gone before the run frees their memory.
  nccl.CommAbort(link->comm);
  link->comm = NULL;
  return status;
}

kiln_status_t kiln_nccl_exchange(const kiln_nccl_call_t *call, bool *out_is_done) {
  int type = 0, op = 0;
  *out_is_done = false;
  if (reduces(call->collective) && !find_reduction(call->collective, &type, &op)) return KILN_OK;
  KILN_TRY(kiln_cuda_enter(call->gpu->state));
  return kiln_cuda_leave(exchange(call, type, op, out_is_done));
}
