#include "comm/joining.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comm/meeting.h"
#include "comm/watch.h"

// `is_patient` says that nobody may be listening yet.
static kiln_status_t call(kiln_joining_t *joining, const kiln_address_t *address, bool is_patient,
                          int *out_socket) {
  for (;;) {
    *out_socket = kiln_socket_connect(address);
    int error = *out_socket < 0 ? errno : 0;
    bool is_ready = false;
    while (!error && !is_ready) {
      KILN_TRY(kiln_joining_wait(joining, *out_socket, POLLOUT, &is_ready));
    }
    if (!error && !(error = kiln_socket_error(*out_socket))) return KILN_OK;
    kiln_socket_close(*out_socket);
    *out_socket = -1;
    if (error == EMFILE || error == ENFILE) {
      return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "%s cannot open a socket: %s",
                         joining->applicant->settings.label, strerror(error));
    }
    if (!is_patient && error != EAGAIN) return kiln_joining_lost(joining, error);
    KILN_TRY(kiln_joining_wait(joining, -1, 0, &is_ready));
  }
}

static kiln_status_t say_hello(kiln_joining_t *joining, int socket, kiln_purpose_t purpose) {
  const kiln_applicant_t *applicant = joining->applicant;
  kiln_hello_t hello =
      kiln_hello_make(&applicant->ticket, purpose, applicant->rank, applicant->size);
  hello.timeout = applicant->settings.timeout;
  hello.card = joining->card;
  return kiln_joining_send(joining, socket, &hello, sizeof hello, -1);
}

static kiln_status_t host_meeting(const kiln_applicant_t *applicant) {
  kiln_address_t address = applicant->ticket.address;
  if (applicant->ticket.is_alias) {  // the others know this host by an address that it must guess
    kiln_address_t any;
    memset(&any, 0, sizeof any);
    any.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = address.v4.sin_port};
    address = any;
  }
  return kiln_meeting_open(&address, applicant->ticket.secret, applicant->settings.timeout);
}

// Others reach a rank by the address through which it reaches the meeting, unless the user chooses.
static kiln_status_t open_doors(kiln_joining_t *joining) {
  const kiln_applicant_t *applicant = joining->applicant;
  kiln_card_t *card = &joining->card;
  const char *pattern = kiln_comm_interface_pattern();
  socklen_t size_bytes = sizeof card->remote;
  getsockname(joining->meeting, &card->remote.any, &size_bytes);
  if (applicant->ticket.is_alias || (pattern && !kiln_address_is_loopback(&card->remote))) {
    KILN_TRY(kiln_address_of_interface(pattern, &card->remote));
  }
  card->remote = kiln_address_without_port(card->remote);
  card->local.any.sa_family = AF_UNIX;
  KILN_TRY(kiln_door_open(&card->remote, applicant->ticket.secret, &joining->doors[0]));
  return kiln_door_open(&card->local, applicant->ticket.secret, &joining->doors[1]);
}

static kiln_status_t meet(kiln_joining_t *joining, kiln_card_t *cards) {
  const kiln_applicant_t *applicant = joining->applicant;
  const kiln_ticket_t *ticket = &applicant->ticket;
  if (ticket->is_hosted_by_rank && applicant->rank == 0) KILN_TRY(host_meeting(applicant));
  KILN_TRY(call(joining, &ticket->address, ticket->is_hosted_by_rank, &joining->meeting));
  kiln_socket_keep_alive(joining->meeting);
  KILN_TRY(open_doors(joining));
  KILN_TRY(say_hello(joining, joining->meeting, KILN_PURPOSE_MEETING));
  // The meeting times out first, since it knows who is missing.
  joining->deadline = kiln_now_ns() + applicant->settings.timeout + KILN_SECOND;
  kiln_notice_t notice;
  KILN_TRY(kiln_joining_receive(joining, joining->meeting, &notice, sizeof notice, NULL));
  if (!kiln_notice_check(&notice, applicant->size)) return kiln_joining_lost(joining, EPROTO);
  if (notice.kind == KILN_NOTICE_FAILED) {
    return kiln_errorf(notice.failure.code, "%s", notice.failure.text);
  }
  KILN_TRY(kiln_joining_receive(joining, joining->meeting, cards, applicant->size * sizeof *cards,
                                NULL));
  KILN_TRY(kiln_member_create(notice.job, cards, applicant->rank, applicant->size,
                              &applicant->settings, &joining->member));
  joining->member->address = kiln_address_without_port(joining->card.remote);
  joining->deadline = kiln_now_ns() + applicant->settings.timeout;
  return KILN_OK;
}

static kiln_status_t connect_with(kiln_joining_t *joining, int rank) {
  kiln_member_t *member = joining->member;
  const kiln_seat_t *seat = &member->site->seats[rank];
  int *sockets = joining->sockets[rank];
  joining->awaited = seat->card.label;
  for (int purpose = 0; purpose < 2 && rank < member->rank; purpose++) {
    KILN_TRY(call(joining, seat->is_neighbour ? &seat->card.local : &seat->card.remote, false,
                  &sockets[purpose]));
    KILN_TRY(say_hello(joining, sockets[purpose], purpose));
  }
  bool is_ready;
  while (sockets[0] < 0 || sockets[1] < 0) KILN_TRY(kiln_joining_wait(joining, -1, 0, &is_ready));
  int control = sockets[KILN_PURPOSE_CONTROL];
  sockets[KILN_PURPOSE_CONTROL] = -1;
  if (kiln_watch_add(member, rank, control)) return KILN_OK;
  return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "%s cannot watch its connections: %s",
                     member->settings.label, strerror(errno));
}

static void leave_meeting(kiln_joining_t *joining, const kiln_notice_t *notice) {
  for (int i = 0; i < 2; i++) kiln_door_close(joining->doors[i]);
  joining->doors[0] = joining->doors[1] = NULL;
  kiln_notice_send(joining->meeting, notice);
  kiln_socket_close(joining->meeting);
  joining->meeting = -1;
}

static kiln_status_t join(kiln_joining_t *joining, kiln_card_t *cards) {
  KILN_TRY(meet(joining, cards));
  const kiln_site_t *site = joining->member->site;
  kiln_socket_make_room(3 * site->resident_count * (site->size - site->resident_count));
  for (int rank = 0; rank < site->size; rank++) {
    if (!site->seats[rank].is_resident) KILN_TRY(connect_with(joining, rank));
  }
  leave_meeting(joining, &(kiln_notice_t){.kind = KILN_NOTICE_LEAVING});
  return kiln_agree_on_links(joining);
}

static void give_up(kiln_joining_t *joining, kiln_status_t status) {
  kiln_notice_t notice = {.kind = KILN_NOTICE_FAILED,
                          .failure = {kiln_status_code(status), joining->applicant->rank, ""}};
  snprintf(notice.failure.text, sizeof notice.failure.text, "%s", kiln_status_message(status));
  leave_meeting(joining, &notice);
  if (!joining->member) return;
  kiln_watch_adopt(joining->member, &notice.failure);
  kiln_member_destroy(joining->member);
}

kiln_status_t kiln_join(const kiln_applicant_t *applicant, kiln_member_t *parent,
                        kiln_member_t **out_member) {
  char meeting_name[sizeof(kiln_phrase_t) + 32];
  snprintf(meeting_name, sizeof meeting_name, "the job's meeting at %s",
           kiln_address_describe(&applicant->ticket.address).text);
  kiln_joining_t joining = {.applicant = applicant,
                            .parent = parent,
                            .meeting = -1,
                            .sockets = malloc(applicant->size * sizeof *joining.sockets),
                            .deadline = kiln_now_ns() + applicant->settings.timeout,
                            .awaited = meeting_name};
  if (!joining.sockets) return kiln_out_of_memory();
  memset(joining.sockets, -1, applicant->size * sizeof *joining.sockets);
  memset(&joining.card, 0, sizeof joining.card);
  joining.card.host = applicant->settings.host;
  joining.card.process = applicant->settings.process;
  memcpy(joining.card.label, applicant->settings.label, sizeof joining.card.label);

  kiln_card_t *cards = malloc(applicant->size * sizeof *cards);
  kiln_status_t status = cards ? join(&joining, cards) : kiln_out_of_memory();
  if (status) give_up(&joining, status);
  if (!status) *out_member = joining.member;
  for (int rank = 0; rank < applicant->size; rank++) {
    for (int i = 0; i < 2; i++) kiln_socket_close(joining.sockets[rank][i]);
  }
  free(joining.sockets);
  free(cards);
  return status;
}
