// Command lines. A flag takes its value as `--name=value`, `--name value` or `-n value`.
#ifndef KILN_CLI_FLAGS_H
#define KILN_CLI_FLAGS_H

#include "base/status.h"

typedef struct kiln_flag_t {
  const char *name;
  char letter;        // or 0
  const char *value;  // the default, which may be null, until parsing replaces it
  const char *help;
  bool is_given;
} kiln_flag_t;

// Reads argv[1] and on, which the values borrow. With --help or -h among them it only prints
// `usage` and the flags, and sets *out_helped.
KILN_MUST_USE kiln_status_t kiln_flags_parse(int argc, char **argv, const char *usage,
                                             kiln_flag_t *flags, size_t count, bool *out_helped);

// Moves the words that are neither flags nor their values to the end, in order. Returns how many
// stay in front, for kiln_flags_parse.
int kiln_flags_separate(int argc, char **argv);

// Errors name the flag, its value and what was expected. The flag must have a value.
KILN_MUST_USE kiln_status_t kiln_flag_integer(const kiln_flag_t *flag, int64_t least, int64_t most,
                                              int64_t *out_value);
KILN_MUST_USE kiln_status_t kiln_flag_real(const kiln_flag_t *flag, double *out_value);
// `words` are separated by commas. Gives the position of the value among them.
KILN_MUST_USE kiln_status_t kiln_flag_word(const kiln_flag_t *flag, const char *words,
                                           int *out_position);
KILN_MUST_USE kiln_status_t kiln_flag_error(const kiln_flag_t *flag, const char *expected);

#endif
