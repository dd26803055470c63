// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The race of tools/testing/stress. "make stress" runs it for longer. */
// vm: cpus=2 timeout=600
#include "../stress/race.h"

TEST_TIMEOUT(every_request_ends_once_at_a_matching_listener, 0)
{
	unsigned int round = setting("CMF_ROUND", 100);
	struct race race = {
		.requests_per_round = round,
		.requests_per_death = round < 1000 ? round / 4 : 200,
		/* An rxe device costs as much as a hundred connections. */
		.requests_per_removal = round < 1000 ? round : 600,
	};

	run_race(&race, setting("CMF_CONNECTIONS", 100), setting("CMF_REMOVALS", 1));
}
