// What JAX asks of a compiled program: its results and costs.
#include <inttypes.h>
#include <string.h>

#include "base/table.h"
#include "pjrt/client.h"
#include "pjrt/compile_options.h"
#include "pjrt/layouts.h"
#include "pjrt/program.h"
#include "pjrt/values.h"

static const kiln_pjrt_memory_t *find_memory(kiln_pjrt_program_t *program, const char *kind) {
  for (int i = 0; i < KILN_PJRT_MEMORY_KIND_COUNT; i++) {
    const kiln_pjrt_memory_t *memory = program->client->memories[i];
    if (!kind || strcmp(kind, memory->kind) == 0) return memory;
  }
  kiln_arena_fail(&program->arena, KILN_INVALID_ARGUMENT,
                  "a result asks for memory of kind '%s', which Kiln lacks", kind);
}

static void describe_results(kiln_pjrt_program_t *program) {
  kiln_arena_t *arena = &program->arena;
  size_t count = program->info->result_count;
  program->results.types = KILN_NEW(arena, int, count);
  program->results.kind_ids = KILN_NEW(arena, int, count);
  program->results.kinds = KILN_NEW(arena, const char *, count);
  program->results.kind_sizes = KILN_NEW(arena, size_t, count);
  program->results.ranks = KILN_NEW(arena, size_t, count);
  KILN_LIST(int64_t) dims = {0};
  for (size_t i = 0; i < count; i++) {
    kiln_type_t type = program->info->results[i].type;
    const kiln_pjrt_memory_t *memory = find_memory(program, program->info->results[i].memory_kind);
    program->results.types[i] = kiln_pjrt_type_code(type.dtype);
    program->results.kind_ids[i] = memory->kind_id;
    program->results.kinds[i] = memory->kind;
    program->results.kind_sizes[i] = strlen(memory->kind);
    program->results.ranks[i] = type.dims.count;
    for (size_t d = 0; d < type.dims.count; d++) KILN_PUSH(arena, &dims, type.dims.items[d]);
  }
  program->results.dims = dims.items;
}

static void describe_layouts(kiln_pjrt_program_t *program) {
  const kiln_executable_info_t *info = program->info;
  const void **next =
      KILN_NEW(&program->arena, const void *, info->parameter_count + info->result_count);
  program->layouts = next;
  for (size_t i = 0; i < info->parameter_count; i++) {
    *next++ = kiln_pjrt_layout_of_rank(info->parameters[i].type.dims.count);
  }
  for (size_t i = 0; i < info->result_count; i++) {
    *next++ = kiln_pjrt_layout_of_rank(info->results[i].type.dims.count);
  }
}

static void describe_shardings(kiln_pjrt_program_t *program) {
  const kiln_executable_info_t *info = program->info;
  size_t count = info->parameter_count + info->result_count;
  program->shardings = KILN_NEW(&program->arena, const void *, count);
  program->sharding_sizes = KILN_NEW(&program->arena, size_t, count);
  for (size_t i = 0; i < count; i++) {
    const kiln_argument_t *argument = i < info->parameter_count
                                          ? &info->parameters[i]
                                          : &info->results[i - info->parameter_count];
    kiln_bytes_t sharding = kiln_pjrt_write_sharding(&program->arena, argument->tiling);
    program->shardings[i] = sharding.data;
    program->sharding_sizes[i] = sharding.size;
  }
}

static void describe_devices(kiln_pjrt_program_t *program) {
  const kiln_gang_t *gang = program->gang;
  program->assignment =
      kiln_pjrt_write_assignment(&program->arena, gang->device_ids, gang->device_count);
  program->local_devices =
      KILN_NEW(&program->arena, kiln_pjrt_device_t *, (size_t)gang->local_count);
  for (int i = 0; i < gang->local_count; i++) {
    program->local_devices[i] = program->client->devices[gang->device_ids[gang->local_indices[i]]];
  }
  if (gang->device_count > 1) describe_shardings(program);
}

static kiln_pjrt_value_t cost(const char *name, double amount) {
  return (kiln_pjrt_value_t){.struct_size = sizeof(kiln_pjrt_value_t),
                             .name = kiln_pjrt_string(name),
                             .type = KILN_PJRT_FLOAT,
                             .as_float = (float)amount,
                             .count = 1};
}

void kiln_pjrt_program_describe(kiln_pjrt_program_t *program) {
  const kiln_executable_info_t *info = program->info;
  const char *identity = program->client->identity.text;
  uint64_t hash = kiln_hash_bytes(0, identity, strlen(identity));
  hash = kiln_hash_bytes(hash, info->bytecode.data, info->bytecode.size);
  program->fingerprint = kiln_arena_format(&program->arena, "%016" PRIx64, hash);
  program->costs[0] = cost("flops", info->flops);
  program->costs[1] = cost("transcendentals", info->transcendentals);
  program->costs[2] = cost("bytes accessed", info->bytes_accessed);
  describe_results(program);
  describe_layouts(program);
  describe_devices(program);
}

kiln_status_t kiln_pjrt_program_name(kiln_pjrt_program_name_t *call) {
  call->out_name = kiln_pjrt_string(call->program->info->name);
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_fingerprint(kiln_pjrt_program_fingerprint_t *call) {
  call->out_fingerprint = kiln_pjrt_string(call->program->fingerprint);
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_result_count(kiln_pjrt_program_result_count_t *call) {
  call->out_count = call->program->info->result_count;
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_result_types(kiln_pjrt_program_result_types_t *call) {
  call->out_count = call->program->info->result_count;
  call->out_types = call->program->results.types;
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_result_dims(kiln_pjrt_program_result_dims_t *call) {
  call->out_count = call->program->info->result_count;
  call->out_dims = call->program->results.dims;
  call->out_ranks = call->program->results.ranks;
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_result_memory_kinds(kiln_pjrt_program_result_memory_kinds_t *call) {
  call->out_count = call->program->info->result_count;
  call->out_kinds = call->program->results.kinds;
  call->out_sizes = call->program->results.kind_sizes;
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_code_size(kiln_pjrt_program_code_size_t *call) {
  call->out_size_bytes = call->program->info->code_bytes;
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_costs(kiln_pjrt_program_costs_t *call) {
  call->out_count = KILN_PJRT_COST_COUNT;
  call->out_values = call->program->costs;
  return KILN_OK;
}

kiln_status_t kiln_pjrt_program_footprint(kiln_pjrt_program_footprint_t *call) {
  const kiln_executable_info_t *info = call->program->info;
  call->out_device = (kiln_pjrt_footprint_t){
      .code_bytes = info->code_bytes + info->constant_bytes,
      .parameter_bytes = info->parameter_bytes,
      .result_bytes = info->result_bytes,
      .shared_bytes = info->shared_bytes,
      .temporary_bytes = info->slab_bytes,
  };
  call->out_host = (kiln_pjrt_footprint_t){0};
  call->out_peak_bytes =
      info->parameter_bytes + info->result_bytes - info->shared_bytes + info->slab_bytes;
  call->out_total_bytes = call->out_peak_bytes + call->out_device.code_bytes;
  return KILN_OK;
}
