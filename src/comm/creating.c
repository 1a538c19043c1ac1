// The public functions that make communicators with connections of their own.
#include <stdlib.h>
#include <string.h>

#include "comm/joining.h"
#include "comm/meeting.h"
#include "comm/request.h"
#include "comm/watch.h"

struct kiln_creation_t {
  kiln_applicant_t applicant;  // a split fills it in as it runs
  int color, key;
  kiln_comm_t **out_comm;
};

// Takes over the member.
static kiln_status_t wrap(kiln_member_t *member, kiln_comm_t **out_comm) {
  *out_comm = kiln_comm_view(member, NULL, NULL, member->size);
  if (*out_comm) return KILN_OK;
  kiln_watch_out_of_memory(member);
  kiln_member_destroy(member);
  return kiln_out_of_memory();
}

// A site lasts while one of its ranks is in it, so none may leave before all have entered.
static kiln_status_t wrap_when_all_are_in(kiln_member_t *member, kiln_comm_t **out_comm) {
  KILN_TRY(wrap(member, out_comm));
  static char nothing;
  kiln_request_t barrier = {
      KILN_VERB_BARRIER, *out_comm, {&nothing, &nothing, 0}, .dtype = KILN_U8};
  kiln_status_t status = kiln_requests_run(&barrier, 1);
  if (!status) return KILN_OK;
  kiln_comm_destroy(*out_comm);
  *out_comm = NULL;
  return status;
}

static kiln_status_t submit(kiln_verb_t verb, kiln_comm_t *comm, const kiln_creation_t *creation,
                            kiln_status_t refusal) {
  kiln_request_t request = {.verb = verb, .comm = comm};
  if (creation->out_comm) *creation->out_comm = NULL;
  if (!refusal && !creation->out_comm) {
    refusal = kiln_null_error(kiln_verb_name(verb), "place for the communicator");
  }
  if (!refusal && !(request.creation = malloc(sizeof *creation))) refusal = kiln_out_of_memory();
  if (request.creation) *request.creation = *creation;
  return kiln_request_submit(&request, refusal);
}

static kiln_status_t apply(const kiln_comm_id_t *id, const kiln_comm_config_t *config,
                           kiln_applicant_t *applicant) {
  if (!id) return kiln_null_error("create", "id");
  KILN_TRY(kiln_check_rank_count("create", applicant->size));
  if (applicant->rank < 0 || applicant->rank >= applicant->size) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "create: the rank is %d; expected one from 0 to %d",
                       applicant->rank, applicant->size - 1);
  }
  KILN_TRY(kiln_ticket_read(id, &applicant->ticket));
  return kiln_comm_settings_read(config, applicant->rank, false, &applicant->settings);
}

kiln_status_t kiln_comm_create(const kiln_comm_id_t *id, int rank, int size,
                               const kiln_comm_config_t *config, kiln_comm_t **out_comm) {
  kiln_creation_t creation = {.applicant = {.rank = rank, .size = size}, .out_comm = out_comm};
  return submit(KILN_VERB_CREATE, NULL, &creation, apply(id, config, &creation.applicant));
}

static kiln_status_t create_residents(int size, const kiln_comm_config_t *config,
                                      kiln_card_t *cards, kiln_comm_t **out_comms) {
  uint64_t job;
  kiln_comm_settings_t settings;
  KILN_TRY(kiln_comm_random(&job, sizeof job));
  for (int rank = 0; rank < size; rank++) {
    KILN_TRY(kiln_comm_settings_read(config, rank, true, &settings));
    memcpy(cards[rank].label, settings.label, sizeof settings.label);
  }
  for (int rank = 0; rank < size; rank++) {
    kiln_member_t *member;
    memcpy(settings.label, cards[rank].label, sizeof settings.label);
    KILN_TRY(kiln_member_create(job, cards, rank, size, &settings, &member));
    KILN_TRY(wrap(member, &out_comms[rank]));
  }
  return KILN_OK;
}

kiln_status_t kiln_comm_create_all(int size, const kiln_comm_config_t *config,
                                   kiln_comm_t **out_comms) {
  enum { MOST_THREADS = 2048 };  // their links take memory by the square
  if (!out_comms) return kiln_null_error("create_all", "place for the communicators");
  if (size < 1 || size > MOST_THREADS) {
    return kiln_errorf(KILN_INVALID_ARGUMENT,
                       "create_all: there are %d ranks; expected from 1 to %d", size, MOST_THREADS);
  }
  memset(out_comms, 0, size * sizeof *out_comms);
  kiln_card_t *cards = calloc(size, sizeof *cards);
  kiln_status_t status =
      cards ? create_residents(size, config, cards, out_comms) : kiln_out_of_memory();
  free(cards);
  for (int rank = 0; status && rank < size; rank++) {
    kiln_comm_destroy(out_comms[rank]);
    out_comms[rank] = NULL;
  }
  return status;
}

// ---- Splitting ----

typedef struct choice_t {
  int color, key, place;
} choice_t;

static int compare_choices(const void *a, const void *b) {
  const choice_t *left = a, *right = b;
  if (left->key != right->key) return left->key < right->key ? -1 : 1;
  return left->place - right->place;
}

// Gives the view of the ranks that chose this one's color, or null.
static kiln_status_t find_fellows(const kiln_request_t *request, kiln_comm_t **out_view) {
  const kiln_comm_t *comm = request->comm;
  kiln_member_t *member = comm->all.member;
  choice_t own = {request->creation->color, request->creation->key, comm->all.place};
  KILN_TRY(kiln_collective_begin(request));
  choice_t *choices = (choice_t *)kiln_member_scratch(member, KILN_SCRATCH_INNER,
                                                      comm->all.size * (sizeof own + sizeof(int)));
  if (choices)
    kiln_run_all_gather(comm, (kiln_buffers_t){(char *)&own, (char *)choices, sizeof own});
  KILN_TRY(kiln_collective_end(member));
  if (!choices || own.color < 0) return KILN_OK;
  int count = 0, *places = (int *)(choices + comm->all.size);
  for (int i = 0; i < comm->all.size; i++) {
    if (choices[i].color == own.color) choices[count++] = choices[i];
  }
  qsort(choices, count, sizeof *choices, compare_choices);
  for (int i = 0; i < count; i++) places[i] = choices[i].place;
  if (!(*out_view = kiln_comm_view(member, comm, places, count))) kiln_watch_out_of_memory(member);
  return *out_view ? KILN_OK : kiln_watch_status(member);
}

// The first of the view makes the ticket. Within one process its secret is all that is needed.
static kiln_status_t share_ticket(kiln_comm_t *view, kiln_ticket_t *ticket) {
  kiln_member_t *member = view->all.member;
  if (view->all.place == 0) {
    kiln_address_t address =
        kiln_comm_host_count(view) > 1 ? member->address : kiln_address_loopback();
    kiln_status_t status = view->is_one_process
                               ? kiln_comm_random(ticket->secret, sizeof ticket->secret)
                               : kiln_meeting_open_fresh(address, member->settings.timeout, ticket);
    if (status) {
      kiln_watch_fail(member, kiln_status_code(status), "%s: %s", member->settings.label,
                      kiln_status_message(status));
      return status;
    }
  }
  KILN_TRY(kiln_collective_begin(&(kiln_request_t){.verb = KILN_VERB_SPLIT, .comm = view}));
  kiln_run_broadcast(view, (kiln_buffers_t){(char *)ticket, (char *)ticket, sizeof *ticket}, 0);
  return kiln_collective_end(member);
}

static kiln_status_t join_fellows(kiln_comm_t *view, kiln_applicant_t *applicant,
                                  kiln_member_t **out_member) {
  kiln_member_t *parent = view->all.member;
  applicant->rank = view->all.place;
  applicant->size = view->all.size;
  applicant->settings = parent->settings;
  KILN_TRY(share_ticket(view, &applicant->ticket));
  if (!view->is_one_process) return kiln_join(applicant, parent, out_member);
  kiln_card_t *cards = malloc(view->all.size * sizeof *cards);
  if (!cards) return kiln_out_of_memory();
  for (int i = 0; i < view->all.size; i++) cards[i] = parent->site->seats[view->all.ranks[i]].card;
  uint64_t job;
  memcpy(&job, applicant->ticket.secret, sizeof job);
  kiln_status_t status = kiln_member_create(job, cards, applicant->rank, applicant->size,
                                            &applicant->settings, out_member);
  free(cards);
  return status;
}

kiln_status_t kiln_creation_run(const kiln_request_t *request) {
  kiln_creation_t *creation = request->creation;
  kiln_member_t *member = NULL;
  if (request->verb == KILN_VERB_CREATE) {
    KILN_TRY(kiln_join(&creation->applicant, NULL, &member));
  } else {
    kiln_comm_t *view = NULL;
    KILN_TRY(find_fellows(request, &view));
    kiln_status_t status = view ? join_fellows(view, &creation->applicant, &member) : KILN_OK;
    free(view);
    if (!member) return status;
  }
  return wrap_when_all_are_in(member, creation->out_comm);
}

kiln_status_t kiln_comm_split(kiln_comm_t *comm, int color, int key, kiln_comm_t **out_comm) {
  kiln_creation_t creation = {.color = color, .key = key, .out_comm = out_comm};
  return submit(KILN_VERB_SPLIT, comm, &creation,
                comm ? KILN_OK : kiln_null_error("split", "communicator"));
}
