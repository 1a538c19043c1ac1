#include "passes/lapack_calls.h"

#include <string.h>

#include "graph/call_config.h"
#include "graph/matrices.h"
#include "passes/factorizations.h"
#include "passes/rebuild.h"

// The sizes up to which generated factorizations beat SciPy's OpenBLAS, measured with AVX2 on an
// AMD EPYC.
enum {
  MAX_LONE_SIZE = 12,     // of one matrix
  MAX_BATCHED_SIZE = 48,  // of each of several
  MIN_BATCH = 4,
};

static const char prefix[] = "lapack_";

bool kiln_is_lapack_call(const kiln_node_t *node) {
  if (node->op != KILN_OP_CUSTOM_CALL) return false;
  kiln_bytes_t target = kiln_node_bytes(node, KILN_ATTR_TARGET);
  return target.size > strlen(prefix) && memcmp(target.data, prefix, strlen(prefix)) == 0;
}

// One of LAPACK's letters, or 0 if it is not among the `choices`.
static int option(const kiln_node_t *node, const char *name, const char *choices) {
  int64_t letter;
  if (!kiln_config_find_int(kiln_node_bytes(node, KILN_ATTR_CONFIG), name, &letter)) return 0;
  return letter > 0 && letter <= 'Z' && strchr(choices, (int)letter) ? (int)letter : 0;
}

// Takes a value's layout off the list. It should be row-major, but for matrices in columns.
static bool take_layout(kiln_ints_t *layouts, const kiln_value_t *value, size_t matrix_rank) {
  size_t rank = kiln_value_rank(value);
  if (layouts->count < rank) return false;
  for (size_t i = 0; i < rank; i++) {
    size_t position = rank == matrix_rank && i < 2 ? 1 - i : i;
    if (layouts->items[position] != (int64_t)(rank - 1 - i)) return false;
  }
  *layouts = (kiln_ints_t){layouts->count - rank, layouts->items + rank};
  return true;
}

static bool has_usual_layouts(const kiln_node_t *node) {
  size_t rank = kiln_value_rank(node->operands[0]);
  kiln_ints_t operands = kiln_node_ints(node, KILN_ATTR_OPERAND_LAYOUTS);
  kiln_ints_t results = kiln_node_ints(node, KILN_ATTR_RESULT_LAYOUTS);
  for (size_t i = 0; i < node->operand_count; i++) {
    if (kiln_value_rank(node->operands[i]) != rank) return false;
    if (!take_layout(&operands, node->operands[i], rank)) return false;
  }
  for (size_t i = 0; i < node->result_count; i++) {
    if (!take_layout(&results, &node->results[i], rank)) return false;
  }
  return true;
}

// Whether `value` has the batch dimensions of the first operand, and then these.
static bool has_type(const kiln_node_t *node, const kiln_value_t *value, kiln_dtype_t dtype,
                     kiln_ints_t last_dims) {
  kiln_ints_t batch = node->operands[0]->type.dims, dims = value->type.dims;
  batch.count -= 2;
  return value->type.dtype == dtype && dims.count == batch.count + last_dims.count &&
         kiln_ints_equal(batch, (kiln_ints_t){batch.count, dims.items}) &&
         (!last_dims.count ||
          kiln_ints_equal(last_dims, (kiln_ints_t){last_dims.count, dims.items + batch.count}));
}

static void replace(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_node_spec_t spec) {
  kiln_type_t *types = KILN_NEW(r->scratch, kiln_type_t, node->result_count);
  for (size_t i = 0; i < node->result_count; i++) types[i] = node->results[i].type;
  spec.operands = kiln_mapped_all(r, node->operand_count, node->operands);
  spec.operand_count = node->operand_count;
  spec.result_count = node->result_count;
  spec.result_types = types;
  kiln_node_t *built = kiln_build_raw(r->b, &spec);
  for (size_t i = 0; i < node->result_count; i++) {
    kiln_map(r, &node->results[i], &built->results[i]);
  }
}

static bool lacks_handlers(const kiln_rebuilder_t *r) { return *(const bool *)r->state; }

static bool has_info(const kiln_node_t *node) {
  return has_type(node, &node->results[node->result_count - 1], KILN_S32, KILN_NO_INTS);
}

static bool is_small_factoring(const kiln_node_t *node, kiln_matrix_stack_t a) {
  return kiln_max(a.rows, a.columns) <= (a.count < MIN_BATCH ? MAX_LONE_SIZE : MAX_BATCHED_SIZE) &&
         !kiln_is_complex(node->results->type.dtype);
}

static bool rewrite_lu(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_matrix_stack_t a) {
  if (!has_info(node) || kiln_max(a.rows, a.columns) >= INT32_MAX ||
      !has_type(node, &node->results[1], KILN_S32, KILN_INTS(kiln_min(a.rows, a.columns)))) {
    return false;
  }
  if (is_small_factoring(node, a)) {
    replace(r, node, (kiln_node_spec_t){.op = KILN_OP_LU_FACTORS});
    return true;
  }
  if (!lacks_handlers(r)) return false;
  kiln_value_t *results[3];
  kiln_build_lu(r->b, kiln_mapped_operand(r, node, 0), results);
  kiln_map_results(r, node, results);
  return true;
}

static bool rewrite_cholesky(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_matrix_stack_t a) {
  int triangle = option(node, "uplo", "LU");
  if (!triangle || a.rows != a.columns || !has_info(node)) return false;
  if (is_small_factoring(node, a)) {
    kiln_attr_t lower = KILN_ATTR_INT(KILN_ATTR_LOWER, triangle == 'L');
    replace(r, node,
            (kiln_node_spec_t){.op = KILN_OP_CHOLESKY_FACTOR, .attr_count = 1, .attrs = &lower});
    return true;
  }
  if (!lacks_handlers(r)) return false;
  kiln_value_t *results[2];
  kiln_build_potrf(r->b, kiln_mapped_operand(r, node, 0), triangle == 'L', results);
  kiln_map_results(r, node, results);
  return true;
}

static bool rewrite_solve(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_matrix_stack_t a) {
  int side = option(node, "side", "LR"), triangle = option(node, "uplo", "LU");
  int transpose = option(node, "trans_x", "NTC"), diagonal = option(node, "diag", "NU");
  kiln_matrix_stack_t y = kiln_matrix_stack_of(node->operands[1]);
  int64_t sides = side == 'L' ? y.columns : y.rows;
  if (!side || !triangle || !transpose || !diagonal || a.rows != a.columns ||
      !has_type(node, node->operands[1], node->operands[0]->type.dtype,
                side == 'L' ? KILN_INTS(a.rows, sides) : KILN_INTS(sides, a.rows))) {
    return false;
  }
  bool is_complex = kiln_is_complex(node->results->type.dtype);
  if (is_complex && !lacks_handlers(r)) return false;
  kiln_transpose_t flip = is_complex && transpose == 'C' ? KILN_ADJOINT : KILN_TRANSPOSE;
  const kiln_attr_t attrs[] = {
      KILN_ATTR_INT(KILN_ATTR_LEFT_SIDE, side == 'L'),
      KILN_ATTR_INT(KILN_ATTR_LOWER, triangle == 'L'),
      KILN_ATTR_INT(KILN_ATTR_UNIT_DIAGONAL, diagonal == 'U'),
      KILN_ATTR_INT(KILN_ATTR_TRANSPOSE_A, transpose != 'N' ? flip : KILN_NO_TRANSPOSE)};
  replace(r, node,
          (kiln_node_spec_t){
              .op = KILN_OP_TRIANGULAR_SOLVE, .attr_count = KILN_COUNTOF(attrs), .attrs = attrs});
  return true;
}

// The config with its letter `name` changed.
static kiln_bytes_t with_option(kiln_rebuilder_t *r, kiln_bytes_t config, const char *name,
                                char letter) {
  char *copy = KILN_COPY(r->scratch->root, char, config.data, config.size);
  kiln_config_entry_t entry;
  if (kiln_config_find(config, name, &entry)) {
    copy[(const char *)entry.value.data - (const char *)config.data] = letter;
  }
  return (kiln_bytes_t){config.size, copy};
}

// JAX always asks for eigenvectors, which are most of the work, even in `eigvalsh`.
static bool skip_eigenvectors(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_matrix_stack_t a) {
  (void)a;
  if (kiln_is_live(r, node->results) || !option(node, "mode", "V")) return false;
  kiln_attr_t *attrs = KILN_COPY(r->scratch, kiln_attr_t, node->attrs, node->attr_count);
  for (kiln_attr_t *attr = attrs; attr < attrs + node->attr_count; attr++) {
    if (attr->key == KILN_ATTR_CONFIG) attr->bytes = with_option(r, attr->bytes, "mode", 'N');
  }
  kiln_node_t changed = *node;
  changed.attrs = attrs;
  kiln_rebuild_copy(r, &changed);
  return true;
}

typedef struct rule_t {
  const char *target;
  kiln_dtype_t dtype;
  size_t operand_count, result_count;
  bool (*rewrite)(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_matrix_stack_t a);
} rule_t;

static const rule_t rules[] = {
    {"lapack_sgetrf_ffi", KILN_F32, 1, 3, rewrite_lu},
    {"lapack_dgetrf_ffi", KILN_F64, 1, 3, rewrite_lu},
    {"lapack_cgetrf_ffi", KILN_C64, 1, 3, rewrite_lu},
    {"lapack_zgetrf_ffi", KILN_C128, 1, 3, rewrite_lu},
    {"lapack_spotrf_ffi", KILN_F32, 1, 2, rewrite_cholesky},
    {"lapack_dpotrf_ffi", KILN_F64, 1, 2, rewrite_cholesky},
    {"lapack_cpotrf_ffi", KILN_C64, 1, 2, rewrite_cholesky},
    {"lapack_zpotrf_ffi", KILN_C128, 1, 2, rewrite_cholesky},
    {"lapack_strsm_ffi", KILN_F32, 2, 1, rewrite_solve},
    {"lapack_dtrsm_ffi", KILN_F64, 2, 1, rewrite_solve},
    {"lapack_ctrsm_ffi", KILN_C64, 2, 1, rewrite_solve},
    {"lapack_ztrsm_ffi", KILN_C128, 2, 1, rewrite_solve},
    {"lapack_ssyevd_ffi", KILN_F32, 1, 3, skip_eigenvectors},
    {"lapack_dsyevd_ffi", KILN_F64, 1, 3, skip_eigenvectors},
    {"lapack_cheevd_ffi", KILN_C64, 1, 3, skip_eigenvectors},
    {"lapack_zheevd_ffi", KILN_C128, 1, 3, skip_eigenvectors},
};

// Each of these routines overwrites its last operand, which gives the first result.
static bool matches(const rule_t *rule, const kiln_node_t *node) {
  kiln_bytes_t target = kiln_node_bytes(node, KILN_ATTR_TARGET);
  if (target.size != strlen(rule->target) || memcmp(target.data, rule->target, target.size) != 0 ||
      node->operand_count != rule->operand_count || node->result_count != rule->result_count) {
    return false;
  }
  kiln_type_t type = node->operands[node->operand_count - 1]->type;
  return type.dtype == rule->dtype && type.dims.count >= 2 &&
         kiln_type_equal(type, node->results->type) && has_usual_layouts(node);
}

// Matrices without elements have no pivots, and no failure to report.
static bool rewrite_empty(kiln_rebuilder_t *r, const kiln_node_t *node) {
  if (!lacks_handlers(r)) return false;
  for (size_t i = 0; i < node->result_count; i++) {
    if (node->results[i].type.dtype == KILN_TOKEN) return false;
  }
  for (size_t i = 0; i < node->result_count; i++) {
    kiln_map(r, &node->results[i], kiln_build_int(r->b, node->results[i].type, 0));
  }
  return true;
}

static bool visit(kiln_rebuilder_t *r, const kiln_node_t *node) {
  if (!kiln_is_lapack_call(node) || node->has_effects) return false;
  for (const rule_t *rule = rules; rule < rules + KILN_COUNTOF(rules); rule++) {
    if (!matches(rule, node)) continue;
    if (!kiln_type_elements(node->results->type)) return rewrite_empty(r, node);
    return rule->rewrite(r, node, kiln_matrix_stack_of(node->operands[0]));
  }
  return false;
}

kiln_graph_t *kiln_rewrite_lapack_calls(const kiln_graph_t *graph) {
  return kiln_rebuild_graph(graph, visit, &(bool){false});
}

kiln_graph_t *kiln_replace_lapack_calls(kiln_graph_t *graph) {
  for (size_t i = 0; i < graph->functions.count; i++) {
    if (kiln_region_has(graph->functions.items[i], kiln_is_lapack_call)) {
      return kiln_rebuild_graph(graph, visit, &(bool){true});
    }
  }
  return graph;
}
