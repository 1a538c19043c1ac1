#include "cli/serving.h"

#include "api/model.h"
#include "cli/measure.h"

void kiln_serving_check(kiln_serving_t *serving, kiln_status_t status) {
  if (status) kiln_arena_unwind(&serving->arena, status);
}

static void compile(kiln_serving_t *s) {
  kiln_shape_t *shapes = KILN_NEW(&s->arena, kiln_shape_t, s->arguments.count);
  for (size_t i = 0; i < s->arguments.count; i++) {
    kiln_type_t type = s->arguments.types[i];
    shapes[i] = (kiln_shape_t){type.dtype, (int32_t)type.dims.count, type.dims.items};
  }
  double start = kiln_seconds_now();
  kiln_serving_check(s, kiln_model_compile(s->model, s->arguments.count, shapes, &s->compiled));
  s->compile_seconds = kiln_seconds_now() - start;
}

void kiln_serving_prepare(kiln_serving_t *serving) {
  kiln_arena_t *arena = &serving->arena;
  double start = kiln_seconds_now();
  kiln_serving_check(serving, kiln_model_load(serving->words[0], &serving->model));
  serving->load_seconds = kiln_seconds_now() - start;
  serving->arguments =
      (serving->invents_arguments ? kiln_read_or_invent_arguments : kiln_read_arguments)(
          arena, serving->model->saved, serving->word_count - 1, serving->words + 1);
  compile(serving);
  const kiln_model_info_t *info = kiln_compiled_info(serving->compiled);
  serving->results = KILN_NEW(arena, void *, info->result_count);
  for (size_t i = 0; i < info->result_count; i++) {
    serving->results[i] = kiln_allocate_array(arena, info->results[i].size_bytes);
  }
}

kiln_status_t kiln_serving_run(void *serving) {
  const kiln_serving_t *s = serving;
  return kiln_compiled_run(s->compiled, s->arguments.data, s->results);
}

static void work(void *serving) { ((kiln_serving_t *)serving)->work(serving); }

kiln_status_t kiln_serve(kiln_serving_t *serving, int argc, char **argv) {
  int flag_words = kiln_flags_separate(argc, argv);
  bool helped;
  KILN_TRY(kiln_flags_parse(flag_words, argv, serving->usage, serving->flags, serving->flag_count,
                            &helped));
  if (helped) return KILN_OK;
  if (flag_words == argc) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "name the program's file; see kiln %s --help",
                       argv[0]);
  }
  serving->words = argv + flag_words;
  serving->word_count = (size_t)(argc - flag_words);
  kiln_arena_init(&serving->arena);
  kiln_status_t status = kiln_arena_run(&serving->arena, work, serving);
  kiln_compiled_destroy(serving->compiled);
  kiln_model_destroy(serving->model);
  kiln_arena_deinit(&serving->arena);
  return status;
}
