// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The soak of tools/testing/stress. "make soak" sets CMF_CONNECTIONS and CMF_REMOVALS. */
// vm: timeout=600
#include "../stress/soak.h"

TEST_FIXTURE(NULL, remove_lossy_link);

TEST_TIMEOUT(every_path_serves_amid_faults_and_nothing_grows, 0)
{
	unsigned int connections = setting("CMF_CONNECTIONS", 0);
	struct soak quick = {
		.connections = 1000,
		.removals = 2,
		.requests_per_round = 500,
		.requests_per_death = 100,
		.lose_one_in = 200,
		.lossy_from = 600,
	};
	struct soak full = {
		.connections = connections,
		.removals = setting("CMF_REMOVALS", 1),
		.requests_per_round = connections / 50 + 1000,
		/* Each death uses up one of MAX_IDS. */
		.requests_per_death = connections / 2000 + 500,
		.lose_one_in = 500,
	};

	need_many_address_handles();
	run_soak(connections ? &full : &quick);
}
