#include "runtime/event.h"

#include <pthread.h>
#include <stdatomic.h>

#include "support/test.h"

enum { EVENTS = 2000, LISTENERS = 3 };

static kiln_event_t *events[EVENTS];
static int payloads[EVENTS];  // plain, so that only the events order their writes and reads
static atomic_int heard, wrong;

static void hear(kiln_status_t status, void *payload) {
  int index = (int)((int *)payload - payloads);
  wrong += payloads[index] != index + 1 || (status != KILN_OK) != index % 2;
  heard++;
  kiln_status_free(status);
}

static void *listen_to_all(void *argument) {
  for (int i = 0; i < EVENTS; i++) {
    wrong += kiln_event_notify(events[i], hear, &payloads[i]) != KILN_OK;
    hear(kiln_event_await(events[i]), &payloads[i]);
    kiln_event_release(events[i]);
  }
  return argument;
}

KILN_TEST(listeners_that_race_with_completion_hear_it_once) {
  for (int i = 0; i < EVENTS; i++) {
    kiln_expect_ok(kiln_event_create(&events[i]));
    for (int n = 0; n < LISTENERS; n++) kiln_event_retain(events[i]);
  }
  pthread_t threads[LISTENERS];
  for (int n = 0; n < LISTENERS; n++) {
    assert_int_equal(pthread_create(&threads[n], NULL, listen_to_all, NULL), 0);
  }
  for (int i = 0; i < EVENTS; i++) {
    // Keeps in step with the listeners, so that they meet some events open and some complete.
    while (i % 50 == 0 && heard < 2 * LISTENERS * i) sched_yield();
    payloads[i] = i + 1;
    kiln_event_complete(events[i], i % 2 ? kiln_errorf(KILN_CANCELLED, "odd") : KILN_OK);
    kiln_event_release(events[i]);
  }
  for (int n = 0; n < LISTENERS; n++) pthread_join(threads[n], NULL);
  assert_int_equal(heard, 2 * LISTENERS * EVENTS);
  assert_int_equal(wrong, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(listeners_that_race_with_completion_hear_it_once)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
