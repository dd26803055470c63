// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the soak's peers have in common: being replaced, and choosing requests. */
#include <signal.h>
#include <sys/wait.h>

#include "soak.h"

/* Enough that the processor stays busy while some wait 4 s for a repeat */
#define IN_FLIGHT 32

static unsigned int own_group;

/* A replacement costs a fork(), and no exec() through "cmfilter run". */
void become_peer(unsigned int number)
{
	own_group = number;
	for (;;) {
		int status = 0;
		pid_t child;

		actor_id = ++ledger->last_id;
		require(actor_id < MAX_IDS, NULL, "too many kills");
		child = fork();
		if (!child)
			return;
		require(child > 0 && waitpid(child, &status, 0) == child &&
			status == SIGKILL && ledger->killed[actor_id], NULL,
			"peer %u ended with status %#x", number, status);
	}
}

void announce_listening(void)
{
	ledger->pids[own_group] = getpid();
	ledger->listener_ids[own_group] = actor_id;
}

uint16_t port_of(unsigned int group)
{
	return ledger->port + (group >= FIRST_JOB_PEER && group < PEERS ? group : 0);
}

/* The library reaches every listener, and a stock program those of its port or its job. */
static void plan_request(struct entry *entry)
{
	static const uint8_t targets[PATHS][8] = {
		[PATH_LIBRARY] = { 0, 0, 1, 2, 3, 4, 5, PEERS },
		[PATH_RUN_PORT] = { 0, 1, 2, 2, 2, 3, 3, PEERS },
		[PATH_RUN_JOB] = { 4, 4, 4, 4, 5, 5, 5, 5 },
	};
	const uint8_t *dice = entry->payload.noise;
	enum path path = own_group / 2;
	unsigned int group = targets[path][dice[0] % ARRAY_SIZE(targets[0])];

	/* Refusals are so quick that they would otherwise crowd out the connections. */
	if (group == FIRST_JOB_PEER + 1 && !ledger->listener_ids[group] && dice[1] % 8)
		group--;
	entry->client_path = path;
	entry->payload.group = group;
	if (group / 2 == PATH_RUN_JOB) {
		entry->service = STOCK_JOB;
		entry->job_port = port_of(group);
	} else if (path == PATH_LIBRARY && group / 2 != PATH_RUN_PORT) {
		entry->service = dice[1] % STEADY_SERVICES;
	}
	entry->listener_id = ledger->listener_ids[group];
	entry->device_life = ledger->device_life;
	entry->on_hotplug_device = entry->device_life && dice[2] % 4 == 0;
}

struct entry *next_request(unsigned int in_flight)
{
	unsigned int serial;

	while (in_flight < IN_FLIGHT && (serial = ledger->next_serial) < ledger->limit) {
		struct entry *entry = &ledger->entries[serial];
		unsigned int nobody = 0;
		/* In this order, no entry is left without a client when one dies. */
		bool ours = atomic_compare_exchange_strong(&entry->client_id, &nobody, actor_id);

		atomic_compare_exchange_strong(&ledger->next_serial, &serial, serial + 1);
		if (ours) {
			plan_request(entry);
			return entry;
		}
	}
	return NULL;
}
