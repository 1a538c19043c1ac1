// A few numbers that are added up: a polynomial's coefficients, or the parts of a long constant.
#ifndef KILN_BASE_SERIES_H
#define KILN_BASE_SERIES_H

typedef struct kiln_series_t {
  int count;
  double terms[23];
} kiln_series_t;

#endif
