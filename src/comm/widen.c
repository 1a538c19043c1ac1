// Vector loops between narrow types and those that stand in for them. They agree with base/dtype.h,
// but for the sign of a NaN.
#include <math.h>
#include <string.h>

#include "comm/combine.h"
#include "runtime/float_mode.h"

enum { F32_MANTISSA = 23, F32_BIAS = 127, F32_INFINITY = 0x7f800000, F32_NAN = 0x7fc00000 };

kiln_dtype_t kiln_stand_in_dtype(kiln_dtype_t dtype) {
  if (kiln_is_native(dtype) || kiln_is_complex(dtype)) return dtype;
  return kiln_is_float(dtype) ? KILN_F32 : kiln_dtype_integer(kiln_is_signed(dtype), 8);
}

static KILN_ALWAYS_INLINE int32_t bits_of(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static KILN_ALWAYS_INLINE float float_of(int32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// A float format with a sign, as numbers that a loop keeps in registers. -1 is no code.
typedef struct format_t {
  int32_t sign, largest, overflow, nan, infinity, lone_nan;
  int32_t shift;         // between its mantissa and f32's
  int32_t rebias;        // between its exponent and f32's, in f32's place
  int32_t least_normal;  // as a code
  float unit;            // its smallest subnormal
} format_t;

static format_t format_of(kiln_dtype_t dtype) {
  const kiln_dtype_info_t *info = &kiln_dtype_info[dtype];
  kiln_float_codes_t codes = kiln_float_codes(dtype);
  return (format_t){.sign = codes.sign,
                    .largest = codes.largest,
                    .overflow = codes.overflow,
                    .nan = codes.nan,
                    .infinity = info->style == KILN_STYLE_IEEE ? (int32_t)codes.overflow : -1,
                    .lone_nan = info->style == KILN_STYLE_FNUZ ? (int32_t)codes.nan : -1,
                    .shift = F32_MANTISSA - info->mantissa_bits,
                    .rebias = (F32_BIAS - info->bias) << F32_MANTISSA,
                    .least_normal = 1 << info->mantissa_bits,
                    .unit = ldexpf(1, 1 - info->bias - info->mantissa_bits)};
}

static KILN_ALWAYS_INLINE int32_t decode(format_t format, int32_t code) {
  int32_t magnitude = code & (format.sign - 1);
  int32_t small = bits_of((float)magnitude * format.unit);
  int32_t bits =
      magnitude < format.least_normal ? small : (magnitude << format.shift) + format.rebias;
  bits = ((magnitude > format.largest) | (code == format.lone_nan)) ? F32_NAN : bits;
  bits = magnitude == format.infinity ? F32_INFINITY : bits;
  return bits | (code & format.sign ? INT32_MIN : 0);
}

static KILN_ALWAYS_INLINE int32_t round_off(uint32_t bits, int32_t shift) {
  return (int32_t)((bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift);
}

static KILN_ALWAYS_INLINE int32_t encode(format_t format, int32_t bits) {
  int32_t magnitude = bits & INT32_MAX;
  float rounder =
      format.unit * (1 << F32_MANTISSA);  // sums with it have `unit` as their last place
  int32_t small = bits_of(float_of(magnitude) + rounder) - bits_of(rounder);
  int32_t normal = round_off(magnitude - format.rebias, format.shift);
  int32_t code = magnitude < format.rebias + (1 << F32_MANTISSA) ? small : normal;
  code = code > format.largest ? format.overflow : code;
  code |= (bits < 0) & ((code != 0) | (format.lone_nan < 0)) ? format.sign : 0;
  return magnitude > F32_INFINITY ? format.nan : code;
}

// The format without a sign or a mantissa: its codes are f32's exponents.
static KILN_ALWAYS_INLINE int32_t decode_power(int32_t code) {
  return code == UINT8_MAX ? F32_NAN : code ? code << F32_MANTISSA : 1 << (F32_MANTISSA - 1);
}

static KILN_ALWAYS_INLINE int32_t encode_power(int32_t bits) {
  const int32_t half = 1 << (F32_MANTISSA - 1);
  int32_t code = bits < half + half / 2 ? 0 : (int32_t)(((uint32_t)bits + half) >> F32_MANTISSA);
  return ((bits <= 0) | (bits >= F32_INFINITY)) ? UINT8_MAX : code;
}

#define EACH(in_t, out_t, result) KILN_EACH_ELEMENT(in_t, out_t, input, input, result)

static KILN_ALWAYS_INLINE void widen_loops(kiln_dtype_t dtype, const char *input, char *output,
                                           size_t count) {
  if (kiln_is_integer(dtype)) {
    uint8_t mask = (1 << kiln_dtype_bits(dtype)) - 1;
    uint8_t sign = kiln_is_signed(dtype) ? mask - (mask >> 1) : 0;
    EACH(uint8_t, uint8_t, ((a & mask) ^ sign) - sign)
  } else if (dtype == KILN_BF16) {
    EACH(uint16_t, uint32_t, (uint32_t)a << 16)
  } else if (dtype == KILN_F8E8M0FNU) {
    EACH(uint8_t, int32_t, decode_power(a))
  } else {
    format_t format = format_of(dtype);
    if (dtype == KILN_F16) EACH(uint16_t, int32_t, decode(format, a))
    if (dtype != KILN_F16) EACH(uint8_t, int32_t, decode(format, a))
  }
}
KILN_VECTORISED(widen, (kiln_dtype_t dtype, const char *input, char *output, size_t count),
                (dtype, input, output, count))

static KILN_ALWAYS_INLINE void narrow_loops(kiln_dtype_t dtype, const char *input, char *output,
                                            size_t count) {
  if (kiln_is_integer(dtype)) {
    uint8_t mask = (1 << kiln_dtype_bits(dtype)) - 1;
    EACH(uint8_t, uint8_t, a & mask)
  } else if (dtype == KILN_BF16) {
    EACH(int32_t, uint16_t, (a & INT32_MAX) > F32_INFINITY ? F32_NAN >> 16 : round_off(a, 16))
  } else if (dtype == KILN_F8E8M0FNU) {
    EACH(int32_t, uint8_t, encode_power(a))
  } else {
    format_t format = format_of(dtype);
    if (dtype == KILN_F16) EACH(int32_t, uint16_t, encode(format, a))
    if (dtype != KILN_F16) EACH(int32_t, uint8_t, encode(format, a))
  }
}
KILN_VECTORISED(narrow, (kiln_dtype_t dtype, const char *input, char *output, size_t count),
                (dtype, input, output, count))

void kiln_widen_elements(kiln_dtype_t dtype, const char *input, char *output, size_t count) {
  widen(dtype, input, output, count);
}

void kiln_narrow_elements(kiln_dtype_t dtype, const char *input, char *output, size_t count) {
  kiln_float_mode_t mode = kiln_float_mode_set(kiln_float_mode_standard(false));
  narrow(dtype, input, output, count);
  kiln_float_mode_set(mode);
}
