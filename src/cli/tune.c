// `kiln tune`: searches for products that flags describe, or for those of dumped programs.
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/contractions.h"
#include "cli/device/flag.h"
#include "cli/files.h"
#include "cli/gemm/provider.h"
#include "cli/search.h"

enum { SHAPES = KILN_PROBLEM_FLAG_COUNT, SECONDS, DEVICE, FLAG_COUNT };

static const char usage[] =
    "kiln tune [gemm] --m=M --n=N --k=K [--FLAG=VALUE ...]\n"
    "       kiln tune PATH ... [--seconds=N]\n\n"
    "A path is a folder that KILN_DUMP has filled, or a file of StableHLO bytecode. Its products\n"
    "and convolutions are tuned. For one convolution, add -s 1 to a line of kiln driver conv.";

typedef struct tuning_t {
  kiln_arena_t arena;
  kiln_flag_t flags[FLAG_COUNT];
  char **paths;
  int path_count;
  kiln_contractions_t found;
  struct dirent **entries;  // of the folder being read
  int entry_count;
} tuning_t;

static int is_dumped_input(const struct dirent *entry) {
  static const char ending[] = "-input.graph";
  size_t length = strlen(entry->d_name);
  return length > strlen(ending) && strcmp(entry->d_name + length - strlen(ending), ending) == 0;
}

static void free_entries(tuning_t *t) {
  while (t->entry_count > 0) free(t->entries[--t->entry_count]);
  free(t->entries);
  t->entries = NULL;
}

static void add_path(tuning_t *t, const char *path) {
  t->entry_count = scandir(path, &t->entries, is_dumped_input, alphasort);
  if (t->entry_count < 0) kiln_find_contractions(kiln_read_program(&t->arena, path), &t->found);
  if (t->entry_count == 0) {
    kiln_arena_fail(&t->arena, KILN_INVALID_ARGUMENT,
                    "the folder %s holds no program; run one with KILN_DUMP set to it", path);
  }
  for (int i = 0; i < t->entry_count; i++) {
    const char *file = kiln_arena_format(&t->arena, "%s/%s", path, t->entries[i]->d_name);
    kiln_find_contractions(kiln_read_program(&t->arena, file), &t->found);
  }
  free_entries(t);
}

static void list_programs(void *argument) {
  tuning_t *t = argument;
  for (int i = 0; i < t->path_count; i++) add_path(t, t->paths[i]);
  bool has_products = false;
  for (int i = 0; i <= SHAPES; i++) has_products |= t->flags[i].is_given;
  if (!has_products && !t->path_count) {
    kiln_arena_fail(&t->arena, KILN_INVALID_ARGUMENT,
                    "say what to tune, as in: kiln tune --m=512 --n=512 --k=512; see --help");
  }
  if (!has_products) return;
  kiln_gemm_problems_t problems =
      kiln_gemm_list_problems(&t->arena, t->flags, t->flags[SHAPES].value);
  for (size_t i = 0; i < problems.count; i++) {
    KILN_PUSH(&t->arena, &t->found.programs,
              kiln_gemm_problem_graph(&t->arena, &problems.items[i]));
  }
}

kiln_status_t kiln_command_tune(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "gemm") == 0) argc--, argv++;
  tuning_t t = {.flags = {[SHAPES] = {"shapes", .help = "a file of such flags, as for kiln gemm"},
                          {"seconds", .value = "10", .help = "the time for the whole search"},
                          KILN_DEVICE_FLAG}};
  memcpy(t.flags, kiln_problem_flags, sizeof kiln_problem_flags);
  int word_count = kiln_flags_separate(argc, argv);
  t.paths = argv + word_count;
  t.path_count = argc - word_count;
  bool helped;
  double seconds;
  KILN_TRY(kiln_flags_parse(word_count, argv, usage, t.flags, FLAG_COUNT, &helped));
  if (helped) return KILN_OK;
  KILN_TRY(kiln_flag_real(&t.flags[SECONDS], &seconds));
  if (seconds <= 0) return kiln_flag_error(&t.flags[SECONDS], "a positive number");
  kiln_options_t options;
  KILN_TRY(kiln_device_options(&t.flags[DEVICE], &options));

  kiln_arena_init(&t.arena);
  kiln_status_t status = kiln_arena_run(&t.arena, list_programs, &t);
  free_entries(&t);
  if (!status)
    status = kiln_search(t.found.programs.items, t.found.programs.count, &options, seconds, true);
  kiln_arena_deinit(&t.arena);
  return status;
}
