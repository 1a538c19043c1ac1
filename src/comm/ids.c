// The public functions that make ids.
#include <string.h>

#include "comm/meeting.h"
#include "comm/request.h"

kiln_status_t kiln_comm_id_create(kiln_comm_reach_t reach, kiln_comm_id_t *out_id) {
  if (!out_id) return kiln_null_error("id_create", "place for the id");
  if ((unsigned)reach > KILN_COMM_THIS_HOST) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "id_create: the reach is %d; expected 0 or 1",
                       (int)reach);
  }
  kiln_comm_settings_t settings;
  KILN_TRY(kiln_comm_settings_read(NULL, 0, true, &settings));
  kiln_address_t address = kiln_address_loopback();
  if (reach == KILN_COMM_ANY_HOST) {
    KILN_TRY(kiln_address_of_interface(kiln_comm_interface_pattern(), &address));
  }
  // Ranks may have longer timeouts of their own, which count from when the first one comes.
  kiln_ticket_t ticket;
  KILN_TRY(
      kiln_meeting_open_fresh(address, kiln_max(settings.timeout, 3600 * KILN_SECOND), &ticket));
  *out_id = kiln_ticket_write(&ticket);
  return KILN_OK;
}

kiln_status_t kiln_comm_id_from_address(const char *address, const char *secret,
                                        kiln_comm_id_t *out_id) {
  if (!address) return kiln_null_error("id_from_address", "address");
  if (!out_id) return kiln_null_error("id_from_address", "place for the id");
  size_t length = secret ? strlen(secret) : 0;
  if (length < 1 || length > KILN_SECRET_BYTES) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "the secret has %zu bytes; expected from 1 to %d",
                       length, KILN_SECRET_BYTES);
  }
  kiln_ticket_t ticket = kiln_ticket_blank();
  bool is_alias;
  KILN_TRY(kiln_address_parse(address, &ticket.address, &is_alias));
  memcpy(ticket.secret, secret, length);
  ticket.is_hosted_by_rank = true;
  ticket.is_alias = is_alias;
  *out_id = kiln_ticket_write(&ticket);
  return KILN_OK;
}
