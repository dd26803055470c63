// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scenarios: the device goes under a connection, once the test has read "waiting". */
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include "trace.h"

#define MORE_THAN_THE_IDS 16

/* Whether a disconnect comes first depends on timing. */
static void hear_removal(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;
	bool removed;

	do {
		REQUIRE(!rdma_get_cm_event(id->channel, &event) && event->id == id);
		removed = event->event == RDMA_CM_EVENT_DEVICE_REMOVAL;
		rdma_ack_cm_event(event);
	} while (!removed);
}

static void lose_device(bool has_witness, bool has_descriptors)
{
	struct rdma_cm_id *listener = new_listener(new_channel()), *witness = NULL;
	struct pair pair = connect_pair(listener);
	struct rdma_cm_id *ids[] = { pair.client, pair.server };
	struct rdma_cm_event *event;

	REQUIRE(!rdma_destroy_id(listener));
	if (has_witness) {
		witness = new_id(new_channel(), RDMA_PS_TCP);
		REQUIRE(!rdma_bind_addr(witness, address_of(host, port + 1)));
	}
	REQUIRE(has_descriptors || !setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
	puts("waiting");
	for (int i = 0; i < 2; i++)
		hear_removal(ids[i]);

	/* rdma_cm tells this one last. By then it would have told the others again. */
	if (witness) {
		hear_removal(witness);
		SHOW(rdma_destroy_id(witness));
	}
	for (int i = 0; i < 2; i++) {
		int fd = ids[i]->channel->fd;

		REQUIRE(!has_descriptors || !readable(fd, 0));
		REQUIRE(!fcntl(fd, F_SETFL, O_NONBLOCK));
		REQUIRE(rdma_get_cm_event(ids[i]->channel, &event) && errno == EAGAIN);
		/* rdma_cm lets go of an id in the background. */
		while (!rdma_disconnect(ids[i]) || errno != ENXIO)
			sched_yield();
		SHOW(rdma_destroy_id(ids[i]));
	}
}

SCENARIO(connection_removal)
{
	lose_device(true, true);
}

SCENARIO(removal_at_the_limit)
{
	lose_device(true, false);
}

/* These two need nothing of rdma_cm's removal. */
SCENARIO(lone_removal)
{
	lose_device(false, true);
}

SCENARIO(lone_removal_at_the_limit)
{
	lose_device(false, false);
}

/* A multicast event names a group by a number that may also be a removed id's handle. */
SCENARIO(multicast_at_the_limit)
{
	struct rdma_cm_id *listener = new_listener(new_channel());
	struct pair pair = connect_pair(listener);
	struct rdma_cm_id *member = new_id(pair.client->channel, RDMA_PS_UDP);

	REQUIRE(!rdma_destroy_id(listener));
	REQUIRE(!rdma_bind_addr(member, address_of(getenv("SECOND_ADDR"), 0)));
	REQUIRE(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
	puts("waiting");
	hear_removal(pair.client);
	hear_removal(pair.server);

	for (int i = 0; i < MORE_THAN_THE_IDS; i++) {
		char group[INET_ADDRSTRLEN];

		snprintf(group, sizeof(group), "239.0.0.%d", i + 1);
		REQUIRE(!rdma_join_multicast(member, address_of(group, 0), NULL));
		expect(member->channel, RDMA_CM_EVENT_MULTICAST_JOIN);
	}
	SHOW(rdma_destroy_id(member));
	SHOW(rdma_destroy_id(pair.client));
	SHOW(rdma_destroy_id(pair.server));
}
