// Translates MLIR ops into graph nodes, each by its row in the table of rules.c.
//
// Nothing is verified until the graph is whole. So a rule checks what it indexes itself, gives
// nodes their declared types, and uses no builder function that works out a shape.
#ifndef KILN_STABLEHLO_IMPORT_H
#define KILN_STABLEHLO_IMPORT_H

#include "base/table.h"
#include "graph/builder.h"
#include "graph/defaults.h"
#include "stablehlo/attributes.h"
#include "stablehlo/shardings.h"
#include "stablehlo/types.h"

typedef struct kiln_importer_t {
  kiln_bytecode_t *code;
  kiln_builder_t b;
  kiln_table_t functions;  // by name
  int depth;               // of regions and calls
  kiln_sharding_reader_t shardings;
  bool has_replicas;  // its devices are replicas, which know no shardings, and not partitions
  int manual_depth;   // of the shard_maps around the current op
  // Sizes are open: calls are inlined, and each node gets its sizes and is verified as it is built.
  bool settles_shapes;
  size_t inlined_ops;
  kiln_table_t known;  // the elements of values that sizes depend on, by id
} kiln_importer_t;

// One op on its way. Its rule may edit the node-to-be, and leaves the op's values in `results`.
typedef struct kiln_import_t {
  kiln_importer_t *importer;
  const kiln_bytecode_t *code;
  kiln_builder_t *b;
  const kiln_mlir_op_t *source;
  kiln_op_t op;
  kiln_value_list_t operands;
  kiln_type_list_t types;
  kiln_attr_list_t attrs;
  KILN_LIST(kiln_region_t *) regions;
  kiln_value_list_t results;
} kiln_import_t;

typedef void kiln_import_function_t(kiln_import_t *op);

typedef struct kiln_property_t {
  const char *name;
  kiln_key_t key;  // the attribute that takes its integers as they are, or KILN_ATTR_COUNT
  int only_in;     // the one version of the op that has it, or 0 for all
} kiln_property_t;

typedef struct kiln_import_rule_t {
  const char *name;  // without its dialect and version
  int newest_version;
  kiln_op_t op;
  kiln_import_function_t *import;
  // In the order of their names, up to the last that matters. A null name ends them.
  const kiln_property_t *properties;
} kiln_import_rule_t;

// Fills in the name's rule and version, or fails.
void kiln_find_import_rule(const kiln_bytecode_t *code, kiln_mlir_name_t *name);

// What rules are made of: import.c
kiln_mlir_entry_t *kiln_import_property(const kiln_bytecode_t *code, const kiln_mlir_op_t *source,
                                        const char *name);
int64_t kiln_import_int(const kiln_import_t *op, const char *name);
kiln_ints_t kiln_import_ints(const kiln_import_t *op, const char *name);
void kiln_import_set_int(kiln_import_t *op, kiln_key_t key, int64_t value);
void kiln_import_set_ints(kiln_import_t *op, kiln_key_t key, kiln_ints_t ints);
void kiln_import_require(const kiln_import_t *op, bool condition, const char *problem);
// Requires that many operands and one result, whose type it returns.
kiln_type_t kiln_import_require_operands(const kiln_import_t *op, size_t count);
void kiln_import_add_result(kiln_import_t *op, kiln_value_t *value);
// Builds the node as it stands, with its regions left alone.
void kiln_import_build(kiln_import_t *op);
// A function's body if the builder is in no region, and otherwise a region within that.
kiln_region_t *kiln_import_region(kiln_importer_t *importer, const kiln_mlir_region_t *source);
// Builds a block's ops in the current region, and returns what it returns.
kiln_value_list_t kiln_import_block(kiln_importer_t *importer, const kiln_mlir_region_t *source,
                                    kiln_value_list_t arguments);
kiln_import_function_t kiln_import_direct, kiln_import_identity, kiln_import_inline;

// Reads a module up to its list of functions, and starts a graph for it: reader.c
kiln_importer_t *kiln_importer_create(kiln_arena_t *arena, kiln_bytes_t bytecode);
// Null if the module has none of that name.
const kiln_mlir_op_t *kiln_find_function_source(const kiln_importer_t *importer, const char *name);
// The index of a function in the graph, where it is added on first use.
size_t kiln_import_function(kiln_importer_t *importer, const char *name);
const kiln_mlir_op_t *kiln_function_source(const kiln_importer_t *importer, const char *name);

// The elements of a short array of integers that depends on constants and sizes alone: known.c
bool kiln_try_known_ints(kiln_importer_t *importer, const kiln_value_t *value,
                         kiln_ints_t *out_ints);
// The same of an operand, which must be known. The second also removes it.
kiln_ints_t kiln_known_operand(const kiln_import_t *op, size_t index);
kiln_ints_t kiln_take_known_operand(kiln_import_t *op);

// Closing the open sizes of results: settle.c
// With those of an array, if the op keeps them. Rules may then rely on their result's type.
void kiln_settle_early(kiln_import_t *op);
// With what operands and attributes imply, but for the ops whose rule in the verifier does that.
void kiln_settle_late(kiln_import_t *op);
// With `dims`. The sizes that are not open must agree.
void kiln_settle_result(kiln_import_t *op, size_t index, kiln_ints_t dims);

// import_symbolic.c
// Translates one of the custom calls that only stand in programs with open sizes, and returns true.
bool kiln_import_symbolic_call(kiln_import_t *op, const char *target);
// Settles a custom call's results by the operands that give their shapes, and returns their number.
size_t kiln_import_shape_operands(kiln_import_t *op);
// Builds the body of a function in the place of a call to it.
void kiln_import_inline_call(kiln_import_t *op, const char *name);
kiln_import_function_t kiln_import_case;

// import_arrays.c
kiln_import_function_t kiln_import_constant, kiln_import_compare, kiln_import_select,
    kiln_import_clamp, kiln_import_bitcast, kiln_import_broadcast, kiln_import_dimension_size,
    kiln_import_tuple_element, kiln_import_map, kiln_import_reduction, kiln_import_windowed,
    kiln_import_sort, kiln_import_dot_general, kiln_import_dot, kiln_import_convolution,
    kiln_import_triangular_solve, kiln_import_rng;
// import_dynamic.c
kiln_import_function_t kiln_import_shaped, kiln_import_dynamic_pad, kiln_import_dynamic_gather,
    kiln_import_dynamic_convolution, kiln_import_real_dynamic_slice;
// import_calls.c
kiln_import_function_t kiln_import_if, kiln_import_call, kiln_import_composite,
    kiln_import_custom_call;
// Translates a custom call that stands for lgamma or digamma, and returns true: import_gamma.c
bool kiln_import_gamma(kiln_import_t *op, const char *target);
// import_collectives.c
kiln_import_function_t kiln_import_all_gather, kiln_import_all_reduce, kiln_import_all_to_all,
    kiln_import_reduce_scatter, kiln_import_permute, kiln_import_collective_broadcast,
    kiln_import_ragged_all_to_all, kiln_import_partition_id, kiln_import_replica_id;
// import_shardings.c
kiln_import_function_t kiln_import_constraint, kiln_import_sharding_group,
    kiln_import_manual_computation;
// Gives the results of an op the sharding among its attributes.
void kiln_import_constrain_results(kiln_import_t *op);
// The same for the operands or results of a call, by the callee's "arg_attrs" or "res_attrs".
void kiln_import_constrain_ports(kiln_import_t *op, const kiln_mlir_op_t *function,
                                 const char *property, kiln_value_list_t *values);
const kiln_sharding_t *kiln_import_port_sharding(kiln_importer_t *importer,
                                                 kiln_mlir_entry_t *attributes, kiln_type_t type);
// Tells the partitioner where a custom call or an rng op runs.
void kiln_import_placement(kiln_import_t *op);
// Translates a custom call that stands for a sharding when Shardy is off, and returns true.
bool kiln_import_old_sharding(kiln_import_t *op, const char *target);

// Splits (low, high) pairs into the attributes of those names.
void kiln_import_set_padding(kiln_import_t *op, kiln_ints_t pairs);
// All of a convolution's attributes but its padding.
void kiln_import_convolution_attrs(kiln_import_t *op);

#endif
