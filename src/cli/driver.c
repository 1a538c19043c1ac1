// `kiln driver` takes MIOpenDriver's command lines.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/device/flag.h"
#include "cli/driver/session.h"

static const kiln_driver_op_t *const ops[] = {
    &kiln_drive_conv,    &kiln_drive_bnorm, &kiln_drive_pool,      &kiln_drive_dropout,
    &kiln_drive_softmax, &kiln_drive_activ, &kiln_drive_layernorm, &kiln_drive_gemm};

typedef struct suffix_t {
  const char *text;
  kiln_dtype_t dtype, parameter_dtype, result_dtype;
  const char *ops;  // null for all
} suffix_t;

static const suffix_t suffixes[] = {
    {"", KILN_F32, KILN_F32, KILN_F32, NULL},
    {"fp32", KILN_F32, KILN_F32, KILN_F32, NULL},
    {"fp64", KILN_F64, KILN_F64, KILN_F64, NULL},
    {"fp16", KILN_F16, KILN_F16, KILN_F16, NULL},
    {"bfp16", KILN_BF16, KILN_BF16, KILN_BF16, NULL},
    {"fp16fp32", KILN_F16, KILN_F32, KILN_F16, "bnorm, layernorm"},
    {"bfp16fp32", KILN_BF16, KILN_F32, KILN_BF16, "bnorm, layernorm"},
    {"int8", KILN_S8, KILN_S32, KILN_S32, "conv, gemm"},
};

typedef struct line_t {
  kiln_driver_t session;
  const kiln_driver_op_t *op;
  int argc;
  char **argv;  // from the op on
} line_t;

static void print_help(void) {
  puts("usage: kiln driver OP[TYPE] [FLAG VALUE ...]\n");
  for (size_t i = 0; i < KILN_COUNTOF(ops); i++)
    printf("  %-12s %s\n", ops[i]->name, ops[i]->summary);
  puts("\nTypes, of which the default is fp32:");
  for (const suffix_t *suffix = suffixes + 1; suffix < suffixes + KILN_COUNTOF(suffixes);
       suffix++) {
    printf("  %-12s %s\n", suffix->text, suffix->ops ? suffix->ops : "any op");
  }
  puts("\nEach op has --help.");
}

static void find_op(line_t *line) {
  kiln_driver_t *s = &line->session;
  for (size_t i = 0; i < KILN_COUNTOF(ops) * KILN_COUNTOF(suffixes); i++) {
    const suffix_t *suffix = &suffixes[i % KILN_COUNTOF(suffixes)];
    line->op = ops[i / KILN_COUNTOF(suffixes)];
    if (suffix->ops && !strstr(suffix->ops, line->op->name)) continue;
    const char *word = kiln_arena_format(s->arena, "%s%s", line->op->name, suffix->text);
    if (strcmp(line->argv[0], word) != 0) continue;
    s->dtype = suffix->dtype;
    s->parameter_dtype = suffix->parameter_dtype;
    s->result_dtype = suffix->result_dtype;
    return;
  }
  kiln_arena_fail(s->arena, KILN_INVALID_ARGUMENT,
                  "the driver has no op '%s'; see kiln driver --help", line->argv[0]);
}

static void check_default(kiln_driver_t *s, const kiln_flag_t *flag, const char *usual) {
  char *rest;
  bool is_same_number = *usual && strtod(flag->value, &rest) == strtod(usual, NULL) && !*rest;
  if (is_same_number || strcmp(flag->value, usual) == 0) return;
  const char *expected =
      *usual ? kiln_arena_format(s->arena, "%s, as Kiln has no other setting", usual)
             : "nothing, as Kiln has no such setting";
  kiln_driver_try(s, kiln_flag_error(flag, expected));
}

// Returns false if it has only printed help.
static bool read_flags(line_t *line) {
  kiln_driver_t *s = &line->session;
  const kiln_driver_op_t *op = line->op;
  const kiln_flag_t common[] = {
      {"verify", 'V', op->verifies, "compare with plain loops in double precision", false},
      {"tolerance", 0, "", "the largest error that verifies, in place of the type's own", false},
      {"time", 't', "0", "print times", false},
      {"iter", 'i', op->iterations, "runs of each pass", false},
      KILN_DEVICE_FLAG,
      {"wall", 'w', "0", kiln_no_effect, false}};
  s->flag_count = op->flag_count + KILN_COUNTOF(common);
  s->flags = KILN_NEW(s->arena, kiln_flag_t, s->flag_count);
  memcpy(s->flags, op->flags, op->flag_count * sizeof *s->flags);
  memcpy(s->flags + op->flag_count, common, sizeof common);
  const char *usage = kiln_arena_format(s->arena, "kiln driver %s [FLAG VALUE ...]", line->argv[0]);
  bool helped;
  kiln_driver_try(
      s, kiln_flags_parse(line->argc, line->argv, usage, s->flags, s->flag_count, &helped));
  if (helped) return false;
  for (size_t i = 0; i < op->flag_count; i++) {
    if (s->flags[i].help == kiln_default_only) check_default(s, &s->flags[i], op->flags[i].value);
    if (strcmp(s->flags[i].name, "search") != 0) continue;
    s->searches = kiln_driver_switch(s, "search");
    s->search_seconds = (double)kiln_driver_size(s, "seconds");
  }
  kiln_driver_try(s, kiln_device_options(kiln_driver_flag(s, "device"), &s->options));
  s->verifies = kiln_driver_switch(s, "verify");
  s->prints_times = kiln_driver_switch(s, "time");
  s->iterations = kiln_driver_size(s, "iter");
  const kiln_flag_t *tolerance = kiln_driver_flag(s, "tolerance");
  s->tolerance = tolerance->is_given ? kiln_driver_real(s, "tolerance") : -1;
  if (tolerance->is_given && s->tolerance < 0) {
    kiln_driver_try(s, kiln_flag_error(tolerance, "a number from 0 up"));
  }
  return true;
}

static void run_line(void *argument) {
  line_t *line = argument;
  find_op(line);
  if (!read_flags(line)) return;
  printf("kiln driver");
  for (int i = 0; i < line->argc; i++) printf(" %s", line->argv[i]);
  putchar('\n');
  line->op->run(&line->session);
  int failures = line->session.failures;
  if (!failures) return;
  kiln_arena_fail(line->session.arena, KILN_INTERNAL, "verification failed for %d result%s",
                  failures, failures > 1 ? "s" : "");
}

kiln_status_t kiln_command_driver(int argc, char **argv) {
  if (argc < 2) return kiln_errorf(KILN_INVALID_ARGUMENT, "expected an op; see kiln driver --help");
  if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
    print_help();
    return KILN_OK;
  }
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  line_t line = {.session.arena = &arena, .argc = argc - 1, .argv = argv + 1};
  kiln_status_t status = kiln_arena_run(&arena, run_line, &line);
  kiln_driver_deinit(&line.session);
  kiln_arena_deinit(&arena);
  return status;
}
