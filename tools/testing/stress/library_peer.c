// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A peer of the soak that uses the library: the race's steps, from one thread and epoll. */
#include <sys/epoll.h>

#include "soak.h"

#define MAX_DESCRIPTORS 1024

/* By descriptor */
static struct endpoint endpoints[MAX_DESCRIPTORS];
static unsigned int in_flight;
static int epoll;

static void watch(const struct endpoint *endpoint)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = endpoint->fd };

	require(endpoint->fd < MAX_DESCRIPTORS, NULL, "too many connections are open");
	endpoints[endpoint->fd] = *endpoint;
	require(!epoll_ctl(epoll, EPOLL_CTL_ADD, endpoint->fd, &event), NULL, "epoll: %m");
}

void actor_adopt(const struct endpoint *endpoint)
{
	struct endpoint taken = *endpoint;

	if (server_step(&taken) == CLOSE)
		close_endpoint(&taken);
	else
		watch(&taken);
}

static void serve(struct endpoint *endpoint)
{
	bool outgoing = endpoint->role == ROLE_OUTGOING;

	if (endpoint->role == ROLE_LISTENER) {
		server_take(endpoint);
	} else if ((outgoing ? client_step(endpoint) : server_step(endpoint)) == CLOSE) {
		in_flight -= outgoing;
		close_endpoint(endpoint);
	}
}

void run_library_peer(unsigned int number)
{
	struct epoll_event events[64];
	struct endpoint endpoint;
	struct entry *entry;

	become_peer(number);
	/* The streams below these are the rounds'. */
	start_random(UINT32_MAX - actor_id);
	/* So that a busy moment does not look like a leak */
	memset(endpoints, 0, sizeof(endpoints));
	epoll = epoll_create1(0);
	/* Both share the steady group. The first also has the catch-all, and the second its own. */
	for (unsigned int service = 0; service < STEADY_SERVICES; service++) {
		server_listen(&endpoint, service, STEADY_GROUP, true);
		watch(&endpoint);
		server_listen(&endpoint, service, number, number != STEADY_GROUP);
		watch(&endpoint);
	}
	announce_listening();

	for (;;) {
		for (; (entry = next_request(in_flight)); in_flight++) {
			client_resolve(&endpoint, entry);
			watch(&endpoint);
		}
		for (int i = epoll_wait(epoll, events, ARRAY_SIZE(events), TICK_MS); i > 0; i--)
			serve(&endpoints[events[i - 1].data.fd]);
	}
}
