// `kiln run`: runs a saved program once, from .npy files to .npy files.
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/commands.h"
#include "cli/handlers.h"
#include "cli/measure.h"
#include "cli/npy.h"
#include "cli/serving.h"

enum { OUTPUT, HANDLERS, FLAG_COUNT };
enum { SHOWN_ELEMENTS = 8 };

static const char usage[] =
    "kiln run PROGRAM [ARGUMENT.npy ...] [--output=FOLDER]\n\n"
    "The program is what jax.export serialized, or StableHLO bytecode. Give a file for each leaf "
    "of\n"
    "its arguments, in the order of jax.tree.leaves. Symbolic sizes are taken from the files.";

// Returns 0, or what went wrong as an errno.
static int write_file(const char *path, kiln_bytes_t header, kiln_bytes_t elements) {
  FILE *file = fopen(path, "wbe");
  if (!file) return errno;
  bool is_whole = fwrite(header.data, 1, header.size, file) == header.size &&
                  fwrite(elements.data, 1, elements.size, file) == elements.size;
  int error = is_whole ? 0 : errno;
  return fclose(file) != 0 && !error ? errno : error;
}

// A file that is there already, which may be an argument, is only replaced by a whole one.
static const char *save(kiln_arena_t *arena, const char *folder, size_t index,
                        const kiln_array_info_t *array, const void *data) {
  kiln_type_t type = {array->shape.dtype, {(size_t)array->shape.rank, array->shape.dims}};
  char *path = kiln_arena_format(arena, "%s/result%zu.npy", folder, index);
  const char *draft = kiln_arena_format(arena, "%s.%ld.part", path, (long)getpid());
  kiln_system_make_folders(path);
  int error = write_file(draft, kiln_npy_header(arena, type),
                         (kiln_bytes_t){(size_t)array->size_bytes, data});
  if (!error && rename(draft, path) != 0) error = errno;
  if (!error) return path;
  unlink(draft);
  kiln_arena_fail(arena, KILN_UNKNOWN, "cannot write %s: %s", path, strerror(error));
}

static void print_element(kiln_dtype_t dtype, const char *elements, int64_t index) {
  kiln_dtype_t part = kiln_dtype_part(dtype);
  if (kiln_is_complex(dtype)) {
    printf(" %g%+gj", kiln_number_at(part, elements, 2 * index),
           kiln_number_at(part, elements, 2 * index + 1));
  } else if (kiln_is_float(dtype)) {
    printf(" %g", kiln_number_at(dtype, elements, index));
  } else {
    uint64_t bits = kiln_bits_load(dtype, elements + index * kiln_dtype_bytes(dtype));
    printf(kiln_is_signed(dtype) ? " %lld" : " %llu", (long long)kiln_bits_to_int(dtype, bits));
  }
}

static void print_start(const kiln_array_info_t *array, const void *data) {
  int64_t count = array->size_bytes / kiln_dtype_bytes(array->shape.dtype);
  for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++)
    print_element(array->shape.dtype, data, i);
  puts(count > SHOWN_ELEMENTS ? " ..." : "");
}

static void work(kiln_serving_t *s) {
  const char *folder = s->flags[OUTPUT].value;
  if (folder && !*folder) kiln_serving_check(s, kiln_flag_error(&s->flags[OUTPUT], "a folder"));
  kiln_register_handlers(&s->arena, &s->flags[HANDLERS]);
  kiln_serving_prepare(s);
  kiln_serving_check(s, kiln_serving_run(s));
  const kiln_model_info_t *info = kiln_compiled_info(s->compiled);
  for (size_t i = 0; i < info->result_count; i++) {
    const kiln_array_info_t *result = &info->results[i];
    const char *path = folder ? save(&s->arena, folder, i, result, s->results[i]) : NULL;
    printf("%s: %s %s", *result->name ? result->name : "result", result->text, path ? "->" : "=");
    if (path) {
      printf(" %s\n", path);
    } else {
      print_start(result, s->results[i]);
    }
  }
}

kiln_status_t kiln_command_run(int argc, char **argv) {
  kiln_flag_t flags[FLAG_COUNT] = {
      [OUTPUT] = {"output", 'o',
                  .help = "a folder for result0.npy and so on; without it, results are printed"},
      [HANDLERS] = KILN_HANDLERS_FLAG};
  return kiln_serve(&(kiln_serving_t){usage, flags, FLAG_COUNT, .work = work}, argc, argv);
}
