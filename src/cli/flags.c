#include "cli/flags.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_help(const char *usage, const kiln_flag_t *flags, size_t count) {
  printf("usage: %s\n%s", usage, count ? "\n" : "");
  for (const kiln_flag_t *flag = flags; flag < flags + count; flag++) {
    if (flag->letter) {
      printf("  -%c, ", flag->letter);
    } else {
      printf("      ");
    }
    printf("--%-22s %s", flag->name, flag->help);
    if (flag->value && *flag->value) printf(" (%s)", flag->value);
    putchar('\n');
  }
}

// `length` counts the dashes.
static kiln_flag_t *find_flag(const char *word, size_t length, kiln_flag_t *flags, size_t count) {
  if (length < 2 || word[0] != '-') return NULL;
  for (kiln_flag_t *flag = flags; flag < flags + count; flag++) {
    if (length == 2 && word[1] == flag->letter) return flag;
    if (word[1] == '-' && strlen(flag->name) == length - 2 &&
        memcmp(word + 2, flag->name, length - 2) == 0) {
      return flag;
    }
  }
  return NULL;
}

kiln_status_t kiln_flags_parse(int argc, char **argv, const char *usage, kiln_flag_t *flags,
                               size_t count, bool *out_helped) {
  *out_helped = false;
  for (int i = 1; i < argc && !*out_helped; i++) {
    *out_helped = strcmp(argv[i], "--help") == 0 ||
                  (strcmp(argv[i], "-h") == 0 && !find_flag("-h", 2, flags, count));
  }
  if (*out_helped) {
    print_help(usage, flags, count);
    return KILN_OK;
  }
  for (int i = 1; i < argc; i++) {
    const char *word = argv[i];
    size_t length = strcspn(word, "=");
    kiln_flag_t *flag = find_flag(word, length, flags, count);
    if (!flag) return kiln_errorf(KILN_INVALID_ARGUMENT, "unknown flag '%s'; see --help", word);
    if (!word[length] && i + 1 == argc) {
      return kiln_errorf(KILN_INVALID_ARGUMENT, "the flag %s needs a value", word);
    }
    flag->value = word[length] ? word + length + 1 : argv[++i];
    flag->is_given = true;
  }
  return KILN_OK;
}

int kiln_flags_separate(int argc, char **argv) {
  int end = argc;
  for (int i = 1; i < end;) {
    char *word = argv[i];
    if (word[0] == '-') {
      i += strchr(word, '=') ? 1 : 2;
      continue;
    }
    memmove(&argv[i], &argv[i + 1], (size_t)(argc - i - 1) * sizeof *argv);
    argv[argc - 1] = word;
    end--;
  }
  return end;
}

kiln_status_t kiln_flag_error(const kiln_flag_t *flag, const char *expected) {
  char letter[8] = "";
  if (flag->letter) snprintf(letter, sizeof letter, " (-%c)", flag->letter);
  return kiln_errorf(KILN_INVALID_ARGUMENT, "--%s%s is '%s'; expected %s", flag->name, letter,
                     flag->value, expected);
}

kiln_status_t kiln_flag_integer(const kiln_flag_t *flag, int64_t least, int64_t most,
                                int64_t *out_value) {
  char *rest, expected[80];
  errno = 0;
  *out_value = strtoll(flag->value, &rest, 10);
  if (!errno && rest != flag->value && !*rest && *out_value >= least && *out_value <= most) {
    return KILN_OK;
  }
  snprintf(expected, sizeof expected, "a whole number from %" PRId64 " to %" PRId64, least, most);
  return kiln_flag_error(flag, expected);
}

kiln_status_t kiln_flag_real(const kiln_flag_t *flag, double *out_value) {
  char *rest;
  *out_value = strtod(flag->value, &rest);
  if (rest != flag->value && !*rest && isfinite(*out_value)) return KILN_OK;
  return kiln_flag_error(flag, "a number");
}

kiln_status_t kiln_flag_word(const kiln_flag_t *flag, const char *words, int *out_position) {
  const char *word = words;
  for (*out_position = 0; *word; ++*out_position) {
    size_t length = strcspn(word, ",");
    if (strlen(flag->value) == length && memcmp(word, flag->value, length) == 0) return KILN_OK;
    word += length + (word[length] == ',');
  }
  char expected[256];
  snprintf(expected, sizeof expected, "one of %s", words);
  return kiln_flag_error(flag, expected);
}
