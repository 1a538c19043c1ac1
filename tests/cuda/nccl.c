// NCCL between the threads of one process. Everything is made of messages, which wait in one list.
#include <nccl.h>
#include <pthread.h>

#include "simulator.h"

enum { MAX_RANKS = 16, MAX_RECEIVES = MAX_RANKS };

struct ncclComm {
  int id, rank, size, device;
};

typedef struct message_t {
  struct message_t *next;
  int id, from, to;
  size_t size_bytes;
  char data[];
} message_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_arrived = PTHREAD_COND_INITIALIZER;
static message_t *messages;  // oldest first

// The receives of an open group wait for its end.
static _Thread_local struct {
  bool is_open;
  int count;
  struct {
    ncclComm_t comm;
    int from;
    void *data;
    size_t size_bytes;
  } receives[MAX_RECEIVES];
} group;

static void post(ncclComm_t comm, int to, const void *data, size_t size_bytes) {
  message_t *m = sim_new(sizeof *m + size_bytes), **end = &messages;
  *m = (message_t){NULL, comm->id, comm->rank, to, size_bytes};
  memcpy(m->data, data, size_bytes);
  pthread_mutex_lock(&lock);
  while (*end) end = &(*end)->next;
  *end = m;
  pthread_cond_broadcast(&has_arrived);
  pthread_mutex_unlock(&lock);
}

static void take(ncclComm_t comm, int from, void *out_data, size_t size_bytes) {
  message_t **link = &messages;
  pthread_mutex_lock(&lock);
  while (!*link || (*link)->id != comm->id || (*link)->from != from || (*link)->to != comm->rank) {
    if (!*link)
      pthread_cond_wait(&has_arrived, &lock), link = &messages;
    else
      link = &(*link)->next;
  }
  message_t *m = *link;
  *link = m->next;
  pthread_mutex_unlock(&lock);
  REQUIRE(m->size_bytes == size_bytes);
  memcpy(out_data, m->data, size_bytes);
  free(m);
}

const char *ncclGetErrorString(ncclResult_t result) {
  return result ? "a simulated error" : "success";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  static _Atomic int count;
  int id = ++count;
  memcpy(memset(uniqueId, 0, sizeof *uniqueId), &id, sizeof id);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
  ncclComm_t c = *comm = sim_new(sizeof **comm);
  *c = (struct ncclComm){0, rank, nranks, sim_device()};
  memcpy(&c->id, &commId, sizeof c->id);
  REQUIRE(c->id && nranks <= MAX_RANKS);
  for (int peer = 0; peer < nranks; peer++) post(c, peer, &c->device, sizeof c->device);
  for (int peer = 0, device; peer < nranks; peer++) {
    take(c, peer, &device, sizeof device);
    REQUIRE((device == c->device) == (peer == rank));
  }
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
  REQUIRE(comm->id);
  *asyncError = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  free(comm);
  return ncclSuccess;
}

// Columns: NCCL's type, C's, and the one in which sums wrap.
// clang-format off
#define TYPES(X)                    \
  X(ncclInt8, int8_t, uint64_t)     \
  X(ncclUint8, uint8_t, uint64_t)   \
  X(ncclInt32, int32_t, uint64_t)   \
  X(ncclUint32, uint32_t, uint64_t) \
  X(ncclInt64, int64_t, uint64_t)   \
  X(ncclUint64, uint64_t, uint64_t) \
  X(ncclFloat32, float, float)      \
  X(ncclFloat64, double, double)
// clang-format on

static size_t check(ncclComm_t comm, cudaStream_t stream, const void *data, size_t count,
                    ncclDataType_t type) {
#define X(name, element, wrapping) [name] = sizeof(element),
  static const size_t sizes[ncclNumTypes] = {TYPES(X)};
#undef X
  sim_check_stream(stream);
  REQUIRE(comm->device == sim_device() && sizes[type]);
  sim_check_memory(data, count * sizes[type], sizes[type]);
  return count * sizes[type];
}

static void combine(ncclDataType_t type, ncclRedOp_t op, void *total, const void *part,
                    size_t count) {
  REQUIRE(op <= (type >= ncclFloat16 ? ncclProd : ncclMin));
#define X(name, element, wrapping)                                                              \
  for (size_t i = 0; type == (name) && i < count; i++) {                                        \
    element x = ((element *)total)[i], y = ((const element *)part)[i];                          \
    ((element *)total)[i] = op == ncclSum                ? (element)((wrapping)x + (wrapping)y) \
                            : op == ncclProd             ? (element)((wrapping)x * (wrapping)y) \
                            : (x < y) == (op == ncclMin) ? x                                    \
                                                         : y;                                   \
  }
  TYPES(X)
#undef X
}

// Rank i gets the reduction of what starts at i * `stride_bytes`.
static ncclResult_t reduce(ncclComm_t comm, const char *input, size_t stride_bytes, void *output,
                           size_t size_bytes, size_t count, ncclDataType_t type, ncclRedOp_t op) {
  for (int peer = 0; peer < comm->size; peer++)
    post(comm, peer, input + peer * stride_bytes, size_bytes);
  void *part = sim_new(size_bytes);
  for (int peer = 0; peer < comm->size; peer++) {
    take(comm, peer, peer ? part : output, size_bytes);
    if (peer) combine(type, op, output, part, count);
  }
  free(part);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  sim_log("nccl all-reduce");
  check(comm, stream, sendbuff, count, datatype);
  return reduce(comm, sendbuff, 0, recvbuff, check(comm, stream, recvbuff, count, datatype), count,
                datatype, op);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  sim_log("nccl reduce-scatter");
  check(comm, stream, sendbuff, recvcount * comm->size, datatype);
  size_t size_bytes = check(comm, stream, recvbuff, recvcount, datatype);
  return reduce(comm, sendbuff, size_bytes, recvbuff, size_bytes, recvcount, datatype, op);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  sim_log("nccl all-gather");
  check(comm, stream, recvbuff, sendcount * comm->size, datatype);
  size_t size_bytes = check(comm, stream, sendbuff, sendcount, datatype);
  for (int peer = 0; peer < comm->size; peer++) post(comm, peer, sendbuff, size_bytes);
  for (int peer = 0; peer < comm->size; peer++)
    take(comm, peer, (char *)recvbuff + peer * size_bytes, size_bytes);
  return ncclSuccess;
}

// Outside a group, ranks that send to each other would wait for ever.
ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  REQUIRE(group.is_open);
  sim_log("nccl send");
  post(comm, peer, sendbuff, check(comm, stream, sendbuff, count, datatype));
  return ncclSuccess;
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  REQUIRE(group.is_open && group.count < MAX_RECEIVES);
  group.receives[group.count].comm = comm;
  group.receives[group.count].from = peer;
  group.receives[group.count].data = recvbuff;
  group.receives[group.count++].size_bytes = check(comm, stream, recvbuff, count, datatype);
  return ncclSuccess;
}

// NCCL's header leaves their parameters open.
ncclResult_t ncclGroupStart(void), ncclGroupEnd(void);  // NOLINT(readability-redundant-declaration)

ncclResult_t ncclGroupStart(void) {
  REQUIRE(!group.is_open);
  group.is_open = true;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
  REQUIRE(group.is_open);
  for (int i = 0; i < group.count; i++) {
    take(group.receives[i].comm, group.receives[i].from, group.receives[i].data,
         group.receives[i].size_bytes);
  }
  group.is_open = false;
  group.count = 0;
  return ncclSuccess;
}
