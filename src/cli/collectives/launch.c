// Starts ranks, or finds this process's place among those that a launcher started.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "base/table.h"
#include "cli/collectives/sweep.h"
#include "comm/settings.h"

typedef struct process_t {
  const kiln_sweep_t *sweep;
  kiln_comm_config_t config;
  kiln_comm_id_t id;
  int number, count, threads;
  char id_path[PATH_MAX];  // of a file that this process wrote, if any
} process_t;

// ---- The ranks of one process ----

typedef struct rank_t {
  const kiln_sweep_t *sweep;
  kiln_comm_t *comm;
  pthread_t thread;
  kiln_status_t status;
} rank_t;

static void *run_rank(void *argument) {
  rank_t *rank = argument;
  rank->status = kiln_sweep_run(rank->sweep, rank->comm);
  if (rank->status) kiln_comm_abort(rank->comm, kiln_status_message(rank->status));
  return NULL;
}

static kiln_status_t join(const process_t *process, rank_t *ranks) {
  kiln_comm_group_start();  // whose end repeats any refusal
  for (int i = 0; i < process->threads; i++) {
    ranks[i].sweep = process->sweep;
    kiln_status_free(kiln_comm_create(&process->id, process->number * process->threads + i,
                                      process->count * process->threads, &process->config,
                                      &ranks[i].comm));
  }
  kiln_status_t status = kiln_comm_group_end();
  if (process->id_path[0]) unlink(process->id_path);
  return status;
}

static kiln_status_t run_process(const process_t *process) {
  rank_t *ranks = calloc(process->threads, sizeof *ranks);
  if (!ranks) return kiln_out_of_memory();
  kiln_status_t status = join(process, ranks);
  int started = 1;
  while (!status && started < process->threads) {
    if (pthread_create(&ranks[started].thread, NULL, run_rank, &ranks[started]) == 0) {
      started++;
    } else {
      status = kiln_errorf(KILN_RESOURCE_EXHAUSTED, "cannot start %d threads", process->threads);
      kiln_comm_abort(ranks[0].comm, kiln_status_message(status));
    }
  }
  if (!status) run_rank(ranks);
  for (int i = 0; i < process->threads; i++) {
    if (i > 0 && i < started) pthread_join(ranks[i].thread, NULL);
    if (status) kiln_status_free(ranks[i].status);
    if (!status) status = ranks[i].status;
    kiln_comm_destroy(ranks[i].comm);
  }
  free(ranks);
  return status;
}

// ---- Processes of its own. Their failures reach the first, which prints them. ----

static void run_child(process_t *process, int ids[2]) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  close(ids[1]);
  bool has_id = read(ids[0], &process->id, sizeof process->id) == sizeof process->id;
  _exit(!has_id || run_process(process) != KILN_OK);
}

static kiln_status_t run_parent(process_t *process, int ids) {
  KILN_TRY(kiln_comm_id_create(KILN_COMM_THIS_HOST, &process->id));
  for (int i = 1; i < process->count; i++) {
    if (write(ids, &process->id, sizeof process->id) == sizeof process->id) continue;
    return kiln_errorf(KILN_UNKNOWN, "cannot hand out the job's id: %s", strerror(errno));
  }
  process->number = 0;
  return run_process(process);
}

static kiln_status_t run_family(process_t *process) {
  int ids[2];
  pid_t *children = calloc(process->count, sizeof *children);
  if (!children || pipe(ids)) {
    free(children);
    return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "cannot start processes: %s", strerror(errno));
  }
  kiln_status_t status = KILN_OK;
  for (process->number = 1; !status && process->number < process->count; process->number++) {
    pid_t child = children[process->number] = fork();
    if (child == 0) run_child(process, ids);
    if (child < 0) {
      status = kiln_errorf(KILN_RESOURCE_EXHAUSTED, "cannot start a process: %s", strerror(errno));
    }
  }
  if (!status) status = run_parent(process, ids[1]);
  for (int i = 1; i < process->count && children[i] > 0; i++) {
    if (status) kill(children[i], SIGKILL);
    waitpid(children[i], NULL, 0);
  }
  close(ids[0]);
  close(ids[1]);
  free(children);
  return status;
}

// ---- Under a launcher ----

typedef struct launcher_t {
  const char *rank, *size;
  const char *local_size, *host_count;  // either tells whether the job has one host
  const char *job[3];                   // together they tell it from the user's other jobs
} launcher_t;

// mpirun goes first, since it may run within a Slurm job.
static const launcher_t launchers[] = {
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     NULL,
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"}},
    {"PMI_RANK",
     "PMI_SIZE",
     "MPI_LOCALNRANKS",
     "SLURM_STEP_NUM_NODES",
     {"PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     NULL,
     "SLURM_STEP_NUM_NODES",
     {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
};

static const char *variable(const char *name) { return name ? kiln_system_variable(name) : NULL; }

static const launcher_t *find_launcher(void) {
  for (size_t i = 0; i < KILN_COUNTOF(launchers); i++) {
    if (variable(launchers[i].rank) && variable(launchers[i].size)) return &launchers[i];
  }
  return NULL;
}

bool kiln_sweep_has_launcher(void) { return find_launcher(); }

// -1 if it is unset or not a fitting number.
static int number_in(const char *name) {
  const char *text = variable(name);
  char *rest = NULL;
  long number = text ? strtol(text, &rest, 10) : -1;
  return number >= 0 && number <= KILN_MOST_RANKS && !*rest ? (int)number : -1;
}

// It appears whole, and only the user can read it.
static kiln_status_t publish_id(process_t *process, bool is_local, const char *path) {
  KILN_TRY(kiln_comm_id_create(is_local ? KILN_COMM_THIS_HOST : KILN_COMM_ANY_HOST, &process->id));
  char draft[PATH_MAX + 8];
  snprintf(draft, sizeof draft, "%s.XXXXXX", path);
  int file = mkstemp(draft);
  bool is_written =
      file >= 0 && write(file, &process->id, sizeof process->id) == sizeof process->id;
  if (file >= 0 && close(file) == 0 && is_written && rename(draft, path) == 0) {
    snprintf(process->id_path, sizeof process->id_path, "%s", path);
    return KILN_OK;
  }
  kiln_status_t status = kiln_errorf(
      KILN_UNAVAILABLE, "cannot write '%s' (%s); set NCCL_COMM_ID and KILN_COMM_SECRET instead",
      path, strerror(errno));
  if (file >= 0) unlink(draft);
  return status;
}

static kiln_status_t await_id(process_t *process, const char *folder, const char *path) {
  int64_t seconds = process->sweep->timeout_seconds ? process->sweep->timeout_seconds : 60;
  for (int64_t end = kiln_now_ns() + seconds * KILN_SECOND; kiln_now_ns() < end; usleep(20000)) {
    DIR *listing = opendir(folder);  // makes NFS look again
    if (listing) closedir(listing);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    bool is_read = read(file, &process->id, sizeof process->id) == sizeof process->id;
    close(file);
    if (is_read) return KILN_OK;
  }
  return kiln_errorf(KILN_DEADLINE_EXCEEDED,
                     "rank 0's file '%s' did not appear in %" PRId64
                     " s; if the hosts share no home folder, set NCCL_COMM_ID and KILN_COMM_SECRET",
                     path, seconds);
}

static kiln_status_t share_id_by_file(process_t *process, const launcher_t *launcher) {
  bool is_local =
      number_in(launcher->local_size) == process->count || number_in(launcher->host_count) == 1;
  uint64_t job = 0;
  for (size_t i = 0; i < KILN_COUNTOF(launcher->job); i++) {
    const char *text = variable(launcher->job[i]);
    if (text) job = kiln_hash_bytes(job, text, strlen(text) + 1);
  }
  if (!job && !is_local) {
    return kiln_errorf(KILN_FAILED_PRECONDITION,
                       "this launcher names no job; set NCCL_COMM_ID and KILN_COMM_SECRET");
  }
  const char *folder = variable("HOME") ? variable("HOME") : ".";
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/.kiln-job-%" PRIx64, folder, job ? job : (uint64_t)getppid());
  return process->number ? await_id(process, folder, path) : publish_id(process, is_local, path);
}

static kiln_status_t run_launched(process_t *process, const launcher_t *launcher) {
  process->number = number_in(launcher->rank);
  process->count = number_in(launcher->size);
  if (process->number < 0 || process->number >= process->count) {
    return kiln_errorf(KILN_INVALID_ARGUMENT,
                       "%s is '%s' and %s '%s'; expected a rank below a size", launcher->rank,
                       variable(launcher->rank), launcher->size, variable(launcher->size));
  }
  const char *address = variable("NCCL_COMM_ID"), *secret = variable("KILN_COMM_SECRET");
  if (address && !secret) {
    return kiln_errorf(KILN_INVALID_ARGUMENT,
                       "NCCL_COMM_ID needs KILN_COMM_SECRET, the same for every rank");
  }
  KILN_TRY(address ? kiln_comm_id_from_address(address, secret, &process->id)
                   : share_id_by_file(process, launcher));
  return run_process(process);
}

kiln_status_t kiln_sweep_launch(const kiln_sweep_t *sweep, int processes, int threads) {
  process_t process = {
      .sweep = sweep,
      .config = {.size_bytes = sizeof process.config, .timeout_ms = 1000 * sweep->timeout_seconds},
      .count = processes,
      .threads = threads};
  const launcher_t *launcher = find_launcher();
  return processes || !launcher ? run_family(&process) : run_launched(&process, launcher);
}
