// What a rank and a meeting hear while a job starts. The input plays peers that know the secret.
// It speaks only through sockets made here: no address that it holds is ever called.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "comm/joining.h"
#include "comm/meeting.h"
#include "comm/watch.h"
#include "fuzz.h"

enum { MOST_RANKS = 4, MOST_OFFER_BYTES = 1024 };

// An input that has run out goes on with zeros.
static void take(kiln_bytes_t *input, void *out_bytes, size_t size_bytes) {
  kiln_bytes_t front = {0};
  memset(out_bytes, 0, size_bytes);
  kiln_bytes_take(input, kiln_min(size_bytes, input->size), &front);
  if (front.size) memcpy(out_bytes, front.data, front.size);
}

static int take_number(kiln_bytes_t *input, int limit) {
  uint16_t number;
  take(input, &number, sizeof number);
  return number % limit;
}

static void say_some(kiln_bytes_t *input, int socket) {
  char bytes[3 * sizeof(kiln_notice_t)];
  size_t size_bytes = take_number(input, sizeof bytes + 1);
  take(input, bytes, size_bytes);
  send(socket, bytes, size_bytes, MSG_NOSIGNAL);
}

static void read_id(kiln_bytes_t input) {
  kiln_comm_id_t id;
  kiln_ticket_t ticket;
  take(&input, &id, sizeof id);
  if (kiln_fuzz_accept(kiln_ticket_read(&id, &ticket))) kiln_address_describe(&ticket.address);
}

static void await_end(int socket) {
  char bytes[1024];
  do {
    poll(&(struct pollfd){socket, POLLIN, 0}, 1, -1);
  } while (recv(socket, bytes, sizeof bytes, 0) > 0);
  kiln_socket_close(socket);
}

static void visit_meeting(kiln_bytes_t input) {
  kiln_ticket_t ticket = kiln_ticket_blank();
  ticket.address.any.sa_family = AF_UNIX;
  kiln_fuzz_require(!kiln_meeting_open(&ticket.address, ticket.secret, KILN_FOR_EVER), "it opens");
  int sockets[MOST_RANKS + 1], count = take_number(&input, MOST_RANKS + 1);
  for (int i = 0; i <= count; i++) sockets[i] = kiln_socket_connect(&ticket.address);
  for (int i = 0; i <= count; i++) {
    // The last caller is sound and then hangs up, which ends a meeting that is still open.
    kiln_hello_t hello = kiln_hello_make(&ticket, KILN_PURPOSE_MEETING, 0, 1);
    size_t start = take_number(&input, 8) == 7 ? 0 : offsetof(kiln_hello_t, purpose);
    if (i < count) take(&input, (char *)&hello + start, sizeof hello - start);
    send(sockets[i], &hello, sizeof hello, MSG_NOSIGNAL);
    if (i < count) say_some(&input, sockets[i]);
  }
  for (int i = 0; i <= count; i++) shutdown(sockets[i], SHUT_WR);
  for (int i = 0; i <= count; i++) await_end(sockets[i]);
}

// Returns the rank's end, and keeps the peer's.
static int connect_pair(int *out_peer) {
  kiln_address_t address = {.any.sa_family = AF_UNIX};
  int listener = kiln_socket_listen(&address);
  *out_peer = kiln_socket_connect(&address);
  int own = kiln_socket_accept(listener);
  kiln_socket_close(listener);
  return own;
}

static void play_peer(kiln_bytes_t *input, kiln_joining_t *joining, int rank, int *out_ends) {
  int control = connect_pair(&out_ends[KILN_PURPOSE_CONTROL]);
  kiln_fuzz_require(kiln_watch_add(joining->member, rank, control), "it is watched");
  joining->sockets[rank][KILN_PURPOSE_DATA] = connect_pair(&out_ends[KILN_PURPOSE_DATA]);
  int file = memfd_create("inbox", 0);
  kiln_fuzz_require(ftruncate(file, (off_t)take_number(input, 256) << 12) == 0, "a file grows");
  char offer[MOST_OFFER_BYTES];
  take(input, offer, sizeof offer);
  kiln_fuzz_require(
      !kiln_joining_send(joining, out_ends[KILN_PURPOSE_DATA], offer, sizeof offer, file),
      "the offer is sent");
  close(file);
  say_some(input, out_ends[KILN_PURPOSE_CONTROL]);
}

// A first message goes where the offer has said.
static void use_links(kiln_member_t *member) {
  static char data[1 << 16];
  for (int rank = 0; rank < member->size; rank++) {
    kiln_link_t *link = member->peers[rank].link;
    kiln_message_t message = {.data = data, .size = sizeof data, .ready = sizeof data};
    if (link) link->ops->send(link, &message);
  }
}

static void join_peers(kiln_bytes_t input) {
  kiln_applicant_t applicant = {
      .size = 1 + take_number(&input, MOST_RANKS),
      .settings = {.timeout = KILN_SECOND, .network = KILN_NETWORK_SOCKETS}};
  applicant.rank = take_number(&input, applicant.size);
  kiln_card_t cards[MOST_RANKS];
  take(&input, cards, applicant.size * sizeof *cards);
  int sockets[MOST_RANKS][2], ends[MOST_RANKS][2];
  memset(sockets, -1, sizeof sockets);
  memset(ends, -1, sizeof ends);
  kiln_joining_t joining = {&applicant, .meeting = -1, .sockets = sockets};
  kiln_fuzz_require(!kiln_member_create(1, cards, applicant.rank, applicant.size,
                                        &applicant.settings, &joining.member),
                    "a member is made");
  for (int rank = 0; rank < applicant.size; rank++) {
    if (!joining.member->site->seats[rank].is_resident) {
      play_peer(&input, &joining, rank, ends[rank]);
    }
  }
  if (kiln_fuzz_accept(kiln_agree_on_links(&joining))) use_links(joining.member);
  // A peer may report any code.
  kiln_status_free(kiln_watch_check(joining.member));
  kiln_member_destroy(joining.member);
  for (int rank = 0; rank < applicant.size; rank++) {
    kiln_socket_close(sockets[rank][KILN_PURPOSE_DATA]);
    for (int i = 0; i < 2; i++) kiln_socket_close(ends[rank][i]);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static void (*const scenes[])(kiln_bytes_t) = {read_id, visit_meeting, join_peers};
  kiln_bytes_t input = {size, data};
  int scene = take_number(&input, KILN_COUNTOF(scenes));
  scenes[scene](input);
  return 0;
}
