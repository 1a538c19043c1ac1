// `kiln info`: what Kiln finds on this machine.
#include <inttypes.h>
#include <stdio.h>

#include "base/options.h"
#include "base/system.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/gemm/provider.h"
#include "comm/fabric.h"
#include "gpu/device.h"
#include "gpu/libraries/library.h"
#include "gpu/libraries/nccl.h"
#include "tune/database.h"
#include "tune/sqlite.h"

static void print_machine(const kiln_options_t *options) {
  static const struct {
    unsigned bit;
    const char *name;
  } features[] = {{KILN_F16C, "F16C"},
                  {KILN_AVX_VNNI, "AVX-VNNI"},
                  {KILN_AVX512_VNNI, "AVX512-VNNI"},
                  {KILN_AVX512_BF16, "AVX512-BF16"},
                  {KILN_NEON_DOT, "sdot"},
                  {KILN_NEON_BF16, "bfdot"}};
  printf("CPU       %s\n", kiln_system_cpu_name().text);
  printf("Caches    L1 %" PRId64 " KiB, L2 %" PRId64 " KiB, L3 %" PRId64 " KiB\n",
         options->l1_bytes / 1024, options->l2_bytes / 1024, options->l3_bytes / 1024);
  printf("Target    %s", kiln_isa_name(options->isa));
  for (size_t i = 0; i < KILN_COUNTOF(features); i++) {
    if (options->features & features[i].bit) printf(", %s", features[i].name);
  }
  printf("\nThreads   %d\n", options->thread_count);
}

static void print_database(void *argument) {
  kiln_arena_t *arena = argument;
  bool is_named;
  const char *path = kiln_database_path(arena, &is_named);
  if (!path) {
    puts("Tuning    no database");
    return;
  }
  kiln_winner_list_t winners = {0};
  kiln_status_t status = kiln_database_read(path, arena, &winners);
  if (status && kiln_status_code(status) != KILN_NOT_FOUND) {
    printf("Tuning    %s\n", kiln_status_message(status));
  } else {
    printf("Tuning    %zu winners for this CPU in %s\n", winners.count, path);
  }
  kiln_status_free(status);
}

// Frees the status.
static void print_library(const char *name, kiln_status_t status) {
  printf("%-9s %s%s\n", name, status ? "no: " : "found", status ? kiln_status_message(status) : "");
  kiln_status_free(status);
}

static kiln_status_t print_gpus(const kiln_gpu_driver_t *driver) {
  int count;
  KILN_TRY(driver->count_devices(&count));
  for (int i = 0; i < count; i++) {
    kiln_gpu_t *gpu;
    KILN_TRY(kiln_gpu_acquire(driver, i, &gpu));
    printf("%-9s %d: %s, %" PRId64 " MiB\n", driver->name, i, gpu->facts.name,
           gpu->facts.memory_bytes >> 20);
  }
  if (driver != &kiln_cuda_driver) return KILN_OK;
  for (size_t i = 0; i < KILN_GPU_LIBRARY_COUNT; i++) {
    print_library(kiln_gpu_libraries[i]->name, kiln_gpu_libraries[i]->load());
  }
  print_library("NCCL", kiln_nccl_load());
  return KILN_OK;
}

static void print_libraries(const kiln_options_t *options) {
  static const kiln_gemm_provider_t *const peers[] = {&kiln_gemm_by_openblas, &kiln_gemm_by_onednn,
                                                      &kiln_gemm_by_mkl, &kiln_gemm_by_libxsmm};
  print_library("sqlite", kiln_sqlite_load(&(kiln_sqlite_t){0}));
  print_library("libfabric", kiln_library_load(&kiln_fabric_library, NULL, 0, NULL, NULL));
  for (size_t i = 0; i < KILN_COUNTOF(peers); i++) {
    print_library(peers[i]->name, peers[i]->load(options->thread_count));
  }
  for (const kiln_gpu_driver_t *const *driver = kiln_gpu_drivers; *driver; driver++) {
    kiln_status_t status = print_gpus(*driver);
    if (status) print_library((*driver)->name, status);
  }
}

kiln_status_t kiln_command_info(int argc, char **argv) {
  bool helped;
  KILN_TRY(kiln_flags_parse(argc, argv, "kiln info", NULL, 0, &helped));
  if (helped) return KILN_OK;
  kiln_options_t options;
  KILN_TRY(kiln_options_from_environment(&options));
  print_machine(&options);
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  kiln_status_t status = kiln_arena_run(&arena, print_database, &arena);
  kiln_arena_deinit(&arena);
  putchar('\n');
  if (!status) print_libraries(&options);
  return status;
}
