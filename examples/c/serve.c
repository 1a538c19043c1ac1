// Serves the network that examples/train_spirals.py saved: prints, for each point, how likely each
// of the three arms is.
//
//   cc serve.c $(python -m jax_kiln --cflags --libs) -o serve
//   ./serve spirals.bin  -0.5 0  0.25 -0.43
#include <kiln/model.h>
#include <stdio.h>
#include <stdlib.h>

enum { ARMS = 3 };

static void check(kiln_status_t status) {
  if (!status) return;
  fprintf(stderr, "%s\n", kiln_status_message(status));
  exit(1);
}

int main(int argc, char **argv) {
  if (argc < 4 || argc % 2) {
    fputs("usage: serve MODEL X Y [X Y ...]\n", stderr);
    return 2;
  }
  int count = argc / 2 - 1;
  float points[2 * count], odds[count][ARMS];
  for (int i = 0; i < 2 * count; i++) points[i] = strtof(argv[2 + i], NULL);

  // Once for each batch size.
  kiln_model_t *model;
  kiln_compiled_t *compiled;
  const kiln_shape_t shape = {KILN_F32, 2, (int64_t[]){count, 2}};
  check(kiln_model_load(argv[1], &model));
  check(kiln_model_compile(model, 1, &shape, &compiled));
  kiln_model_destroy(model);
  const kiln_model_info_t *info = kiln_compiled_info(compiled);
  if (info->result_count != 1 || info->results[0].size_bytes != (int64_t)sizeof odds) {
    fprintf(stderr, "%s is another model\n", argv[1]);
    return 1;
  }

  // For each request, from any thread.
  check(kiln_compiled_run(compiled, (const void *[]){points}, (void *[]){odds}));
  for (int i = 0; i < count; i++) printf("%.2f %.2f %.2f\n", odds[i][0], odds[i][1], odds[i][2]);
  kiln_compiled_destroy(compiled);
  return 0;
}
