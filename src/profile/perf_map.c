#include "profile/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A function that equal kernels share bears the name of the first. Helpers add their own.
static void put_name(kiln_text_t *text, const kiln_mapped_code_t *code, size_t function,
                     size_t section_count) {
  kiln_text_printf(text, "kiln:%s", code->catalog->name);
  if (function == code->entry || !section_count) return;
  const kiln_listing_t *listing = &code->catalog->listings[section_count - 1];
  kiln_text_printf(text, "/%s", kiln_listing_title(text->arena, listing));
  if (!code->sections->list.items[section_count - 1]->chief->node) return;
  kiln_text_printf(text, " [%s]", code->module->functions.items[function].name);
}

// Anyone can make files in /tmp, so it must be this user's own, and no link.
static int append(const char *path, const kiln_text_t *text) {
  int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (file < 0) return errno;
  struct stat facts;
  bool is_own = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == geteuid() &&
                facts.st_nlink == 1;
  ssize_t written = is_own ? write(file, text->data, text->size) : 0;
  int cause = !is_own ? EACCES : written < 0 ? errno : (size_t)written < text->size ? ENOSPC : 0;
  close(file);
  return cause;
}

typedef struct job_t {
  kiln_arena_t arena;
  const kiln_mapped_code_t *code;
} job_t;

static void write_lines(void *argument) {
  job_t *job = argument;
  const kiln_mapped_code_t *code = job->code;
  kiln_text_t text = {.arena = &job->arena};
  for (size_t i = 0, begun = 0; i < code->module->functions.count; i++) {
    while (begun < code->sections->list.count &&
           code->sections->list.items[begun]->first_function <= i) {
      begun++;
    }
    kiln_text_printf(&text, "%" PRIxPTR " %zx ", (uintptr_t)code->base + code->functions[i].offset,
                     code->functions[i].size_bytes);
    put_name(&text, code, i, begun);
    kiln_text_printf(&text, "\n");
  }
  const char *path = kiln_arena_format(&job->arena, "/tmp/perf-%d.map", (int)getpid());
  int cause = append(path, &text);
  if (cause) {
    kiln_arena_fail(&job->arena, KILN_FAILED_PRECONDITION, "KILN_PERF_MAP: cannot write %s: %s",
                    path, strerror(cause));
  }
}

kiln_status_t kiln_perf_map_add(const kiln_mapped_code_t *code) {
  job_t job = {.code = code};
  kiln_arena_init(&job.arena);
  kiln_status_t status = kiln_arena_run(&job.arena, write_lines, &job);
  kiln_arena_deinit(&job.arena);
  return status;
}
