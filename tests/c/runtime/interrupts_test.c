#include "runtime/interrupts.h"

#include <signal.h>
#include <unistd.h>

#include "support/test.h"

static volatile sig_atomic_t hosts_count;

static void count(int signal_number) { hosts_count += signal_number == SIGINT; }

KILN_TEST(a_flag_stops_the_runs_under_it_and_those_that_come_later) {
  atomic_int parent = 0, other = 0;
  kiln_interruptible_t runs[3];
  kiln_interruptible_add(&runs[0], &parent, 1);
  kiln_interruptible_add(&runs[1], &other, 1);
  kiln_interrupt_all_under(&parent);
  kiln_interruptible_add(&runs[2], &parent, 1);
  for (int i = 0; i < 3; i++) {
    kiln_interruptible_remove(&runs[i]);
    assert_int_equal(runs[i].cancel, i != 1);
  }
}

KILN_TEST(ctrl_c_reaches_the_host_once_and_stops_only_earlier_runs) {
  struct sigaction action = {.sa_handler = SIG_IGN};
  sigaction(SIGINT, &action, NULL);
  kiln_interrupts_watch();
  assert_true(signal(SIGINT, count) == SIG_IGN);
  kiln_interrupts_watch();
  kiln_interrupts_watch();

  atomic_int parent = 0;
  kiln_interruptible_t patient, later, stopped;
  kiln_interruptible_add(&stopped, &parent, 1);
  kiln_interruptible_add(&patient, &parent, 2);
  raise(SIGINT);
  kiln_interruptible_add(&later, &parent, 1);
  while (!stopped.cancel) usleep(10000);
  kiln_interruptible_remove(&stopped);
  kiln_interruptible_remove(&patient);
  kiln_interruptible_remove(&later);
  assert_int_equal(hosts_count, 1);
  assert_false(patient.cancel || later.cancel || parent);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_flag_stops_the_runs_under_it_and_those_that_come_later),
      cmocka_unit_test(ctrl_c_reaches_the_host_once_and_stops_only_earlier_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
