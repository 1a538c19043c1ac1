#include "compiler/stored.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/identity.h"
#include "compiler/loaded.h"

enum { FORMAT_VERSION = 1, SECTION_COUNT = 4 };

typedef struct header_t {
  char magic[8];
  uint64_t version, checksum;
} header_t;

static const char magic[8] = {'K', 'I', 'L', 'N', 'E', 'X', 'E', 'C'};

// The code section is this, the results' parameters, the image, the constants and the call sites.
typedef struct code_header_t {
  size_t entry_offset, image_bytes, call_site_bytes, calls_host;
  int64_t slab_bytes, constant_bytes, frame_bytes;
  double flops, transcendentals, bytes_accessed, cycles;
} code_header_t;

// It is part of the format, so it cannot be the hash of Kiln's tables, which may change. Each step
// is one-to-one, so damage within one word always shows.
uint64_t kiln_stored_checksum(kiln_bytes_t bytes) {
  uint64_t sum = bytes.size;
  for (size_t at = 0; at < bytes.size; at += sizeof sum) {
    uint64_t word = 0;
    if (bytes.size - at >= sizeof word) {
      memcpy(&word, (const char *)bytes.data + at, sizeof word);
    } else {
      memcpy(&word, (const char *)bytes.data + at, bytes.size - at);
    }
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    sum ^= sum >> 32;
  }
  return sum;
}

// Without `data`, it only measures.
typedef struct writer_t {
  char *data;
  size_t size;
} writer_t;

static void put(writer_t *writer, const void *data, size_t size_bytes) {
  if (writer->data && size_bytes > 0) memcpy(writer->data + writer->size, data, size_bytes);
  writer->size += size_bytes;
}

static void put_size(writer_t *writer, uint64_t size) { put(writer, &size, sizeof size); }

static void put_section(writer_t *writer, kiln_bytes_t bytes) {
  put_size(writer, bytes.size);
  put(writer, bytes.data, bytes.size);
}

static void put_code(writer_t *writer, const kiln_executable_t *executable) {
  // A GPU's kernels have a cache of their own.
  if (executable->gpu_module) return;
  const kiln_executable_info_t *info = &executable->info;
  code_header_t header = {
      .entry_offset = executable->entry_offset,
      .image_bytes = executable->code.size_bytes,
      .call_site_bytes = executable->call_site_description.size,
      .calls_host = info->calls_host,
      .frame_bytes = executable->frame_bytes,
      .slab_bytes = info->slab_bytes,
      .constant_bytes = info->constant_bytes,
      .flops = info->flops,
      .transcendentals = info->transcendentals,
      .bytes_accessed = info->bytes_accessed,
      .cycles = executable->cycles,
  };
  put(writer, &header, sizeof header);
  put(writer, executable->result_parameters, info->result_count * sizeof(int64_t));
  put(writer, executable->code.base, executable->code.size_bytes);
  put(writer, executable->constants, (size_t)info->constant_bytes);
  put(writer, executable->call_site_description.data, header.call_site_bytes);
}

static void put_sections(writer_t *writer, const kiln_executable_t *executable,
                         kiln_bytes_t caller_options) {
  kiln_identity_t identity = kiln_identity(&executable->options);
  writer_t code = {0};
  put_code(&code, executable);
  put_section(writer, executable->info.bytecode);
  put_section(writer, caller_options);
  put_section(writer, (kiln_bytes_t){strlen(identity.text), identity.text});
  put_size(writer, code.size);
  put_code(writer, executable);
}

kiln_status_t kiln_executable_store(const kiln_executable_t *executable,
                                    kiln_bytes_t caller_options, void **out_data,
                                    size_t *out_size_bytes) {
  if (executable->info.bytecode.size == 0) {
    return kiln_errorf(KILN_FAILED_PRECONDITION, "%s cannot be stored, since it has no StableHLO",
                       executable->info.name);
  }
  header_t header = {.version = FORMAT_VERSION};
  writer_t measured = {0};
  put_sections(&measured, executable, caller_options);
  char *data = malloc(sizeof header + measured.size);
  if (!data) return kiln_out_of_memory();
  writer_t body = {data + sizeof header, 0};
  put_sections(&body, executable, caller_options);
  memcpy(header.magic, magic, sizeof magic);
  header.checksum = kiln_stored_checksum((kiln_bytes_t){body.size, body.data});
  memcpy(data, &header, sizeof header);
  *out_data = data;
  *out_size_bytes = sizeof header + body.size;
  return KILN_OK;
}

static kiln_status_t damaged(const char *symptom) {
  return kiln_errorf(KILN_INVALID_ARGUMENT, "the stored executable is damaged: %s", symptom);
}

static kiln_status_t take(kiln_bytes_t *input, uint64_t size_bytes, kiln_bytes_t *out_bytes) {
  return kiln_bytes_take(input, size_bytes, out_bytes) ? KILN_OK : damaged("it ends too soon");
}

static kiln_status_t take_into(kiln_bytes_t *input, size_t size_bytes, void *out_data) {
  kiln_bytes_t bytes;
  if (!kiln_bytes_take(input, size_bytes, &bytes)) return damaged("it ends too soon");
  memcpy(out_data, bytes.data, size_bytes);
  return KILN_OK;
}

kiln_status_t kiln_stored_parse(kiln_bytes_t bytes, kiln_stored_t *out_stored) {
  header_t header = {0};
  if (bytes.size < sizeof magic || memcmp(bytes.data, magic, sizeof magic) != 0) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "these bytes are not an executable stored by Kiln");
  }
  KILN_TRY(take_into(&bytes, sizeof header, &header));
  if (header.version != FORMAT_VERSION) {
    return kiln_errorf(KILN_FAILED_PRECONDITION,
                       "the stored executable has format version %" PRIu64 "; Kiln " KILN_VERSION
                       " reads version %d",
                       header.version, FORMAT_VERSION);
  }
  if (header.checksum != kiln_stored_checksum(bytes)) return damaged("its checksum is wrong");
  kiln_bytes_t *sections[SECTION_COUNT] = {&out_stored->bytecode, &out_stored->caller_options,
                                           &out_stored->identity, &out_stored->code};
  for (size_t i = 0; i < SECTION_COUNT; i++) {
    uint64_t size_bytes = 0;
    KILN_TRY(take_into(&bytes, sizeof size_bytes, &size_bytes));
    KILN_TRY(take(&bytes, size_bytes, sections[i]));
  }
  return KILN_OK;
}

bool kiln_stored_code_fits(const kiln_stored_t *stored, const kiln_options_t *options) {
  kiln_identity_t identity = kiln_identity(options);
  // Stored code has no names for perf.
  return stored->code.size > 0 && !options->writes_perf_map && identity.names_build &&
         stored->identity.size == strlen(identity.text) &&
         memcmp(stored->identity.data, identity.text, stored->identity.size) == 0;
}

static kiln_status_t check_code(const code_header_t *header, const int64_t *result_parameters,
                                const kiln_region_t *entry) {
  bool is_sound = header->entry_offset < header->image_bytes && header->slab_bytes >= 0 &&
                  header->frame_bytes >= 0 && header->cycles >= 0;
  for (size_t i = 0; i < entry->results.count; i++) {
    is_sound &=
        result_parameters[i] >= -1 && result_parameters[i] < (int64_t)entry->parameters.count;
  }
  return is_sound ? KILN_OK : damaged("its code does not fit its program");
}

static kiln_status_t take_code(kiln_bytes_t code, const kiln_graph_t *graph,
                               kiln_loadable_t *out_loadable) {
  size_t result_count = kiln_graph_entry(graph)->results.count;
  int64_t *result_parameters = KILN_NEW(graph->arena, int64_t, result_count);
  kiln_placed_constant_t *constants = KILN_NEW(graph->arena, kiln_placed_constant_t, 1);
  kiln_code_range_t *entry = KILN_NEW(graph->arena, kiln_code_range_t, 1);
  code_header_t header = {0};
  kiln_bytes_t image = {0};
  KILN_TRY(take_into(&code, sizeof header, &header));
  KILN_TRY(take_into(&code, result_count * sizeof(int64_t), result_parameters));
  KILN_TRY(take(&code, header.image_bytes, &image));
  KILN_TRY(take(&code, (uint64_t)header.constant_bytes, &constants->bytes));
  KILN_TRY(take(&code, header.call_site_bytes, &out_loadable->call_site_description));
  out_loadable->calls_host = header.calls_host;
  KILN_TRY(check_code(&header, result_parameters, kiln_graph_entry(graph)));
  *entry = (kiln_code_range_t){.offset = header.entry_offset, .stack_bytes = header.frame_bytes};
  out_loadable->generated = (kiln_generated_t){
      .image = {.bytes = image.data, .size_bytes = image.size, .functions = entry},
      .result_parameters = result_parameters,
      .slab_bytes = header.slab_bytes,
      .constant_bytes = header.constant_bytes,
      .constant_count = 1,
      .constants = constants,
      .flops = header.flops,
      .transcendentals = header.transcendentals,
      .bytes_accessed = header.bytes_accessed,
      .cycles = header.cycles,
  };
  return KILN_OK;
}

static kiln_loadable_t reuse_code(const kiln_graph_t *graph, const kiln_options_t *options,
                                  const void *code) {
  (void)options;
  kiln_loadable_t loadable = {0};
  kiln_status_t status = take_code(*(const kiln_bytes_t *)code, graph, &loadable);
  if (status) kiln_arena_unwind(graph->arena, status);
  return loadable;
}

kiln_status_t kiln_stored_load(const kiln_stored_t *stored, const kiln_options_t *options,
                               kiln_executable_t **out_executable) {
  if (!kiln_stored_code_fits(stored, options)) {
    return kiln_compile_bytecode(stored->bytecode, options, out_executable);
  }
  return kiln_executable_create(stored->bytecode, options, reuse_code, &stored->code,
                                out_executable);
}
