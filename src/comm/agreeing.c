// Two ranks choose their link. Each offers its best, tries the other's offer, and says whether that
// worked. Unless both did, they keep the socket.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "comm/fabric.h"
#include "comm/joining.h"

// To a neighbour it comes with the file that holds the inbox.
typedef struct offer_t {
  uint64_t inbox_offset, inbox_bytes, ring_offset, slot_bytes;
  kiln_fabric_name_t fabric;
} offer_t;

// Of the buffers for what arrives from each rank on another host.
static size_t buffer_bytes(const kiln_member_t *member) {
  return kiln_ring_slot_bytes(128 << 20, member->size, 256 << 10);
}

static int data_socket(const kiln_joining_t *joining, int rank) {
  return joining->sockets[rank][KILN_PURPOSE_DATA];
}

static kiln_status_t open_fabric(kiln_member_t *member) {
  const kiln_site_t *site = member->site;
  kiln_network_t network = member->settings.network;
  if (site->resident_count + site->neighbour_count == site->size ||
      network == KILN_NETWORK_SOCKETS) {
    return KILN_OK;
  }
  kiln_status_t status =
      kiln_fabric_create(&member->address, site->job, member->rank, member->size, &member->fabric);
  if (!status || network == KILN_NETWORK_FABRIC) return status;
  if (kiln_status_code(status) != KILN_UNAVAILABLE) {  // it is installed
    kiln_comm_warn("%s uses sockets: %s", member->settings.label, kiln_status_message(status));
  }
  kiln_status_free(status);
  return KILN_OK;
}

static kiln_status_t make_offer(kiln_joining_t *joining, int rank) {
  const kiln_member_t *member = joining->member;
  const kiln_site_t *site = member->site;
  offer_t offer = {0};
  bool is_neighbour = site->seats[rank].is_neighbour;
  if (is_neighbour) {
    kiln_ring_t ring = kiln_site_ring(site, rank, member->rank);
    offer.inbox_offset = (char *)member->inbox - site->inboxes;
    offer.inbox_bytes = site->inbox_bytes;
    offer.ring_offset = ring.memory - (char *)member->inbox;
    offer.slot_bytes = ring.slot_bytes;
  } else if (member->fabric) {
    offer.fabric = *kiln_fabric_name(member->fabric);
  }
  return kiln_joining_send(joining, data_socket(joining, rank), &offer, sizeof offer,
                           is_neighbour ? site->memory_file : -1);
}

// Touching a ring that lies outside its file would be a signal.
static char *map_inbox(const offer_t *offer, int file) {
  struct stat facts;
  if (fstat(file, &facts) != 0) return MAP_FAILED;
  uint64_t file_bytes = facts.st_size;
  if (offer->inbox_offset > file_bytes || offer->inbox_bytes > file_bytes - offer->inbox_offset ||
      offer->ring_offset < sizeof(kiln_inbox_t) ||
      !kiln_ring_fits(offer->ring_offset, offer->slot_bytes, offer->inbox_bytes)) {
    errno = EPROTO;
    return MAP_FAILED;
  }
  return mmap(NULL, offer->inbox_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file,
              (off_t)offer->inbox_offset);
}

static kiln_link_t *link_by_memory(const kiln_member_t *member, int rank, const offer_t *offer,
                                   int file) {
  if (file < 0) return NULL;
  char *inbox = map_inbox(offer, file);
  if (inbox == MAP_FAILED) {
    kiln_comm_warn("%s cannot map the shared memory of %s (%s); using sockets, which are slower",
                   member->settings.label, kiln_member_label(member, rank), strerror(errno));
    return NULL;
  }
  kiln_link_t *link =
      kiln_memory_link_create(kiln_site_ring(member->site, rank, member->rank),
                              (kiln_ring_t){inbox + offer->ring_offset, offer->slot_bytes},
                              &((kiln_inbox_t *)inbox)->bell, offer->inbox_bytes);
  if (!link) munmap(inbox, offer->inbox_bytes);
  return link;
}

static kiln_status_t try_offer(kiln_joining_t *joining, int rank) {
  kiln_member_t *member = joining->member;
  kiln_link_t **link = &member->peers[rank].link;
  offer_t offer;
  int file = -1;
  kiln_status_t status =
      kiln_joining_receive(joining, data_socket(joining, rank), &offer, sizeof offer, &file);
  if (!status && member->site->seats[rank].is_neighbour) {
    if (member->site->memory_file >= 0) *link = link_by_memory(member, rank, &offer, file);
  } else if (!status && member->fabric) {
    *link = kiln_fabric_link_create(member->fabric, rank, &offer.fabric, buffer_bytes(member));
  }
  if (file >= 0) close(file);
  KILN_TRY(status);
  uint8_t has_link = *link != NULL;
  return kiln_joining_send(joining, data_socket(joining, rank), &has_link, 1, -1);
}

static kiln_status_t settle(kiln_joining_t *joining, int rank) {
  kiln_member_t *member = joining->member;
  kiln_link_t **link = &member->peers[rank].link;
  uint8_t peer_has_link;
  KILN_TRY(kiln_joining_receive(joining, data_socket(joining, rank), &peer_has_link, 1, NULL));
  if (*link && peer_has_link) return KILN_OK;
  if (*link) (*link)->ops->destroy(*link);
  *link = NULL;
  if (!member->site->seats[rank].is_neighbour && member->settings.network == KILN_NETWORK_FABRIC) {
    return kiln_errorf(KILN_FAILED_PRECONDITION,
                       "KILN_COMM_NETWORK is libfabric, but %s and %s share no provider",
                       member->settings.label, kiln_member_label(member, rank));
  }
  *link = kiln_socket_link_create(data_socket(joining, rank), buffer_bytes(member));
  if (!*link) return kiln_out_of_memory();
  joining->sockets[rank][KILN_PURPOSE_DATA] = -1;
  return KILN_OK;
}

kiln_status_t kiln_agree_on_links(kiln_joining_t *joining) {
  static kiln_status_t (*const rounds[])(kiln_joining_t *, int) = {make_offer, try_offer, settle};
  kiln_member_t *member = joining->member;
  KILN_TRY(open_fabric(member));
  for (size_t round = 0; round < KILN_COUNTOF(rounds); round++) {
    joining->deadline = kiln_now_ns() + member->settings.timeout;
    for (int rank = 0; rank < member->size; rank++) {
      joining->awaited = kiln_member_label(member, rank);
      if (!member->site->seats[rank].is_resident) KILN_TRY(rounds[round](joining, rank));
    }
  }
  return KILN_OK;
}
