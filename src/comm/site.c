#include "comm/site.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/system.h"

enum {
  INBOX_BUDGET_BYTES = 2 << 20,
  NEIGHBOUR_SLOT_BYTES = 32 << 10,
  RESIDENT_BUDGET_BYTES = 512 << 10,
  RESIDENT_SLOT_BYTES = 4 << 10,  // longer messages are lent
};

static pthread_mutex_t sites_lock = PTHREAD_MUTEX_INITIALIZER;
static kiln_site_t *sites;

static void reset_in_child(void) { pthread_mutex_init(&sites_lock, NULL); }
static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

static void seat_ranks(kiln_site_t *site, const kiln_card_t *cards, const kiln_card_t *own) {
  for (int rank = 0; rank < site->size; rank++) {
    kiln_seat_t *seat = &site->seats[rank];
    seat->card = cards[rank];
    seat->card.label[sizeof seat->card.label - 1] = 0;
    seat->report.awaited = -1;
    while (cards[seat->host].host != seat->card.host) seat->host++;
    if (seat->card.host != own->host) continue;
    seat->is_resident = seat->card.process == own->process;
    seat->is_neighbour = !seat->is_resident;
    seat->index = seat->is_resident ? site->resident_count++ : site->neighbour_count++;
  }
}

// Of `file`, or if that is -1 of private pages.
static char *map(int file, size_t size_bytes) {
  int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
  void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

// The file has no name, so a crash leaves nothing. Its pages are reserved now, since a shortage
// that showed only when one was touched would be a signal. Returns 0 or an errno.
static int share_inboxes(kiln_site_t *site, size_t size_bytes) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_bytes > limit.rlim_cur) return EFBIG;
  if ((int64_t)size_bytes > kiln_system_available_bytes() / 2) return ENOMEM;
  int file = memfd_create("kiln-comm", MFD_CLOEXEC), error = EINTR;
  if (file < 0) return errno;
  while (error == EINTR) error = posix_fallocate(file, 0, (off_t)size_bytes);
  if (!error && !(site->inboxes = map(file, size_bytes))) error = errno;
  if (error) {
    close(file);
  } else {
    site->memory_file = file;
  }
  return error;
}

static bool map_memory(kiln_site_t *site, const char *label) {
  size_t residents = site->resident_count;
  site->neighbour_slot_bytes =
      kiln_ring_slot_bytes(INBOX_BUDGET_BYTES, site->neighbour_count, NEIGHBOUR_SLOT_BYTES);
  site->resident_slot_bytes =
      kiln_ring_slot_bytes(RESIDENT_BUDGET_BYTES, site->resident_count, RESIDENT_SLOT_BYTES);
  site->inbox_bytes = kiln_round_up(
      sizeof(kiln_inbox_t) + site->neighbour_count * kiln_ring_bytes(site->neighbour_slot_bytes),
      sysconf(_SC_PAGESIZE));
  site->rings_bytes = residents * residents * kiln_ring_bytes(site->resident_slot_bytes);
  size_t size_bytes = residents * site->inbox_bytes;
  int error = site->neighbour_count ? share_inboxes(site, size_bytes) : 0;
  if (error) {
    kiln_comm_warn("%s cannot get %zu KiB of shared memory (%s); using sockets, which are slower",
                   label, size_bytes / 1024, strerror(error));
  }
  if (!site->inboxes) site->inboxes = map(-1, size_bytes);
  site->rings = map(-1, site->rings_bytes);
  return site->inboxes && site->rings;
}

static void destroy(kiln_site_t *site) {
  if (site->inboxes) munmap(site->inboxes, site->resident_count * site->inbox_bytes);
  if (site->rings) munmap(site->rings, site->rings_bytes);
  if (site->memory_file >= 0) close(site->memory_file);
  pthread_mutex_destroy(&site->lock);
  free(site->seats);
  free(site);
}

static kiln_site_t *create(uint64_t job, const kiln_card_t *cards, int size, int rank) {
  kiln_site_t *site = malloc(sizeof *site);
  if (!site) return NULL;
  *site = (kiln_site_t){.next = sites,
                        .job = job,
                        .host = cards[rank].host,
                        .generation = kiln_fork_generation(),
                        .size = size,
                        .seats = calloc(size, sizeof *site->seats),
                        .memory_file = -1};
  pthread_mutex_init(&site->lock, NULL);
  if (site->seats) seat_ranks(site, cards, &cards[rank]);
  if (site->seats && map_memory(site, site->seats[rank].card.label)) return sites = site;
  destroy(site);
  return NULL;
}

kiln_site_t *kiln_site_enter(uint64_t job, const kiln_card_t *cards, int size, int rank) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  pthread_mutex_lock(&sites_lock);
  kiln_site_t *site = sites;
  while (site && (site->job != job || site->host != cards[rank].host)) site = site->next;
  if (!site) site = create(job, cards, size, rank);
  if (site) site->references++;
  pthread_mutex_unlock(&sites_lock);
  return site;
}

void kiln_site_leave(kiln_site_t *site) {
  pthread_mutex_lock(&sites_lock);
  bool is_last = --site->references == 0;
  if (is_last) {
    kiln_site_t **place = &sites;
    while (*place != site) place = &(*place)->next;
    *place = site->next;
  }
  pthread_mutex_unlock(&sites_lock);
  if (is_last) destroy(site);
}

kiln_ring_t kiln_site_ring(const kiln_site_t *site, int from, int resident) {
  size_t index = site->seats[from].index;
  if (site->seats[from].is_neighbour) {
    char *first = (char *)(kiln_site_inbox(site, resident) + 1);
    return (kiln_ring_t){first + index * kiln_ring_bytes(site->neighbour_slot_bytes),
                         site->neighbour_slot_bytes};
  }
  index += (size_t)site->seats[resident].index * site->resident_count;
  return (kiln_ring_t){site->rings + index * kiln_ring_bytes(site->resident_slot_bytes),
                       site->resident_slot_bytes};
}

static void wake_all(const kiln_site_t *site) {
  for (int rank = 0; rank < site->size; rank++) {
    if (site->seats[rank].is_resident) kiln_bell_ring(&kiln_site_inbox(site, rank)->bell);
  }
}

void kiln_site_fail(kiln_site_t *site, const kiln_failure_t *failure) {
  pthread_mutex_lock(&site->lock);
  if (!site->has_failed) {
    site->failure = *failure;
    site->has_failed = true;
  }
  pthread_mutex_unlock(&site->lock);
  wake_all(site);
}

// A borrower sets its flag, then checks has_failed, and only then reads one piece.
void kiln_site_recall_loans(const kiln_site_t *site) {
  for (int rank = 0; rank < site->size; rank++) {
    while (site->seats[rank].is_resident && kiln_site_inbox(site, rank)->is_borrowing) {
      sched_yield();
    }
  }
}
