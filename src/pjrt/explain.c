#include "pjrt/explain.h"

#include <locale.h>

#include "explain/explanation.h"

typedef struct job_t {
  kiln_arena_t arena;
  kiln_recording_t recording;
  kiln_text_t texts[3];
} job_t;

static bool succeeded(kiln_status_t status, kiln_pjrt_receive_t receive) {
  if (!status) return true;
  receive(kiln_status_message(status));
  kiln_status_free(status);
  return false;
}

bool kiln_plugin_start_explaining(kiln_pjrt_receive_t receive) {
  return succeeded(kiln_recording_start(false), receive);
}

static void write_texts(void *argument) {
  job_t *job = argument;
  const kiln_explanation_t *explanation = kiln_explain(&job->arena, &job->recording);
  for (size_t i = 0; i < KILN_COUNTOF(job->texts); i++) job->texts[i].arena = &job->arena;
  kiln_explanation_print_table(&job->texts[0], explanation);
  kiln_explanation_print_json(&job->texts[1], explanation);
  kiln_explanation_print_page(&job->texts[2], explanation);
}

// The host's locale may write a comma in numbers.
static kiln_status_t write_in_c_locale(job_t *job) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) return kiln_out_of_memory();
  locale_t before = uselocale(plain);
  kiln_status_t status = kiln_arena_run(&job->arena, write_texts, job);
  uselocale(before);
  freelocale(plain);
  return status;
}

bool kiln_plugin_finish_explaining(kiln_pjrt_receive_t receive) {
  job_t job = {.recording = kiln_recording_stop()};
  kiln_arena_init(&job.arena);
  bool is_written = receive && succeeded(write_in_c_locale(&job), receive);
  for (size_t i = 0; is_written && i < KILN_COUNTOF(job.texts); i++) receive(job.texts[i].data);
  kiln_arena_deinit(&job.arena);
  kiln_recording_deinit(&job.recording);
  return is_written;
}
