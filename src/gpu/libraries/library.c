#include "gpu/libraries/library.h"

#include <pthread.h>
#include <stdlib.h>

#include "gpu/drivers/cuda.h"

const kiln_gpu_library_t *const kiln_gpu_libraries[] = {
    [KILN_CUBLAS] = &kiln_cublas_library, [KILN_CUDNN] = &kiln_cudnn_library};

// A library on a device.
typedef struct user_t {
  struct user_t *next;
  kiln_gpu_t *gpu;
  const kiln_gpu_library_t *library;
  pthread_mutex_t lock;  // guards the handle and all its use
  void *handle;
} user_t;

struct kiln_gpu_plan_t {
  user_t *user;
  size_t workspace_bytes;
  max_align_t state[];
};

static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static user_t *users;

// Null if memory is short.
static user_t *find_user(kiln_gpu_t *gpu, const kiln_gpu_library_t *library) {
  pthread_mutex_lock(&users_lock);
  user_t *user = users;
  while (user && (user->gpu != gpu || user->library != library)) user = user->next;
  if (!user) {
    user = malloc(sizeof *user);
    if (user) *user = (user_t){users, gpu, library, PTHREAD_MUTEX_INITIALIZER, NULL};
    if (user) users = user;
  }
  pthread_mutex_unlock(&users_lock);
  return user;
}

static void *stream_of(const user_t *user) {
  return ((const kiln_cuda_device_t *)user->gpu->state)->stream;
}

static kiln_status_t enter(user_t *user) {
  KILN_TRY(kiln_cuda_enter(user->gpu->state));
  pthread_mutex_lock(&user->lock);
  return KILN_OK;
}

static kiln_status_t leave(user_t *user, kiln_status_t status) {
  pthread_mutex_unlock(&user->lock);
  return kiln_cuda_leave(status);
}

static kiln_status_t fill(kiln_gpu_plan_t *plan, const void *problem) {
  user_t *user = plan->user;
  if (!user->handle) KILN_TRY(user->library->open(stream_of(user), &user->handle));
  return user->library->plan(user->handle, problem, plan->state, &plan->workspace_bytes);
}

kiln_status_t kiln_gpu_plan_create(kiln_gpu_t *gpu, kiln_gpu_library_id_t library,
                                   const void *problem, kiln_gpu_plan_t **out_plan) {
  *out_plan = NULL;
  KILN_TRY(kiln_gpu_libraries[library]->load());
  user_t *user = find_user(gpu, kiln_gpu_libraries[library]);
  kiln_gpu_plan_t *plan = user ? calloc(1, sizeof *plan + user->library->state_bytes) : NULL;
  if (!plan) return kiln_out_of_memory();
  plan->user = user;
  kiln_status_t status = enter(user);
  if (!status) status = leave(user, fill(plan, problem));
  if (status) {
    kiln_gpu_plan_destroy(plan);
    return status;
  }
  *out_plan = plan;
  return KILN_OK;
}

// The workspace is free again at once, since its next user comes later in the same stream.
kiln_status_t kiln_gpu_plan_run(const kiln_gpu_plan_t *plan, void *const arrays[3]) {
  user_t *user = plan->user;
  int64_t size_bytes = (int64_t)plan->workspace_bytes;
  void *workspace = NULL;
  if (size_bytes) KILN_TRY(kiln_gpu_allocate(user->gpu, size_bytes, &workspace));
  kiln_status_t status = enter(user);
  if (!status) {
    status = leave(
        user, user->library->run(user->handle, plan->state, arrays, workspace, stream_of(user)));
  }
  kiln_gpu_free(user->gpu, workspace, size_bytes);
  return status;
}

// A state holds only descriptions, in the host's memory.
void kiln_gpu_plan_destroy(kiln_gpu_plan_t *plan) {
  if (plan) plan->user->library->release(plan->state);
  free(plan);
}
