// The ops of VHLO, and how each becomes part of a graph. A row covers all versions of its op.
#include <stdlib.h>
#include <string.h>

#include "stablehlo/import.h"

static void import_nested_definition(kiln_import_t *op) {
  kiln_import_require(op, false, "it belongs at the top of the module");
}

// clang-format off
#define PROPERTIES(...) ((const kiln_property_t[]){__VA_ARGS__, {0}})
// A property that is a graph attribute as it stands, and one that is left to the rule, or unused.
#define AS(name, key) {name, KILN_ATTR_##key, 0}
#define AS_IN(version, name, key) {name, KILN_ATTR_##key, version}
#define RAW(name) {name, KILN_ATTR_COUNT, 0}
#define RAW_IN(version, name) {name, KILN_ATTR_COUNT, version}

#define DIRECT(name, versions, op, properties) \
  {name, versions, KILN_OP_##op, kiln_import_direct, properties}
#define RULE(name, versions, op, function, properties) \
  {name, versions, KILN_OP_##op, kiln_import_##function, properties}
// For a rule that is not one node.
#define OTHER(name, versions, function, properties) RULE(name, versions, COUNT, function, properties)

#define CONVOLUTION_PROPERTIES(padding)                                                        \
  PROPERTIES(AS("batch_group_count", BATCH_GROUPS), AS("feature_group_count", FEATURE_GROUPS), \
             RAW("input_batch_dimension"), RAW("input_feature_dimension"),                     \
             RAW("input_spatial_dimensions"), RAW("kernel_input_feature_dimension"),           \
             RAW("kernel_output_feature_dimension"), RAW("kernel_spatial_dimensions"),         \
             AS("lhs_dilation", BASE_DILATIONS), RAW("output_batch_dimension"),                \
             RAW("output_feature_dimension"), RAW("output_spatial_dimensions"), padding,       \
             RAW("precision_config"), AS("rhs_dilation", WINDOW_DILATIONS),                    \
             AS("window_reversal", REVERSE), AS("window_strides", STRIDES))
#define GATHER_HEAD                                                                         \
  AS("collapsed_slice_dims", COLLAPSED_DIMS), AS("index_vector_dim", INDEX_VECTOR_DIM),     \
  RAW("indices_are_sorted"), AS("offset_dims", WINDOW_DIMS),                                \
  AS_IN(2, "operand_batching_dims", OPERAND_BATCHING_DIMS)
#define GATHER_TAIL \
  AS("start_index_map", INDEX_MAP), AS_IN(2, "start_indices_batching_dims", INDICES_BATCHING_DIMS)

static const kiln_import_rule_t vhlo_rules[] = {
    DIRECT("abs", 1, ABS, NULL),
    DIRECT("add", 1, ADD, NULL),
    DIRECT("and", 1, AND, NULL),
    DIRECT("atan2", 1, ATAN2, NULL),
    DIRECT("ceil", 1, CEIL, NULL),
    DIRECT("complex", 1, COMPLEX, NULL),
    DIRECT("convert", 1, CONVERT, NULL),
    DIRECT("count_leading_zeros", 1, LEADING_ZEROS, NULL),
    DIRECT("divide", 1, DIVIDE, NULL),
    DIRECT("floor", 1, FLOOR, NULL),
    DIRECT("imag", 1, IMAG, NULL),
    DIRECT("is_finite", 1, IS_FINITE, NULL),
    DIRECT("maximum", 1, MAXIMUM, NULL),
    DIRECT("minimum", 1, MINIMUM, NULL),
    DIRECT("multiply", 1, MULTIPLY, NULL),
    DIRECT("negate", 1, NEGATE, NULL),
    DIRECT("not", 1, NOT, NULL),
    DIRECT("or", 1, OR, NULL),
    DIRECT("popcnt", 1, POPCOUNT, NULL),
    DIRECT("power", 1, POWER, NULL),
    DIRECT("real", 1, REAL, NULL),
    DIRECT("remainder", 1, REMAINDER, NULL),
    DIRECT("round_nearest_afz", 1, ROUND_AWAY, NULL),
    DIRECT("round_nearest_even", 1, ROUND_EVEN, NULL),
    DIRECT("shift_left", 1, SHIFT_LEFT, NULL),
    DIRECT("shift_right_arithmetic", 1, SHIFT_RIGHT_ARITHMETIC, NULL),
    DIRECT("shift_right_logical", 1, SHIFT_RIGHT_LOGICAL, NULL),
    DIRECT("sign", 1, SIGN, NULL),
    DIRECT("subtract", 1, SUBTRACT, NULL),
    DIRECT("xor", 1, XOR, NULL),
    // Version 2 may ask for an accuracy, but Kiln has one form of each function.
    DIRECT("cbrt", 2, CBRT, NULL),
    DIRECT("cosine", 2, COS, NULL),
    DIRECT("exponential", 2, EXP, NULL),
    DIRECT("exponential_minus_one", 2, EXPM1, NULL),
    DIRECT("log", 2, LOG, NULL),
    DIRECT("log_plus_one", 2, LOG1P, NULL),
    DIRECT("logistic", 2, LOGISTIC, NULL),
    DIRECT("rsqrt", 2, RSQRT, NULL),
    DIRECT("sine", 2, SIN, NULL),
    DIRECT("sqrt", 2, SQRT, NULL),
    DIRECT("tan", 2, TAN, NULL),
    DIRECT("tanh", 2, TANH, NULL),
    DIRECT("reduce_precision", 1, REDUCE_PRECISION,
           PROPERTIES(AS("exponent_bits", EXPONENT_BITS), AS("mantissa_bits", MANTISSA_BITS))),
    RULE("bitcast_convert", 1, BITCAST, bitcast, NULL),
    RULE("compare", 1, COMPARE, compare,
         PROPERTIES(RAW("compare_type"), AS("comparison_direction", DIRECTION))),
    RULE("select", 1, SELECT, select, NULL),
    OTHER("clamp", 1, clamp, NULL),
    OTHER("map", 1, map, NULL),

    RULE("constant", 1, CONSTANT, constant, PROPERTIES(RAW("value"))),
    DIRECT("iota", 1, IOTA, PROPERTIES(AS("iota_dimension", DIMENSION))),
    OTHER("get_dimension_size", 1, dimension_size, PROPERTIES(RAW("dimension"))),
    RULE("broadcast", 1, BROADCAST, broadcast, NULL),
    DIRECT("broadcast_in_dim", 1, BROADCAST, PROPERTIES(AS("broadcast_dimensions", DIMENSIONS))),
    DIRECT("concatenate", 1, CONCATENATE, PROPERTIES(AS("dimension", DIMENSION))),
    DIRECT("dynamic_slice", 1, DYNAMIC_SLICE, NULL),
    DIRECT("dynamic_update_slice", 1, DYNAMIC_UPDATE_SLICE, NULL),
    DIRECT("gather", 2, GATHER,
           PROPERTIES(GATHER_HEAD, AS("slice_sizes", SLICE_SIZES), GATHER_TAIL)),
    DIRECT("pad", 1, PAD,
           PROPERTIES(AS("edge_padding_high", HIGH), AS("edge_padding_low", LOW),
                      AS("interior_padding", INTERIOR))),
    DIRECT("reshape", 1, RESHAPE, NULL),
    DIRECT("reverse", 1, REVERSE, PROPERTIES(AS("dimensions", DIMENSIONS))),
    DIRECT("slice", 1, SLICE,
           PROPERTIES(RAW("limit_indices"), AS("start_indices", STARTS), AS("strides", STRIDES))),
    DIRECT("transpose", 1, TRANSPOSE, PROPERTIES(AS("permutation", PERMUTATION))),

    RULE("dynamic_broadcast_in_dim", 1, BROADCAST, shaped,
         PROPERTIES(AS("broadcast_dimensions", DIMENSIONS))),
    RULE("dynamic_conv", 2, CONVOLUTION, dynamic_convolution,
         CONVOLUTION_PROPERTIES(RAW_IN(1, "padding"))),
    RULE("dynamic_gather", 2, GATHER, dynamic_gather, PROPERTIES(GATHER_HEAD, GATHER_TAIL)),
    RULE("dynamic_iota", 1, IOTA, shaped, PROPERTIES(AS("iota_dimension", DIMENSION))),
    RULE("dynamic_pad", 1, PAD, dynamic_pad, NULL),
    RULE("dynamic_reshape", 1, RESHAPE, shaped, NULL),
    RULE("real_dynamic_slice", 1, SLICE, real_dynamic_slice, NULL),

    RULE("reduce", 1, REDUCE, reduction, PROPERTIES(AS("dimensions", DIMENSIONS))),
    RULE("reduce_window", 1, REDUCE_WINDOW, windowed,
         PROPERTIES(AS("base_dilations", BASE_DILATIONS), RAW("padding"),
                    AS("window_dilations", WINDOW_DILATIONS), AS("window_dimensions", WINDOW),
                    AS("window_strides", STRIDES))),
    RULE("select_and_scatter", 1, SELECT_AND_SCATTER, windowed,
         PROPERTIES(RAW("padding"), AS("window_dimensions", WINDOW), AS("window_strides", STRIDES))),
    RULE("scatter", 2, SCATTER, reduction,
         PROPERTIES(AS("index_vector_dim", INDEX_VECTOR_DIM), RAW("indices_are_sorted"),
                    AS_IN(2, "input_batching_dims", OPERAND_BATCHING_DIMS),
                    AS("inserted_window_dims", COLLAPSED_DIMS),
                    AS("scatter_dims_to_operand_dims", INDEX_MAP),
                    AS_IN(2, "scatter_indices_batching_dims", INDICES_BATCHING_DIMS),
                    AS("unique_indices", UNIQUE_INDICES), AS("update_window_dims", WINDOW_DIMS))),
    RULE("sort", 1, SORT, sort, PROPERTIES(RAW("dimension"))),
    // An algorithm allows less exact products than those of the operands' types, which Kiln makes.
    RULE("dot_general", 2, DOT, dot_general,
         PROPERTIES(RAW_IN(2, "accumulation_type"), RAW_IN(2, "allow_imprecise_accumulation"),
                    AS("lhs_batching_dimensions", LHS_BATCH), RAW_IN(2, "lhs_component_count"),
                    AS("lhs_contracting_dimensions", LHS_CONTRACTING),
                    RAW_IN(2, "lhs_precision_type"), RAW_IN(2, "num_primitive_operations"),
                    RAW("precision_config"), AS("rhs_batching_dimensions", RHS_BATCH),
                    RAW_IN(2, "rhs_component_count"),
                    AS("rhs_contracting_dimensions", RHS_CONTRACTING))),
    RULE("dot", 1, DOT, dot, PROPERTIES(RAW("precision_config"))),
    RULE("convolution", 1, CONVOLUTION, convolution, CONVOLUTION_PROPERTIES(RAW("padding"))),
    DIRECT("cholesky", 1, CHOLESKY, PROPERTIES(AS("lower", LOWER))),
    RULE("triangular_solve", 1, TRIANGULAR_SOLVE, triangular_solve,
         PROPERTIES(AS("left_side", LEFT_SIDE), AS("lower", LOWER), RAW("transpose_a"),
                    AS("unit_diagonal", UNIT_DIAGONAL))),
    DIRECT("fft", 1, FFT, PROPERTIES(AS("fft_length", LENGTHS), AS("fft_type", FFT_TYPE))),
    RULE("rng", 1, RNG, rng, PROPERTIES(RAW("rng_distribution"))),
    DIRECT("rng_bit_generator", 1, RNG_BITS, PROPERTIES(AS("rng_algorithm", ALGORITHM))),

    DIRECT("after_all", 1, AFTER_ALL, NULL),
    DIRECT("create_token", 1, AFTER_ALL, NULL),
    DIRECT("optimization_barrier", 1, BARRIER, NULL),
    DIRECT("while", 1, WHILE, NULL),
    RULE("case", 1, CASE, case, NULL),
    RULE("if", 1, CASE, if, NULL),
    OTHER("tuple", 1, identity, NULL),
    OTHER("get_tuple_element", 1, tuple_element, PROPERTIES(RAW("index"))),
    RULE("call", 1, CALL, call, PROPERTIES(RAW("callee"))),
    RULE("composite", 2, CALL, composite,
         PROPERTIES(RAW("composite_attributes"), RAW("decomposition"), RAW("name"))),
    // Version 2 may ask for tiled layouts, which mean nothing on a CPU.
    RULE("custom_call", 2, CUSTOM_CALL, custom_call,
         PROPERTIES(RAW("api_version"), RAW("backend_config"), RAW("call_target_name"),
                    RAW("called_computations"), AS("has_side_effect", HAS_EFFECTS),
                    RAW("operand_layouts"), RAW("output_operand_aliases"), RAW("result_layouts"))),
    // The module's functions are found by these properties.
    {"func", 1, KILN_OP_COUNT, import_nested_definition,
     PROPERTIES(RAW("arg_attrs"), RAW("function_type"), RAW("res_attrs"), RAW("sym_name"))},

    OTHER("all_gather", 2, all_gather,
          PROPERTIES(RAW("all_gather_dim"), RAW("channel_id"), RAW("replica_groups"),
                     RAW("use_global_device_ids"))),
    OTHER("all_reduce", 2, all_reduce,
          PROPERTIES(RAW("channel_id"), RAW("replica_groups"), RAW("use_global_device_ids"))),
    OTHER("all_to_all", 2, all_to_all,
          PROPERTIES(RAW("channel_id"), RAW("concat_dimension"), RAW("replica_groups"),
                     RAW("split_count"), RAW("split_dimension"))),
    OTHER("collective_broadcast", 1, collective_broadcast,
          PROPERTIES(RAW("channel_id"), RAW("replica_groups"))),
    OTHER("collective_permute", 1, permute,
          PROPERTIES(RAW("channel_id"), RAW("source_target_pairs"))),
    OTHER("reduce_scatter", 1, reduce_scatter,
          PROPERTIES(RAW("channel_id"), RAW("replica_groups"), RAW("scatter_dimension"),
                     RAW("use_global_device_ids"))),
    OTHER("partition_id", 1, partition_id, NULL),
    OTHER("replica_id", 1, replica_id, NULL),
    OTHER("async_start", 1, inline, NULL),
    OTHER("async_done", 1, identity, NULL),
};

static const kiln_import_rule_t shardy_rules[] = {
    OTHER("manual_computation", 0, manual_computation,
          PROPERTIES(RAW("in_shardings"), RAW("manual_axes"), RAW("out_shardings"))),
    OTHER("named_computation", 0, inline, NULL),
    OTHER("reshard", 0, constraint, PROPERTIES(RAW("sharding"))),
    OTHER("sharding_constraint", 0, constraint, PROPERTIES(RAW("sharding"))),
    RULE("sharding_group", 0, SHARDING_GROUP, sharding_group, PROPERTIES(RAW("group_id"))),
    {"mesh", 0, KILN_OP_COUNT, import_nested_definition, PROPERTIES(RAW("mesh"), RAW("sym_name"))},
};
// Shardy's other ops say how to move a value, and do not change it.
static const kiln_import_rule_t passing_rule = OTHER("", 0, identity, NULL);
// clang-format on

static void find_vhlo_rule(kiln_mlir_name_t *name) {
  const char *suffix = strrchr(name->name, '_');
  if (!suffix || suffix[1] != 'v') return;
  size_t length = (size_t)(suffix - name->name);
  long version = strtol(suffix + 2, NULL, 10);
  for (size_t i = 0; i < KILN_COUNTOF(vhlo_rules); i++) {
    const kiln_import_rule_t *rule = &vhlo_rules[i];
    if (strncmp(rule->name, name->name, length) == 0 && !rule->name[length] && version >= 1 &&
        version <= rule->newest_version) {
      name->rule = rule;
      name->version = (int)version;
    }
  }
}

static bool is_named(const kiln_mlir_name_t *name, const char *text) {
  return strcmp(name->name, text) == 0;
}

void kiln_find_import_rule(const kiln_bytecode_t *code, kiln_mlir_name_t *name) {
  if (name->rule) return;
  if (name->dialect == KILN_DIALECT_VHLO) {
    find_vhlo_rule(name);
  } else if (name->dialect == KILN_DIALECT_SDY) {
    name->rule = &passing_rule;
    for (size_t i = 0; i < KILN_COUNTOF(shardy_rules); i++) {
      if (is_named(name, shardy_rules[i].name)) name->rule = &shardy_rules[i];
    }
  } else if (is_named(name, "unrealized_conversion_cast")) {
    name->rule = &passing_rule;
  }
  if (!name->rule) kiln_bytecode_fail(code, KILN_UNIMPLEMENTED, "the op is not supported");
}
