#include <math.h>

#include "simulator.h"

void *sim_new(size_t size_bytes) {
  void *data = calloc(1, size_bytes + 1);
  REQUIRE(data);
  return data;
}

void sim_log(const char *work) {
  const char *path = getenv("SIMULATED_LOG");
  FILE *file = path ? fopen(path, "ae") : NULL;
  if (!file) return;
  fprintf(file, "%s\n", work);
  fclose(file);
}

static int mantissa_bits(sim_type_t type) { return type.is_bf16 ? 7 : 10; }
static int bias(sim_type_t type) { return type.is_bf16 ? 127 : 15; }

double sim_load(sim_type_t type, const void *elements, int64_t index) {
  if (type.bytes == 8) return ((const double *)elements)[index];
  if (type.bytes == 4) return ((const float *)elements)[index];
  int code = ((const uint16_t *)elements)[index], unit = 1 << mantissa_bits(type);
  int exponent = (code & 0x7fff) / unit, mantissa = code % unit;
  double size = ldexp(mantissa + (exponent ? unit : 0),
                      (exponent ? exponent : 1) - bias(type) - mantissa_bits(type));
  if (exponent == 2 * bias(type) + 1) size = mantissa ? NAN : INFINITY;
  return code >> 15 ? -size : size;
}

static uint16_t encode(sim_type_t type, double value) {
  if (isnan(value)) return 0x7fff;
  int bits = mantissa_bits(type), least = 1 - bias(type);
  double size = fmin(fabs(value), ldexp(2, bias(type)));
  int exponent = size < ldexp(1, least) ? least : ilogb(size);
  int code = ((exponent - least) << bits) + (int)nearbyint(ldexp(size, bits - exponent));
  return (uint16_t)(signbit(value) ? code | 0x8000 : code);
}

void sim_store(sim_type_t type, void *elements, int64_t index, double value) {
  if (type.bytes == 8) ((double *)elements)[index] = value;
  if (type.bytes == 4) ((float *)elements)[index] = (float)value;
  if (type.bytes == 2) ((uint16_t *)elements)[index] = encode(type, value);
}

float sim_round_to_tf32(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof x);
  if (!isnan(x)) bits = (bits + 0x1000) & 0xffffe000;
  memcpy(&x, &bits, sizeof x);
  return x;
}
