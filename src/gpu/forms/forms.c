#include "gpu/forms/forms.h"

void kiln_gpu_write_stage(kiln_gpu_writer_t *w, const kiln_stage_t *stage) {
  size_t depth = w->scopes.count;
  kiln_gpu_begin_stage(w, stage);
  if (!w->tile_count && kiln_gpu_suits_product(stage)) {
    if (!kiln_gpu_write_tensor_product(w, stage)) kiln_gpu_write_product(w, stage);
  } else if (!w->tile_count && kiln_gpu_suits_transpose(stage)) {
    kiln_gpu_write_transpose(w, stage);
  } else if (kiln_gpu_suits_reduction(w, stage)) {
    kiln_gpu_write_reduction(w, stage);
  } else {
    kiln_gpu_write_map(w, stage);
  }
  kiln_gpu_close_to(w, depth);
}
