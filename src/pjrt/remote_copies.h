// The extension that copies arrays between processes.
#ifndef KILN_PJRT_REMOTE_COPIES_H
#define KILN_PJRT_REMOTE_COPIES_H

#include "pjrt/abi.h"

typedef struct kiln_pjrt_transfers_extension_t {
  kiln_pjrt_extension_t header;
  kiln_pjrt_slot_t slots[4];
} kiln_pjrt_transfers_extension_t;

extern const kiln_pjrt_transfers_extension_t kiln_pjrt_transfers_extension;

#endif
