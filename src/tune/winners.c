#include "tune/winners.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/table.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct {
  kiln_arena_t arena;  // never freed
  kiln_table_t table;
  uint64_t digest;
} known;

static uint64_t hash_key(const kiln_winner_t *winner) {
  return kiln_hash_bytes(winner->isa, winner->problem, strlen(winner->problem));
}

static bool has_same_key(const void *item, const void *key) {
  const kiln_winner_t *a = item, *b = key;
  return a->isa == b->isa && strcmp(a->problem, b->problem) == 0;
}

static kiln_winner_t *find(const kiln_winner_t *key) {
  return kiln_table_find(&known.table, hash_key(key), has_same_key, key);
}

static void remember(void *argument) {
  const kiln_winner_t *winner = argument;
  kiln_winner_t *entry = find(winner);
  if (!entry) {
    entry = KILN_COPY(&known.arena, kiln_winner_t, winner, 1);
    entry->problem = kiln_arena_format(&known.arena, "%s", winner->problem);
    kiln_table_insert(&known.arena, &known.table, hash_key(entry), entry);
  }
  memcpy(entry->parameters, winner->parameters, sizeof entry->parameters);
}

static void read_database(void *unused) {
  (void)unused;
  bool is_named;
  const char *path = kiln_database_path(&known.arena, &is_named);
  if (!path) return;
  kiln_winner_list_t winners = {0};
  kiln_status_t status = kiln_database_read(path, &known.arena, &winners);
  if (is_named || kiln_status_code(status) != KILN_NOT_FOUND) {
    kiln_winners_warn(status);
  } else {
    kiln_status_free(status);
  }
  for (size_t i = 0; i < winners.count; i++) {
    kiln_winner_t *winner = &winners.items[i];
    kiln_table_insert(&known.arena, &known.table, hash_key(winner), winner);
    known.digest = kiln_hash_bytes(known.digest ^ hash_key(winner), winner->parameters,
                                   sizeof winner->parameters);
  }
}

static void load(void) {
  kiln_arena_init(&known.arena);
  kiln_winners_warn(kiln_arena_run(&known.arena, read_database, NULL));
}

const int32_t *kiln_winners_find(kiln_isa_t isa, const char *problem) {
  pthread_once(&once, load);
  if (!known.table.count) return NULL;
  const kiln_winner_t *winner = find(&(kiln_winner_t){.isa = isa, .problem = problem});
  return winner ? winner->parameters : NULL;
}

uint32_t kiln_winners_digest(void) {
  pthread_once(&once, load);
  return (uint32_t)known.digest;
}

kiln_status_t kiln_winners_add(kiln_winner_t winner) {
  pthread_once(&once, load);
  return kiln_arena_run(&known.arena, remember, &winner);
}

void kiln_winners_warn(kiln_status_t status) {
  static atomic_bool has_warned;
  kiln_warn_once(&has_warned, status);
}
