// Random numbers, lists, types and shapes.
#include "support/random_graph/generator.h"

int64_t gen_int(gen_t *g, int64_t low, int64_t high) {
  return kiln_random_int(&g->random, low, high);
}

bool gen_chance(gen_t *g, int percent) { return gen_int(g, 0, 99) < percent; }

void gen_push(gen_t *g, gen_list_t *list, int64_t item) { KILN_PUSH(g->arena, list, item); }

void gen_insert(gen_t *g, gen_list_t *list, size_t at, int64_t item) {
  gen_push(g, list, item);
  for (size_t i = list->count - 1; i > at; i--) list->items[i] = list->items[i - 1];
  list->items[at] = item;
}

gen_list_t gen_copy(gen_t *g, kiln_ints_t ints) {
  return (gen_list_t){KILN_COPY(g->arena, int64_t, ints.items, ints.count), ints.count, ints.count};
}

gen_list_t gen_select(gen_t *g, kiln_ints_t ints, kiln_ints_t places) {
  gen_list_t list = gen_copy(g, places);
  for (size_t i = 0; i < places.count; i++) list.items[i] = ints.items[places.items[i]];
  return list;
}

gen_list_t gen_permutation(gen_t *g, size_t count) {
  gen_list_t list = gen_copy(g, KILN_NO_INTS);
  bool is_ordered = gen_chance(g, 30);
  for (int64_t i = 0; i < (int64_t)count; i++) {
    gen_insert(g, &list, (size_t)(is_ordered ? i : gen_int(g, 0, i)), i);
  }
  return list;
}

gen_list_t gen_subset(gen_t *g, size_t count, int percent) {
  gen_list_t list = {0};
  for (int64_t i = 0; i < (int64_t)count; i++) {
    if (gen_chance(g, percent)) gen_push(g, &list, i);
  }
  return list;
}

static kiln_dtype_t any_dtype(gen_t *g) {
  static const kiln_dtype_t native[] = {KILN_F32, KILN_F32, KILN_F32, KILN_F32,  KILN_F32, KILN_F64,
                                        KILN_F64, KILN_S32, KILN_S32, KILN_PRED, KILN_S8,  KILN_S16,
                                        KILN_S64, KILN_U8,  KILN_U16, KILN_U32,  KILN_U64};
  static const kiln_dtype_t common[] = {KILN_F16, KILN_BF16, KILN_C64, KILN_C128};
  static const kiln_dtype_t rare[] = {KILN_S2,       KILN_S4,         KILN_U2,
                                      KILN_U4,       KILN_F4E2M1FN,   KILN_F6E2M3FN,
                                      KILN_F6E3M2FN, KILN_F8E3M4,     KILN_F8E4M3,
                                      KILN_F8E4M3FN, KILN_F8E4M3FNUZ, KILN_F8E4M3B11FNUZ,
                                      KILN_F8E5M2,   KILN_F8E5M2FNUZ};
  if (g->recipe->is_native || gen_chance(g, 40)) return GEN_ONE_OF(g, native);
  return gen_chance(g, 60) ? GEN_ONE_OF(g, common) : GEN_ONE_OF(g, rare);
}

void gen_choose_palette(gen_t *g) {
  static const int64_t tiny[] = {1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9};
  static const int64_t vector[] = {3,  4,  7,  8,  9,  12, 15, 16, 17,
                                   24, 31, 32, 33, 37, 63, 64, 65, 101};
  static const int64_t large[] = {127, 128, 257, 300, 512, 1000, 1031, 4099, 40000, 131101};
  int64_t scale = gen_int(g, 0, 99);
  g->element_limit = scale < 40 ? 200 : scale < 88 ? 3000 : scale < 97 ? 20000 : 200000;
  g->sizes[0] = scale < 40   ? GEN_ONE_OF(g, tiny)
                : scale < 88 ? GEN_ONE_OF(g, vector)
                             : GEN_ONE_OF(g, large);
  g->sizes[1] = scale < 40 ? GEN_ONE_OF(g, tiny) : GEN_ONE_OF(g, vector);
  g->sizes[2] = scale < 97 ? GEN_ONE_OF(g, tiny) : GEN_ONE_OF(g, large);
  g->has_empty_values = gen_chance(g, 8);
  for (size_t i = 0; i < KILN_COUNTOF(g->dtypes); i++) g->dtypes[i] = any_dtype(g);
}

kiln_dtype_t gen_dtype(gen_t *g) {
  return gen_chance(g, 75) ? GEN_ONE_OF(g, g->dtypes) : any_dtype(g);
}

kiln_dtype_t gen_integer_dtype(gen_t *g) {
  if (gen_chance(g, 60)) return KILN_S32;
  bool is_signed = gen_chance(g, 50);
  return kiln_dtype_integer(is_signed, 8 << gen_int(g, 0, 3));
}

int64_t gen_size(gen_t *g, int64_t elements) {
  if (g->has_empty_values && gen_chance(g, 8)) return 0;
  int64_t room = kiln_max(1, g->element_limit / kiln_max(elements, 1));
  int64_t size = gen_chance(g, 85) ? GEN_ONE_OF(g, g->sizes) : gen_int(g, 1, 4);
  return size <= room ? size : gen_int(g, (room + 1) / 2, room);
}

kiln_ints_t gen_dims(gen_t *g, size_t least_rank) {
  static const size_t ranks[] = {0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5};
  size_t rank = GEN_ONE_OF(g, ranks);
  gen_list_t dims = {0};
  for (int64_t elements = 1; dims.count < rank || dims.count < least_rank;) {
    size_t at = (size_t)gen_int(g, 0, (int64_t)dims.count);
    gen_insert(g, &dims, at, gen_size(g, elements));
    elements *= kiln_max(dims.items[at], 1);
  }
  return gen_ints(dims);
}

// Empty dimensions count as 1, since a reduction may take them away.
bool gen_fits(const gen_t *g, kiln_ints_t dims) {
  double elements = 1;
  for (size_t d = 0; d < dims.count; d++) elements *= (double)kiln_max(dims.items[d], 1);
  return dims.count <= 8 && elements <= 2 * (double)g->element_limit;
}
