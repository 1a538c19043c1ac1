#include "pjrt/xspace.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/table.h"
#include "pjrt/protobuf.h"
#include "runtime/threads.h"

// Field numbers, a message to a line. A label is what XSpace calls metadata.
enum { SPACE_PLANE = 1 };
enum { PLANE_NAME = 2, PLANE_LINE = 3, PLANE_EVENT_LABEL = 4, PLANE_STAT_LABEL = 5 };
enum { MAP_KEY = 1, MAP_VALUE = 2 };
enum { LINE_ID = 1, LINE_NAME = 2, LINE_START_NS = 3, LINE_EVENT = 4 };
enum { EVENT_LABEL = 1, EVENT_OFFSET_PS = 2, EVENT_DURATION_PS = 3, EVENT_STAT = 4 };
enum { LABEL_ID = 1, LABEL_NAME = 2, LABEL_STAT = 5 };
enum { STAT_LABEL = 1, STAT_INTEGER = 4, STAT_TEXT = 5 };

// Viewers show planes of only a few kinds.
static const char plane_name[] = "/device:CUSTOM:Kiln";

typedef enum stat_t { OP = 1, SOURCE, FORM, OPS, NOTES, FLOPS, BYTES, LOST_LAPS, LOST_RUNS } stat_t;
static const char *const stat_names[] = {
    [OP] = "op",
    [SOURCE] = "source",
    [FORM] = "form",
    [OPS] = "fused ops",
    [NOTES] = "notes",
    [FLOPS] = "flop count",  // viewers hide "flops"
    [BYTES] = "bytes_accessed",
    [LOST_LAPS] = "later kernels not shown",
    [LOST_RUNS] = "later runs not shown",
};

// Events on a line must nest, so runs that overlap on one device get more lines.
typedef struct line_t {
  int device;
  int64_t end_ns;
  kiln_text_t message;
} line_t;

// The labels of a program's runs, and after it those of its sections.
typedef struct labels_t {
  const kiln_record_t *example;
  int64_t first;
} labels_t;

typedef struct writer_t {
  kiln_arena_t *arena;
  kiln_text_t plane, event, stat;
  kiln_table_t labels;
  int64_t label_count, start_ns;
  KILN_LIST(line_t) lines;
} writer_t;

static void put_integer_stat(writer_t *w, kiln_text_t *owner, int field, stat_t stat,
                             int64_t value) {
  w->stat.size = 0;
  kiln_proto_put_number(&w->stat, STAT_LABEL, stat);
  kiln_proto_put_number(&w->stat, STAT_INTEGER, value);
  kiln_proto_put_message(owner, field, &w->stat);
}

static void put_text_stat(writer_t *w, kiln_text_t *label, stat_t stat, const char *text) {
  if (!*text) return;
  w->stat.size = 0;
  kiln_proto_put_number(&w->stat, STAT_LABEL, stat);
  kiln_proto_put_string(&w->stat, STAT_TEXT, text);
  kiln_proto_put_message(label, LABEL_STAT, &w->stat);
}

static kiln_text_t begin_label(writer_t *w, int64_t id, const char *name) {
  kiln_text_t label = {.arena = w->arena};
  kiln_proto_put_number(&label, LABEL_ID, id);
  kiln_proto_put_string(&label, LABEL_NAME, name);
  return label;
}

static void end_label(writer_t *w, int field, int64_t id, const kiln_text_t *label) {
  kiln_text_t pair = {.arena = w->arena};
  kiln_proto_put_number(&pair, MAP_KEY, id);
  kiln_proto_put_message(&pair, MAP_VALUE, label);
  kiln_proto_put_message(&w->plane, field, &pair);
}

static void put_plain_label(writer_t *w, int field, int64_t id, const char *name) {
  kiln_text_t label = begin_label(w, id, name);
  end_label(w, field, id, &label);
}

static void put_section_label(writer_t *w, int64_t id, const kiln_listing_t *listing) {
  kiln_text_t label = begin_label(w, id, kiln_listing_title(w->arena, listing));
  kiln_text_t source = {.arena = w->arena}, ops = source, notes = source;
  if (*listing->source.file) {
    kiln_text_printf(&source, "%s:%d", listing->source.file, listing->source.line);
  }
  for (size_t i = 0; i < listing->ops.count; i++) {
    kiln_text_printf(&ops, "%s%s %s", i ? ", " : "", listing->ops.items[i].op,
                     kiln_source_place(w->arena, listing->ops.items[i]));
  }
  for (size_t i = 0; i < listing->notes.count; i++) {
    kiln_text_printf(&notes, "%s%s", i ? "; " : "", listing->notes.items[i]);
  }
  put_text_stat(w, &label, OP, listing->source.path);
  put_text_stat(w, &label, SOURCE, kiln_text_string(&source));
  put_text_stat(w, &label, FORM, listing->form);
  put_text_stat(w, &label, OPS, kiln_text_string(&ops));
  put_text_stat(w, &label, NOTES, kiln_text_string(&notes));
  // The work of a section with loops changes from call to call.
  if (!listing->is_outer && !listing->counter_count) {
    put_integer_stat(w, &label, LABEL_STAT, FLOPS, (int64_t)listing->effort.flops);
    put_integer_stat(w, &label, LABEL_STAT, BYTES, (int64_t)listing->effort.bytes);
  }
  end_label(w, PLANE_EVENT_LABEL, id, &label);
}

static bool is_same_program(const void *item, const void *key) {
  const kiln_record_t *a = ((const labels_t *)item)->example, *b = key;
  return a->catalog == b->catalog && strcmp(a->name, b->name) == 0;
}

static int64_t find_labels(writer_t *w, const kiln_record_t *record) {
  uint64_t hash = kiln_hash_bytes((uintptr_t)record->catalog, record->name, strlen(record->name));
  const labels_t *known = kiln_table_find(&w->labels, hash, is_same_program, record);
  if (known) return known->first;
  labels_t labels = {record, ++w->label_count};
  kiln_table_insert(w->arena, &w->labels, hash, KILN_COPY(w->arena, labels_t, &labels, 1));
  put_plain_label(w, PLANE_EVENT_LABEL, labels.first, kiln_plain_text(w->arena, record->name));
  for (size_t i = 0; record->catalog && i < record->catalog->count; i++) {
    put_section_label(w, ++w->label_count, &record->catalog->listings[i]);
  }
  return labels.first;
}

// The profiler's clock is the calendar's.
static int64_t calendar_ns(int64_t monotonic_ns) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return monotonic_ns - kiln_now_ns() + now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static line_t *find_line(writer_t *w, const kiln_record_t *record) {
  enum { LINES_PER_DEVICE = 1000 };
  int busy = 0;
  for (size_t i = 0; i < w->lines.count; i++) {
    line_t *line = &w->lines.items[i];
    if (line->device == record->device && line->end_ns <= record->begin_ns) return line;
    busy += line->device == record->device;
  }
  line_t line = {.device = record->device, .message.arena = w->arena};
  kiln_proto_put_number(&line.message, LINE_ID, 1 + record->device * LINES_PER_DEVICE + busy);
  kiln_proto_put_string(&line.message, LINE_NAME,
                        kiln_arena_format(w->arena, "device %d", record->device));
  kiln_proto_put_number(&line.message, LINE_START_NS, calendar_ns(w->start_ns));
  KILN_PUSH(w->arena, &w->lines, line);
  return &w->lines.items[w->lines.count - 1];
}

static void begin_event(writer_t *w, int64_t label, int64_t begin_ns, int64_t end_ns) {
  w->event.size = 0;
  kiln_proto_put_number(&w->event, EVENT_LABEL, label);
  kiln_proto_put_number(&w->event, EVENT_OFFSET_PS, 1000 * (begin_ns - w->start_ns));
  kiln_proto_put_number(&w->event, EVENT_DURATION_PS, 1000 * (end_ns - begin_ns));
}

static void put_run(writer_t *w, const kiln_record_t *record, int64_t lost_runs) {
  int64_t label = find_labels(w, record);
  line_t *line = find_line(w, record);
  line->end_ns = record->end_ns;
  const kiln_stopwatch_t *watch = &record->watch;
  begin_event(w, label, record->begin_ns, record->end_ns);
  if (watch->lost_laps) put_integer_stat(w, &w->event, EVENT_STAT, LOST_LAPS, watch->lost_laps);
  if (lost_runs) put_integer_stat(w, &w->event, EVENT_STAT, LOST_RUNS, lost_runs);
  kiln_proto_put_message(&line->message, LINE_EVENT, &w->event);
  for (size_t i = 0; i < watch->lap_count; i++) {
    kiln_lap_t lap = watch->laps[i];
    begin_event(w, label + 1 + (int64_t)lap.section, lap.begin_ns, lap.end_ns);
    kiln_proto_put_message(&line->message, LINE_EVENT, &w->event);
  }
}

static int compare_starts(const void *a, const void *b) {
  const kiln_record_t *const *x = a, *const *y = b;
  return ((*x)->begin_ns > (*y)->begin_ns) - ((*x)->begin_ns < (*y)->begin_ns);
}

kiln_bytes_t kiln_pjrt_write_xspace(kiln_arena_t *arena, const kiln_recording_t *recording) {
  size_t count = 0;
  const kiln_record_t **records = KILN_NEW(arena, const kiln_record_t *, recording->count);
  for (const kiln_record_t *each = recording->first; each; each = each->next) {
    records[count++] = each;
  }
  if (!count) return (kiln_bytes_t){0};
  qsort(records, count, sizeof *records, compare_starts);
  kiln_text_t space = {.arena = arena};
  writer_t w = {arena, space, space, space, .start_ns = records[0]->begin_ns};
  kiln_proto_put_string(&w.plane, PLANE_NAME, plane_name);
  for (size_t i = 1; i < KILN_COUNTOF(stat_names); i++) {
    put_plain_label(&w, PLANE_STAT_LABEL, (int64_t)i, stat_names[i]);
  }
  for (size_t i = 0; i < count; i++)
    put_run(&w, records[i], i + 1 < count ? 0 : recording->lost_runs);
  for (size_t i = 0; i < w.lines.count; i++) {
    kiln_proto_put_message(&w.plane, PLANE_LINE, &w.lines.items[i].message);
  }
  kiln_proto_put_message(&space, SPACE_PLANE, &w.plane);
  return (kiln_bytes_t){space.size, space.data};
}
