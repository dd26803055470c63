// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"
#include "chance.h"
#include "faults.h"
#include "module.h"
#include "operator.h"
#include "race.h"

#define WATCH_US 50000

struct actor {
	pid_t pid;
	unsigned int life;
};

static struct actor actors[ACTORS];

static void start_life(struct actor *actor)
{
	actor->life += ACTORS;
	ck_assert_uint_lt(actor->life, MAX_LIVES);
	actor->pid = fork_child();
	if (!actor->pid)
		run_actor(actor->life);
}

static void start_actors(void)
{
	ledger->actors_running = ACTORS;
	for (unsigned int i = 0; i < ACTORS; i++) {
		actors[i].life = i;
		start_life(&actors[i]);
		wait_until(ledger->steady_listeners_ready);
	}
}

/* The actor has printed what was wrong. */
static void check_status(int status, int expected)
{
	if (status != expected)
		ck_abort_msg("a process of the race ended with status %#x; the seed is %u",
			     status, run_seed());
}

/* Near a round's end, an actor may have told the others that it has finished. */
static void kill_and_replace(struct actor *actor)
{
	int status;

	kill(actor->pid, SIGSTOP);
	waitpid(actor->pid, &status, WUNTRACED);
	if (!WIFSTOPPED(status)) {
		check_status(status, 0);
		actor->pid = 0;
	} else if (ledger_is_full()) {
		kill(actor->pid, SIGCONT);
	} else {
		ledger->doomed[actor->life] = true;
		ledger->deaths++;
		kill_child(actor->pid);
		start_life(actor);
	}
}

/* Returns true while one of them runs. */
static bool watch_actors(void)
{
	bool running = false;
	int status;

	for (struct actor *actor = actors; actor < &actors[ACTORS]; actor++) {
		if (actor->pid && waitpid(actor->pid, &status, WNOHANG) > 0) {
			check_status(status, 0);
			actor->pid = 0;
		}
		running |= actor->pid;
	}
	return running;
}

/* Counted in requests, so that a slow machine sees the same mixture. */
static unsigned int random_moment(unsigned int mean_requests)
{
	return ledger->next_serial + random_below(2 * mean_requests);
}

static void supervise_actors(const struct race *race)
{
	unsigned int next_death = random_moment(race->requests_per_death);

	while (watch_actors()) {
		if (!ledger_is_full() && ledger->next_serial >= next_death) {
			kill_and_replace(&actors[1 + random_below(ACTORS - 1)]);
			next_death = random_moment(race->requests_per_death);
		}
		usleep(WATCH_US);
	}
}

static _Noreturn void remove_device_repeatedly(const struct race *race, struct rxe_device device)
{
	/* Otherwise the actors leave it so little time that a round has hardly a removal. */
	ck_assert_int_eq(setpriority(PRIO_PROCESS, 0, PRIO_MIN), 0);
	for (;;) {
		unsigned int moment = random_moment(race->requests_per_removal);

		while (ledger->next_serial < moment && !ledger_is_full())
			usleep(WATCH_US);
		if (ledger_is_full())
			_exit(EXIT_SUCCESS);

		unplug_device(&device);
		ledger->passing_device_present = false;
		ledger->removals++;
		replug_device(&device);
		ledger->passing_device = device.index;
		ledger->passing_device_present = true;
	}
}

static void open_round(const struct race *race, unsigned int round,
		       const struct rxe_device *device)
{
	ledger_open(race->requests_per_round);
	ledger->round = round;
	ledger->short_of_memory = race->fault_percent;
	for (unsigned int i = 0; i < SERVICES; i++)
		ledger->services[i] = i % 2 ? unique_job_service() : unique_port_service();
	ledger->steady_address = parse_address(guest_address());
	ledger->steady_device = device_index(first_device_name());
	ledger->passing_address = parse_address(device->address);
	ledger->passing_device = device_index(device->name);
	ledger->passing_device_present = true;
	/* ib_cm remembers the numbers of the last round. The clock outruns their use. */
	ledger->first_qp_num = now_ms() * 10;
}

static void run_round(const struct race *race, const struct rxe_device *device)
{
	pid_t remover = fork_child(), operator;

	if (!remover)
		remove_device_repeatedly(race, *device);
	operator = fork_child();
	if (!operator)
		run_operator();

	if (race->fault_percent)
		fail_outside_ioctls(race->fault_percent);
	start_actors();
	supervise_actors(race);
	expect_success(remover);
	expect_success(operator);
	if (race->fault_percent)
		fail_outside_ioctls(0);
}

static void report(const struct totals *totals, unsigned int rounds, int64_t seconds)
{
	printf("# seed %u, %u rounds, %lld s: %u requests, %u established, %u rejected, ",
	       run_seed(), rounds, (long long)seconds, totals->requests, totals->established,
	       totals->verdicts[VERDICT_REJECTED]);
	printf("%u without listener, %u taken again, %u listens, %u forks, %u kills, %u removals\n",
	       totals->verdicts[VERDICT_NO_LISTENER], totals->taken_again, totals->listens,
	       totals->forks, totals->deaths, totals->removals);
}

void run_race(const struct race *race, unsigned int connections, unsigned int removals)
{
	int64_t start_ms = now_ms(), end_ms = start_ms + setting("CMF_SECONDS", 0) * INT64_C(1000);
	struct rxe_device device = plug_device();
	struct totals totals = {};
	unsigned int round = 0;

	do {
		start_random(round);
		open_round(race, round++, &device);
		run_round(race, &device);
		ledger_audit(&totals);
		ledger_close();
		unload_module();
		ck_assert_int_eq(load_module(), 0);
		report(&totals, round, (now_ms() - start_ms) / 1000);
	} while (totals.established < connections || totals.removals < removals ||
		 now_ms() < end_ms);
}
