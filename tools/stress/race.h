/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The race: processes listen, take, answer, connect, close, fork and are killed at
 * random, while a device comes and goes. A ledger accounts for every request.
 */
#ifndef STRESS_RACE_H
#define STRESS_RACE_H

struct race {
	unsigned int requests_per_round;
	unsigned int requests_per_death;
	unsigned int requests_per_removal;
	/* See fail_outside_ioctls(). */
	unsigned int fault_percent;
};

/*
 * Runs rounds, reloading the module after each, for at least CMF_SECONDS and until
 * there were @connections established and @removals of a device.
 */
void run_race(const struct race *race, unsigned int connections, unsigned int removals);

#endif
